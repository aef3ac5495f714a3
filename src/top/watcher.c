#include "top/watcher.h"

#include "record/pipeline.h"
#include "sample/source.h"

enum { CALLS_MAX = 32, SLOW_LOAD_CYCLES = 128 };

struct chain {
    size_t count;
    struct code_address calls[CALLS_MAX]; /* only `count` of them are stored */
};

typedef VEC(const char *) labels; /* by id, less 1 */

struct watcher {
    struct watcher_request request;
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
static bool define(struct watcher *watcher, labels *list, size_t id, const char *text)
{
    const char *kept = text ? intern(&watcher->pool, text) : NULL;
    if (id && id <= list->count)
        list->items[id - 1] = kept;
    return (kept || !text) && (id <= list->count || vec_push(list, kept));
}

static bool define_code(struct watcher *watcher, const struct code_entry *code)
{
    const struct frame *frame = code->frames;
    while (frame->library && frame + 1 < code->frames + code->frame_count)
        frame++;
    char text[1024];
    if (frame->file)
        snprintf(text, sizeof text, "%s %s:%u", frame->function, file_name_of(frame->file), frame->line);
    return define(watcher, &watcher->codes, code->id, frame->file ? text : frame->function);
}

static bool define_object(struct watcher *watcher, const struct object_entry *object)
{
    char text[64];
    const char *thread = label_of(&watcher->threads, object->thread);
    if (thread)
        snprintf(text, sizeof text, "of \"%s\"", thread);
    return define(watcher, &watcher->objects, object->id,
                  object->name ? object->name
                  : thread     ? text
                               : NULL) &&
           define(watcher, &watcher->object_kinds, object->id, stallmap_object_kind_name(object->kind));
}

static int take_entry(void *context, enum entry_kind kind, const void *body, struct stallmap_error *error)
{
    struct watcher *watcher = context;
    const struct thread_entry *thread = body;
    const struct type_entry *type = body;
    const struct variable_entry *variable = body;
    const struct note_entry *note = body;
    const struct totals_entry *totals = body;
    bool fits = true;
    if (kind == ENTRY_THREAD)
        fits = define(watcher, &watcher->threads, thread->id, thread->name);
    else if (kind == ENTRY_CODE)
        fits = define_code(watcher, body);
    else if (kind == ENTRY_TYPE)
        fits = define(watcher, &watcher->types, type->id, type->name);
    else if (kind == ENTRY_VARIABLE)
        fits = define(watcher, &watcher->variable_types, variable->id,
                      label_of(&watcher->types, variable->type));
    else if (kind == ENTRY_OBJECT)
        fits = define_object(watcher, body);
    else if (kind == ENTRY_TOTALS)
        watcher->lost = totals->lost + totals->throttled;
    else if (kind == ENTRY_NOTE)
        fits = define(watcher, &watcher->notes, watcher->notes.count + 1, note->text);
    return fits ? 0 : fail_memory(error);
}

const struct chain *watcher_unwind(struct watcher *watcher, uint64_t ip, const struct thread_state *state)
{
    struct chain chain;
    chain.count =
        pipeline_unwind(watcher->pipeline, (uint32_t)watcher->request.pid, ip, state, chain.calls, CALLS_MAX);
    return chain.count ? intern_bytes(&watcher->pool, &chain,
                                      offsetof(struct chain, calls) + chain.count * sizeof *chain.calls)
                       : NULL;
}

size_t watcher_frames(struct watcher *watcher, const struct chain *chain, struct frame *frames,
                      size_t capacity)
{
    return pipeline_frames(watcher->pipeline, (uint32_t)watcher->request.pid, chain->calls, chain->count,
                           frames, capacity);
}

static int observe(void *context, const struct event *event, const struct resolved_sample *sample,
                   struct stallmap_error *error)
{
    (void)error;
    struct watcher *watcher = context;
    const struct topology *topology = watcher->request.topology;
    const struct sample_entry *entry = &sample->entry;
    const struct topology_cpu *cpu = topology_cpu(topology, (int)entry->cpu);
    struct hit hit = {.tid = (pid_t)sample->tid,
                      .from = cpu ? cpu->node : -1,
                      .home = (int)entry->place.node - 1,
                      .has_address = entry->finding == FINDING_EXACT,
                      .has_latency = entry->flags & STALLMAP_SAMPLE_LATENCY,
                      .address = entry->place.address,
                      .latency = entry->latency,
                      .object = entry->place.object,
                      .variable = entry->place.variable,
                      .code = entry->code};
    if (hit.has_address && topology->nodes.count == 1)
        hit.home = topology->nodes.items[0].id;
    if (watcher->request.detailed)
        hit.chain = watcher_unwind(watcher, event->sample.taken.ip, event->sample.state);
    watcher->request.take(watcher->request.context, watcher->request.pid, &hit);
    return 0;
}

static int start(struct watcher *watcher, struct stallmap_error *error)
{
    bool detailed = watcher->request.detailed;
    struct source_request request = {.method = detailed ? STALLMAP_METHOD_AUTO : STALLMAP_METHOD_TIMER,
                                     .scope = SCOPE_PROCESS,
                                     .pid = watcher->request.pid,
                                     .frequency = watcher->request.frequency,
                                     .stack_size = detailed ? CHAIN_STACK_BYTES : 0,
                                     .least_latency = detailed ? SLOW_LOAD_CYCLES : 0};
    TRY(source_open(&request, &watcher->source, error));
    watcher->pipeline = pipeline_new(&(struct pipeline_options){
        .source = watcher->source,
        .only_pid = (uint32_t)request.pid, /* its children have rows of their own */
        .processes = {.live = true, .attached = true},
        .naming = {.architecture = ARCHITECTURE_HOST, .addresses_only = !detailed},
        .finds_nodes = watcher->request.topology->nodes.count > 1,
        .sink = {take_entry, watcher},
        .observe = observe,
        .observer = watcher,
    });
    if (!watcher->pipeline)
        return fail_memory(error);
    TRY(pipeline_begin(watcher->pipeline, (struct run_entry){.method = source_method(watcher->source)},
                       (struct cache_sizes){0}, NULL, 0, NULL, error));
    return source_resume(watcher->source, error);
}

int watcher_open(const struct watcher_request *request, struct watcher **watcher,
                 struct stallmap_error *error)
{
    *watcher = calloc(1, sizeof **watcher);
    if (!*watcher)
        return fail_memory(error);
    (*watcher)->request = *request;
    int status = start(*watcher, error);
    if (status) {
        watcher_close(*watcher);
        *watcher = NULL;
    }
    return status;
}

void watcher_close(struct watcher *watcher)
{
    if (!watcher)
        return;
    source_close(watcher->source);
    pipeline_free(watcher->pipeline);
    labels *lists[] = {&watcher->threads, &watcher->codes,        &watcher->types, &watcher->variable_types,
                       &watcher->objects, &watcher->object_kinds, &watcher->notes};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        vec_free(lists[i]);
    intern_pool_free(&watcher->pool);
    free(watcher);
}

int watcher_drain(struct watcher *watcher, struct stallmap_error *error)
{
    TRY(pipeline_step(watcher->pipeline, monotonic_now() - MILLISECOND, error));
    return pipeline_total(watcher->pipeline, (struct totals_entry){0}, error);
}

bool watcher_is_detailed(const struct watcher *watcher)
{
    return watcher->request.detailed;
}

enum stallmap_method watcher_method(const struct watcher *watcher)
{
    return source_method(watcher->source);
}

uint64_t watcher_take_losses(struct watcher *watcher)
{
    uint64_t lost = watcher->lost - watcher->lost_taken;
    watcher->lost_taken = watcher->lost;
    return lost;
}

const char *watcher_note(const struct watcher *watcher, size_t index)
{
    return label_of(&watcher->notes, (uint32_t)index + 1);
}

struct data_name watcher_data(const struct watcher *watcher, uint32_t object, uint32_t variable)
{
    return (struct data_name){label_of(&watcher->objects, object), label_of(&watcher->object_kinds, object),
                              label_of(&watcher->variable_types, variable)};
}

const char *watcher_code(const struct watcher *watcher, uint32_t code)
{
    return label_of(&watcher->codes, code);
}
