#include "sample/source.h"

#include "base/error.h"
#include "sample/live/pacing.h"

struct source {
    struct session session;
    struct session second; /* the hardware sampler, if it runs beside the timer */
    bool has_second;
    struct pacing pacing;
    const struct event_sink *sink; /* during a drain */
};

int source_open(const struct source_request *request, struct source **source, struct stallmap_error *error)
{
    struct source *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory(error);
    int status = request->method == STALLMAP_METHOD_AUTO && request->beside_timer
                     ? session_start_both(&made->session, &made->second, request, error)
                     : session_start(&made->session, request, &(struct tuning){0}, error);
    if (status < 0) {
        free(made);
        return status;
    }
    made->has_second = status > 0;
    *source = made;
    return 0;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    if (source->has_second)
        session_close(&source->second);
    session_close(&source->session);
    free(source);
}

enum stallmap_method source_method(const struct source *source)
{
    return source->session.plan.method;
}

enum stallmap_method source_second_method(const struct source *source)
{
    return source->has_second ? source->second.plan.method : STALLMAP_METHOD_AUTO;
}

const char *source_reason(const struct source *source)
{
    return source->session.reason;
}

uint32_t source_frequency(const struct source *source)
{
    return source->session.plan.aux_size ? 0 : source->session.plan.frequency;
}

bool source_sees_kernel(const struct source *source)
{
    return source->session.plan.request.kernel;
}

void source_thin_out(struct source *source, unsigned one_in)
{
    source->pacing.one_in = one_in;
}

static int enable(struct source *source, bool enabled, struct stallmap_error *error)
{
    TRY(session_enable(&source->session, enabled, error));
    return source->has_second ? session_enable(&source->second, enabled, error) : 0;
}

int source_pause(struct source *source, struct stallmap_error *error)
{
    return enable(source, false, error);
}

int source_resume(struct source *source, struct stallmap_error *error)
{
    return enable(source, true, error);
}

static int pass_event(void *context, const struct perf_record *record, struct stallmap_error *error)
{
    struct source *source = context;
    struct event event = record->event;
    pacing_see(&source->pacing, &event);
    return event_deliver(source->sink, &event, error);
}

/* The first session tells of the threads. */
static int pass_sample(void *context, const struct perf_record *record, struct stallmap_error *error)
{
    const struct source *source = context;
    bool wanted = record->event.kind == EVENT_SAMPLE || record->event.kind == EVENT_LOST;
    return wanted ? event_deliver(source->sink, &record->event, error) : 0;
}

int source_drain(struct source *source, const struct event_sink *sink, struct stallmap_error *error)
{
    source->sink = sink;
    TRY(pacing_step(&source->pacing, &source->session, error));
    TRY(session_flush(source->has_second ? &source->second : &source->session, error));
    TRY(session_drain(&source->session, &(struct record_sink){pass_event, source}, error));
    return source->has_second
               ? session_drain(&source->second, &(struct record_sink){pass_sample, source}, error)
               : 0;
}

uint64_t source_complete_until(const struct source *source)
{
    return session_complete_until(source->has_second ? &source->second : &source->session);
}
