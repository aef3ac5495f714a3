#include "sample/source.h"

#include "base/error.h"
#include "sample/live/pacing.h"

struct source {
    struct session session;
    struct pacing pacing;
    const struct event_sink *sink; /* during a drain */
};

int source_open(const struct source_request *request, struct source **source, struct stallmap_error *error)
{
    struct source *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory(error);
    int status = session_start(&made->session, request, &(struct tuning){0}, error);
    if (status < 0)
        free(made);
    else
        *source = made;
    return status;
}

void source_close(struct source *source)
{
    if (source)
        session_close(&source->session);
    free(source);
}

enum stallmap_method source_method(const struct source *source)
{
    return source->session.plan.method;
}

const char *source_reason(const struct source *source)
{
    return source->session.reason;
}

uint32_t source_frequency(const struct source *source)
{
    return source->session.plan.frequency;
}

bool source_sees_kernel(const struct source *source)
{
    return source->session.plan.request.kernel;
}

void source_thin_out(struct source *source, unsigned one_in)
{
    source->pacing.one_in = one_in;
}

int source_pause(struct source *source, struct stallmap_error *error)
{
    return session_enable(&source->session, false, error);
}

int source_resume(struct source *source, struct stallmap_error *error)
{
    return session_enable(&source->session, true, error);
}

static int pass_event(void *context, const struct perf_record *record, struct stallmap_error *error)
{
    struct source *source = context;
    struct event event = record->event;
    pacing_see(&source->pacing, &event);
    return event_deliver(source->sink, &event, error);
}

int source_drain(struct source *source, const struct event_sink *sink, struct stallmap_error *error)
{
    source->sink = sink;
    TRY(pacing_step(&source->pacing, &source->session, error));
    return session_drain(&source->session, &(struct record_sink){pass_event, source}, error);
}
