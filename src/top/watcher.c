#include "top/watcher.h"

#include "base/error.h"
#include "probe/pages.h"
#include "resolve/state.h"
#include "sample/event_queue.h"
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
    struct event_queue *queue;
    struct namer *namer;
    struct pages pages;
    const struct event *at_hand;
    uint64_t lost;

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
    else if (kind == ENTRY_NOTE)
        fits = define(watcher, &watcher->notes, watcher->notes.count + 1, note->text);
    return fits ? 0 : fail_memory(error);
}

const struct chain *watcher_unwind(struct watcher *watcher, pid_t tid, uint64_t ip,
                                   const struct thread_state *state)
{
    const struct thread *thread = thread_get(watcher->namer, (uint32_t)watcher->request.pid, (uint32_t)tid);
    if (!thread)
        return NULL;
    const struct process *process = thread->process;
    struct chain chain = {.count = 1, .calls = {code_at(process, ip)}};
    struct thread_state frame = state ? *state : (struct thread_state){0};
    while (state && chain.count < CALLS_MAX) {
        struct linked_address linked = link_code(watcher->namer, process, chain.calls[chain.count - 1]);
        uint64_t return_address;
        if (!linked.binary || !binary_unwind(linked.binary, linked.address, &frame, &return_address))
            break;
        struct code_address call = code_at(process, return_address - 1);
        if (!call.mapping || !call.mapping->executable)
            break;
        chain.calls[chain.count++] = call;
    }
    return intern_bytes(&watcher->pool, &chain,
                        offsetof(struct chain, calls) + chain.count * sizeof *chain.calls);
}

size_t watcher_frames(struct watcher *watcher, const struct chain *chain, struct frame *frames,
                      size_t capacity)
{
    const struct process *process = process_find(watcher->namer, (uint32_t)watcher->request.pid);
    struct frames found;
    found.count = 0;
    for (size_t i = 0; process && i < chain->count; i++)
        frames_append(watcher->namer, process, chain->calls[i], &found);
    found.count = MIN(found.count, capacity);
    memcpy(frames, found.items, found.count * sizeof *frames);
    return found.count;
}

static int observe(void *context, struct sighting *sighting, struct stallmap_error *error)
{
    struct watcher *watcher = context;
    const struct topology *topology = watcher->request.topology;
    const struct sample_entry *entry = &sighting->entry;
    TRY(pages_see(&watcher->pages, sighting, error));
    const struct topology_cpu *cpu = topology_cpu(topology, (int)entry->cpu);
    struct hit hit = {.tid = (pid_t)sighting->tid,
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
        hit.chain = watcher_unwind(watcher, hit.tid, watcher->at_hand->sample.taken.ip,
                                   watcher->at_hand->sample.state);
    watcher->request.take(watcher->request.context, watcher->request.pid, &hit);
    return 0;
}

/* The source also follows child processes, which have rows of their own. */
static int take_event(void *context, const struct event *event, struct stallmap_error *error)
{
    struct watcher *watcher = context;
    if (event->kind == EVENT_LOST)
        watcher->lost += event->lost.count;
    if (event->kind == EVENT_LOST || event->pid != (uint32_t)watcher->request.pid)
        return 0;
    watcher->at_hand = event;
    return namer_take(watcher->namer, event, error);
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
    struct entry_sink sink = {take_entry, watcher};
    watcher->queue = event_queue_new();
    watcher->namer = namer_new(&(struct namer_options){.architecture = ARCHITECTURE_HOST,
                                                       .sink = sink,
                                                       .live = true,
                                                       .attached = true,
                                                       .addresses_only = !detailed,
                                                       .observe = observe,
                                                       .observer = watcher});
    if (!watcher->queue || !watcher->namer)
        return fail_memory(error);
    watcher->pages = pages_start(watcher->namer, sink, watcher->request.topology->nodes.count > 1);
    TRY(namer_begin(watcher->namer, (struct run_entry){.method = source_method(watcher->source)},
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
    event_queue_free(watcher->queue);
    pages_free(&watcher->pages);
    namer_free(watcher->namer);
    labels *lists[] = {&watcher->threads, &watcher->codes,        &watcher->types, &watcher->variable_types,
                       &watcher->objects, &watcher->object_kinds, &watcher->notes};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        vec_free(lists[i]);
    intern_pool_free(&watcher->pool);
    free(watcher);
}

int watcher_drain(struct watcher *watcher, struct stallmap_error *error)
{
    uint64_t settled = monotonic_now() - MILLISECOND;
    struct event_sink input = event_queue_input(watcher->queue);
    TRY(source_drain(watcher->source, &input, error));
    return event_queue_release(watcher->queue, settled, &(struct event_sink){take_event, watcher}, error);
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
    uint64_t lost = watcher->lost;
    watcher->lost = 0;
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
