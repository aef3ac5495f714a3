#include "top/data_sampler.h"

#include "record/pipeline.h"
#include "sample/source.h"

enum { CALLS_MAX = 32, SLOW_LOAD_CYCLES = 128 };

struct chain {
    size_t count;
    struct code_address calls[CALLS_MAX]; /* only `count` of them are stored */
};

typedef VEC(const char *) labels; /* by id, less 1 */

struct data_sampler {
    struct data_sampler_request request;
    struct source *source;
    struct pipeline *pipeline;
    uint64_t lost, lost_taken;

    struct intern_pool pool;
    labels threads, codes, types, variable_types, objects, object_kinds, notes;
};

static const char *label_of(const labels *list, uint32_t id)
{
    return id && id <= list->count ? list->items[id - 1] : NULL;
}

/* An id is either the next one, or defined anew. */
static bool define(struct data_sampler *sampler, labels *list, size_t id, const char *text)
{
    const char *kept = text ? intern(&sampler->pool, text) : NULL;
    if (id && id <= list->count)
        list->items[id - 1] = kept;
    return (kept || !text) && (id <= list->count || vec_push(list, kept));
}

static bool define_code(struct data_sampler *sampler, const struct code_entry *code)
{
    const struct frame *frame = code->frames;
    while (frame->library && frame + 1 < code->frames + code->frame_count)
        frame++;
    char text[1024];
    if (frame->file)
        snprintf(text, sizeof text, "%s %s:%u", frame->function, file_name_of(frame->file), frame->line);
    return define(sampler, &sampler->codes, code->id, frame->file ? text : frame->function);
}

static bool define_object(struct data_sampler *sampler, const struct object_entry *object)
{
    char text[64];
    const char *thread = label_of(&sampler->threads, object->thread);
    if (thread)
        snprintf(text, sizeof text, "of \"%s\"", thread);
    return define(sampler, &sampler->objects, object->id,
                  object->name ? object->name
                  : thread     ? text
                               : NULL) &&
           define(sampler, &sampler->object_kinds, object->id, stallmap_object_kind_name(object->kind));
}

static int take_entry(void *context, enum entry_kind kind, const void *body, struct stallmap_error *error)
{
    struct data_sampler *sampler = context;
    const struct thread_entry *thread = body;
    const struct type_entry *type = body;
    const struct variable_entry *variable = body;
    const struct note_entry *note = body;
    const struct totals_entry *totals = body;
    bool fits = true;
    if (kind == ENTRY_THREAD)
        fits = define(sampler, &sampler->threads, thread->id, thread->name);
    else if (kind == ENTRY_CODE)
        fits = define_code(sampler, body);
    else if (kind == ENTRY_TYPE)
        fits = define(sampler, &sampler->types, type->id, type->name);
    else if (kind == ENTRY_VARIABLE)
        fits = define(sampler, &sampler->variable_types, variable->id,
                      label_of(&sampler->types, variable->type));
    else if (kind == ENTRY_OBJECT)
        fits = define_object(sampler, body);
    else if (kind == ENTRY_TOTALS)
        sampler->lost = totals->lost + totals->throttled;
    else if (kind == ENTRY_NOTE)
        fits = define(sampler, &sampler->notes, sampler->notes.count + 1, note->text);
    return fits ? 0 : fail_memory(error);
}

const struct chain *data_sampler_unwind(struct data_sampler *sampler, uint64_t ip,
                                        const struct thread_state *state)
{
    struct chain chain;
    chain.count =
        pipeline_unwind(sampler->pipeline, (uint32_t)sampler->request.pid, ip, state, chain.calls, CALLS_MAX);
    return chain.count ? intern_bytes(&sampler->pool, &chain,
                                      offsetof(struct chain, calls) + chain.count * sizeof *chain.calls)
                       : NULL;
}

size_t data_sampler_frames(struct data_sampler *sampler, const struct chain *chain, struct frame *frames,
                           size_t capacity)
{
    return pipeline_frames(sampler->pipeline, (uint32_t)sampler->request.pid, chain->calls, chain->count,
                           frames, capacity);
}

