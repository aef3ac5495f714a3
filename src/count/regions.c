/* All threads share one tree of regions. Each keeps its own sums, and takes the shared lock only on its first
 * pass through a region. */
#include "count/regions.h"

#include "base/error.h"
#include "base/intern.h"
#include "count/counters.h"

#include <pthread.h>

struct region_node {
    const char *name;
    struct region_node *parent, *first_child, *last_child, *next;
    struct record *first_record, *last_record;
    unsigned depth;
};

/* One thread's passes through one region. A region inside itself is another node, so one start is enough. */
struct record {
    struct region_node *node;
    struct region_thread *thread;
    struct record *outer, *next;
    uint64_t calls, nanoseconds, began;
    struct counter_reading *at_begin, *sums;
};

struct child {
    struct {
        const void *parent;
        const char *name; /* interned */
    } key;
    void *value;
};

struct region_thread {
    struct region_thread *next;
    pid_t id;
    uint64_t token;
    pthread_mutex_t lock; /* guards the sums and the set against a summary */
    struct counter_set set;
    struct record *innermost;
    struct intern_pool names;
    struct table records;
};

struct stallmap_regions {
    struct thread_events events;
    pthread_key_t key;
    pthread_mutex_t lock; /* guards what follows */
    struct region_thread *threads, *opener;
    struct region_node root;
    struct intern_pool names;
    struct table nodes;
    struct arena arena;
};

/* Its sums stay for the summary. */
static void retire_thread(void *pointer)
{
    struct region_thread *thread = pointer;
    pthread_mutex_lock(&thread->lock);
    set_close(&thread->set);
    pthread_mutex_unlock(&thread->lock);
    intern_pool_free(&thread->names);
    table_free(&thread->records);
}

static void free_thread(struct region_thread *thread)
{
    retire_thread(thread);
    set_free(&thread->set);
    pthread_mutex_destroy(&thread->lock);
    free(thread);
}

static int start_thread(struct stallmap_regions *regions, struct region_thread *thread,
                        struct stallmap_error *error)
{
    TRY(thread_events_open(&regions->events, NULL, &thread->set, error));
    TRY(set_switch(&thread->set, true, error));
    TRY(set_read(&thread->set, thread->set.now, error));
    return pthread_setspecific(regions->key, thread) == 0 ? 0 : fail_memory(error);
}

/* NULL also in a forked child, whose inherited counters count its parent. */
static struct region_thread *known_thread(const struct stallmap_regions *regions)
{
    struct region_thread *thread = pthread_getspecific(regions->key);
    return thread && thread->token == this_thread() ? thread : NULL;
}

static int add_thread(struct stallmap_regions *regions, struct region_thread **added,
                      struct stallmap_error *error)
{
    struct region_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return fail_memory(error);
    *thread = (struct region_thread){.id = gettid(),
                                     .token = this_thread(),
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .records = TABLE_OF(struct child, key)};
    int status = start_thread(regions, thread, error);
    if (status) {
        free_thread(thread);
        return status;
    }
    pthread_mutex_lock(&regions->lock);
    thread->next = regions->threads;
    regions->threads = *added = thread;
    pthread_mutex_unlock(&regions->lock);
    return 0;
}

int stallmap_regions_open(const char *events, const struct stallmap_counters_options *options,
                          struct stallmap_regions **regions, struct stallmap_error *error)
{
    struct stallmap_regions *made = malloc(sizeof *made);
    *regions = NULL;
    if (!made)
        return fail_memory(error);
    *made =
        (struct stallmap_regions){.lock = PTHREAD_MUTEX_INITIALIZER, .nodes = TABLE_OF(struct child, key)};
    int status = pthread_key_create(&made->key, retire_thread);
    if (status) {
        free(made);
        return fail_errno(error, status, "cannot keep regions for each thread");
    }
    status = thread_events_resolve(&made->events, events, options, error);
    if (!status && (made->events.options.thread || made->events.options.inherit))
        status = fail(error, EINVAL, "a region counts its own thread: set neither `thread` nor `inherit`");
    if (!status)
        status = add_thread(made, &made->opener, error);
    if (status)
        stallmap_regions_close(made);
    else
        *regions = made;
    return status;
}

void stallmap_regions_close(struct stallmap_regions *regions)
{
    if (!regions)
        return;
    pthread_key_delete(regions->key);
    for (struct region_thread *thread = regions->threads, *next; thread; thread = next) {
        next = thread->next;
        free_thread(thread);
    }
    thread_events_free(&regions->events);
    intern_pool_free(&regions->names);
    table_free(&regions->nodes);
    arena_free(&regions->arena);
    pthread_mutex_destroy(&regions->lock);
    free(regions);
}

const struct counter_set *regions_events(const struct stallmap_regions *regions)
{
    return &regions->opener->set;
}

static struct child *child_of(struct table *table, struct intern_pool *names, const void *parent,
                              const char *name)
{
    struct child wanted = {.key = {parent, intern(names, name)}};
    return wanted.key.name ? table_get(table, &wanted.key, NULL) : NULL;
}

static struct region_node *node_of(struct stallmap_regions *regions, struct region_node *parent,
                                   const char *name)
{
    struct child *child = child_of(&regions->nodes, &regions->names, parent, name);
    if (!child || child->value)
        return child ? child->value : NULL;
    struct region_node *node = child->value = arena_new(&regions->arena, struct region_node);
    if (!node)
        return NULL;
    *node = (struct region_node){.name = child->key.name, .parent = parent, .depth = parent->depth + 1};
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = node;
    parent->last_child = node;
    return node;
}

static struct record *add_record(struct stallmap_regions *regions, struct region_thread *thread,
                                 const char *name)
{
    size_t count = thread->set.counters.count;
    pthread_mutex_lock(&regions->lock);
    struct region_node *node =
        node_of(regions, thread->innermost ? thread->innermost->node : &regions->root, name);
    struct counter_reading *readings = arena_array(&regions->arena, 2 * count + 1, sizeof *readings);
    struct record *record = node && readings ? arena_new(&regions->arena, struct record) : NULL;
    if (record) {
        /* Writing now keeps the first touch of these pages out of the region. */
        memcpy(readings, thread->set.now, count * sizeof *readings);
        *record = (struct record){.node = node,
                                  .thread = thread,
                                  .outer = thread->innermost,
                                  .at_begin = readings,
                                  .sums = readings + count};
        *(node->last_record ? &node->last_record->next : &node->first_record) = record;
        node->last_record = record;
    }
    pthread_mutex_unlock(&regions->lock);
    return record;
}

int stallmap_region_begin(struct stallmap_regions *regions, const char *name, struct stallmap_error *error)
{
    if (!name)
        return fail(error, EINVAL, "a region needs a name");
    struct region_thread *thread = known_thread(regions);
    if (!thread)
        TRY(add_thread(regions, &thread, error));
    if (thread->innermost && thread->innermost->node->depth >= DEEPEST_REGION)
        return fail(error, E2BIG, "cannot begin %s: regions nest at most %d deep", name, DEEPEST_REGION);
    struct child *child = child_of(&thread->records, &thread->names, thread->innermost, name);
    if (child && !child->value)
        child->value = add_record(regions, thread, name);
    struct record *record = child ? child->value : NULL;
    if (!record)
        return fail_memory(error);
    record->began = monotonic_now();
    TRY(set_read(&thread->set, record->at_begin, error));
    thread->innermost = record;
    return 0;
}

int stallmap_region_end(struct stallmap_regions *regions, const char *name, struct stallmap_error *error)
{
    struct region_thread *thread = known_thread(regions);
    struct record *record = thread ? thread->innermost : NULL;
    if (!record)
        return fail(error, EINVAL, "cannot end %s: this thread is in no region", name ? name : "a region");
    TRY(set_read(&thread->set, thread->set.now, error));
    uint64_t ended = monotonic_now();
    if (name && strcmp(name, record->node->name) != 0)
        return fail(error, EINVAL, "cannot end %s: the innermost region is %s", name, record->node->name);
    pthread_mutex_lock(&thread->lock);
    record->calls++;
    record->nanoseconds += ended - record->began;
    for (size_t i = 0; i < thread->set.counters.count; i++)
        reading_add(&record->sums[i], reading_since(thread->set.now[i], record->at_begin[i]));
    pthread_mutex_unlock(&thread->lock);
    thread->innermost = record->outer;
    return 0;
}

struct region_walk {
    int (*visit)(const struct stallmap_region *region, void *context);
    void *context;
    size_t event_count;
    struct counter_tally *tallies;
    struct stallmap_count *counts;
};

/* Visits the sum of the records from `first` up to `end`. */
static int visit_records(const struct region_walk *walk, const struct record *first, const struct record *end,
                         pid_t id)
{
    struct stallmap_region region = {.struct_size = sizeof region,
                                     .name = first->node->name,
                                     .depth = first->node->depth - 1,
                                     .thread = id,
                                     .counts = walk->counts,
                                     .event_count = walk->event_count};
    memset(walk->tallies, 0, walk->event_count * sizeof *walk->tallies);
    for (const struct record *record = first; record != end; record = record->next) {
        pthread_mutex_lock(&record->thread->lock);
        region.thread_count++;
        region.calls += record->calls;
        region.seconds += (double)record->nanoseconds / 1e9;
        set_tally(&record->thread->set, record->sums, walk->tallies);
        pthread_mutex_unlock(&record->thread->lock);
    }
    for (size_t i = 0; i < walk->event_count; i++) {
        /* A sum that lacks one thread is not the sum. */
        const struct event_state *state = &first->thread->set.states[i];
        for (const struct record *record = first; !state->absence && record != end; record = record->next)
            state = &record->thread->set.states[i];
        walk->tallies[i].present &= region.calls > 0;
        walk->counts[i] = tally_count(&walk->tallies[i], state);
    }
    return walk->visit(&region, walk->context);
}

static const struct region_node *node_after(const struct region_node *node)
{
    if (node->first_child)
        return node->first_child;
    while (node && !node->next)
        node = node->parent;
    return node ? node->next : NULL;
}

static int walk_tree(const struct region_walk *walk, const struct region_node *root)
{
    for (const struct region_node *node = root->first_child; node; node = node_after(node)) {
        if (node->first_record)
            TRY(visit_records(walk, node->first_record, NULL, 0));
        for (const struct record *record = node->first_record; record; record = record->next)
            TRY(visit_records(walk, record, record->next, record->thread->id));
    }
    return 0;
}

int stallmap_regions_visit(struct stallmap_regions *regions,
                           int (*visit)(const struct stallmap_region *region, void *context), void *context,
                           struct stallmap_error *error)
{
    size_t count = regions->events.list.count;
    AUTO_FREE struct counter_tally *tallies = calloc(count, sizeof *tallies);
    AUTO_FREE struct stallmap_count *counts = calloc(count, sizeof *counts);
    if (!tallies || !counts)
        return fail_memory(error);
    pthread_mutex_lock(&regions->lock);
    int status = walk_tree(&(struct region_walk){visit, context, count, tallies, counts}, &regions->root);
    pthread_mutex_unlock(&regions->lock);
    return status;
}