static int observe(void *context, const struct event *event, const struct resolved_sample *resolved,
                   struct stallmap_error *error)
{
    (void)error;
    struct data_sampler *sampler = context;
    const struct topology *topology = sampler->request.topology;
    const struct sample_entry *entry = &resolved->entry;
    const struct topology_cpu *cpu = topology_cpu(topology, (int)entry->cpu);
    struct data_sample sample = {.tid = (pid_t)resolved->tid,
                                 .from = cpu ? cpu->node : -1,
                                 .home = (int)entry->place.node - 1,
                                 .has_address = entry->finding == FINDING_EXACT,
                                 .has_latency = entry->flags & STALLMAP_SAMPLE_LATENCY,
                                 .address = entry->place.address,
                                 .latency = entry->latency,
                                 .object = entry->place.object,
                                 .variable = entry->place.variable,
                                 .code = entry->code};
    if (sample.has_address && topology->nodes.count == 1)
        sample.home = topology->nodes.items[0].id;
    if (sampler->request.detailed)
        sample.chain = data_sampler_unwind(sampler, event->sample.taken.ip, event->sample.state);
    sampler->request.take(sampler->request.context, sampler->request.pid, &sample);
    return 0;
}

static int start(struct data_sampler *sampler, struct stallmap_error *error)
{
    bool detailed = sampler->request.detailed;
    struct source_request request = {.method = detailed ? STALLMAP_METHOD_AUTO : STALLMAP_METHOD_TIMER,
                                     .scope = SCOPE_PROCESS,
                                     .pid = sampler->request.pid,
                                     .frequency = sampler->request.frequency,
                                     .stack_size = detailed ? CHAIN_STACK_BYTES : 0,
                                     .least_latency = detailed ? SLOW_LOAD_CYCLES : 0};
    TRY(source_open(&request, &sampler->source, error));
    sampler->pipeline = pipeline_new(&(struct pipeline_options){
        .source = sampler->source,
        .only_pid = (uint32_t)request.pid, /* its children have rows of their own */
        .processes = {.live = true, .attached = true},
        .naming = {.architecture = ARCHITECTURE_HOST, .addresses_only = !detailed},
        .finds_nodes = sampler->request.topology->nodes.count > 1,
        .sink = {take_entry, sampler},
        .observe = observe,
        .observer = sampler,
    });
    if (!sampler->pipeline)
        return fail_memory(error);
    TRY(pipeline_begin(sampler->pipeline, (struct run_entry){.method = source_method(sampler->source)}, NULL,
                       error));
    return source_resume(sampler->source, error);
}

int data_sampler_open(const struct data_sampler_request *request, struct data_sampler **sampler,
                      struct stallmap_error *error)
{
    *sampler = calloc(1, sizeof **sampler);
    if (!*sampler)
        return fail_memory(error);
    (*sampler)->request = *request;
    int status = start(*sampler, error);
    if (status) {
        data_sampler_close(*sampler);
        *sampler = NULL;
    }
    return status;
}

void data_sampler_close(struct data_sampler *sampler)
{
    if (!sampler)
        return;
    source_close(sampler->source);
    pipeline_free(sampler->pipeline);
    labels *lists[] = {&sampler->threads, &sampler->codes,        &sampler->types, &sampler->variable_types,
                       &sampler->objects, &sampler->object_kinds, &sampler->notes};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        vec_free(lists[i]);
    intern_pool_free(&sampler->pool);
    free(sampler);
}

int data_sampler_drain(struct data_sampler *sampler, struct stallmap_error *error)
{
    TRY(pipeline_step(sampler->pipeline, monotonic_now() - MILLISECOND, error));
    return pipeline_total(sampler->pipeline, (struct totals_entry){0}, error);
}

bool data_sampler_is_detailed(const struct data_sampler *sampler)
{
    return sampler->request.detailed;
}

enum stallmap_method data_sampler_method(const struct data_sampler *sampler)
{
    return source_method(sampler->source);
}

uint64_t data_sampler_take_losses(struct data_sampler *sampler)
{
    uint64_t lost = sampler->lost - sampler->lost_taken;
    sampler->lost_taken = sampler->lost;
    return lost;
}

const char *data_sampler_note(const struct data_sampler *sampler, size_t index)
{
    return label_of(&sampler->notes, (uint32_t)index + 1);
}

struct data_name data_sampler_name(const struct data_sampler *sampler, uint32_t object, uint32_t variable)
{
    return (struct data_name){label_of(&sampler->objects, object), label_of(&sampler->object_kinds, object),
                              label_of(&sampler->variable_types, variable)};
}

const char *data_sampler_code(const struct data_sampler *sampler, uint32_t code)
{
    return label_of(&sampler->codes, code);
}
