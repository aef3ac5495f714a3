#include "count/exits.h"

#include "base/cursor.h"
#include "base/error.h"
#include "machine/refusal.h"

enum { RING_BYTES = 32 * 1024, LONGEST_RECORD = 64 };

struct descendant {
    pid_t thread;
    char name[16];
    bool reported;
};

static int add_channel(struct exits *exits, int fd, size_t counter, struct stallmap_error *error)
{
    if (!vec_push(&exits->channels, (struct exit_channel){.counter = counter}))
        return fail_memory(error);
    int status = ring_map(&exits->channels.items[exits->channels.count - 1].ring, fd, RING_BYTES);
    return status ? fail_errno(error, -status, "cannot map a ring for each event and CPU (see `ulimit -l`)")
                  : 0;
}

static int open_dummy(struct exits *exits, struct perf_event_attr attr, int cpu, struct stallmap_error *error)
{
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_DUMMY;
    attr.exclude_kernel = attr.exclude_hv = 1;
    int fd = gate_open(&attr, exits->first_thread, cpu, -1);
    if (fd < 0)
        return explain_refusal(NULL, fd, "an event to follow threads", &attr, exits->first_thread, error);
    if (vec_push(&exits->own_fds, fd))
        return fd;
    gate_close(fd);
    return fail_memory(error);
}

int exits_open(struct exits *exits, const struct counter_set *set, pid_t thread, const id_list *cpus,
               struct stallmap_error *error)
{
    *exits = (struct exits){.threads = TABLE_OF(struct descendant, thread), .first_thread = thread};
    /* Between threads with the same events the kernel swaps counts, and pairs the first thread's wrongly. One
     * event that is not inherited keeps that thread out of it. */
    TRY(open_dummy(exits, (struct perf_event_attr){0}, -1, error));
    const struct perf_event_attr names = {
        .sample_type = PERF_SAMPLE_TIME, .sample_id_all = 1, .inherit = 1, .comm = 1, .task = 1};
    VEC_EACH (cpu, cpus) {
        int fd = open_dummy(exits, names, *cpu, error);
        TRY(fd < 0 ? fd : add_channel(exits, fd, 0, error));
    }
    /* A thread reports from whichever CPU it exits on, and the kernel orders only the reports of one counter.
     * So counters cannot share a ring. */
    for (size_t i = 0; i < set->counters.count; i++)
        if (set->counters.items[i].thread >= 0)
            TRY(add_channel(exits, set->counters.items[i].fd, i, error));
    return 0;
}

void exits_close(struct exits *exits)
{
    VEC_EACH (channel, &exits->channels)
        ring_unmap(&channel->ring);
    VEC_EACH (fd, &exits->own_fds)
        gate_close(*fd);
    vec_free(&exits->channels);
    vec_free(&exits->own_fds);
    vec_free(&exits->counts);
    vec_free(&exits->comm_changes);
    table_free(&exits->threads);
}

static bool take_count(struct exits *exits, size_t counter, struct cursor record)
{
    struct exit_count count = {.thread = (pid_t)cursor_u32(&record), .counter = counter};
    count.value = cursor_u64(&record);
    struct descendant *thread = table_get(&exits->threads, &count.thread, NULL);
    if (thread)
        thread->reported = true;
    return thread && (!count.value || vec_push(&exits->counts, count));
}

static bool take_comm_change(struct exits *exits, bool is_fork, struct cursor record)
{
    struct cursor body = cursor_part(&record, record.left - MIN(record.left, sizeof(uint64_t)));
    struct comm_change change = {.time = cursor_u64(&record)};
    cursor_bytes(&body, is_fork ? sizeof(pid_t) : 0); /* the parent process */
    change.thread = (pid_t)cursor_u32(&body);
    if (is_fork)
        change.parent = (pid_t)cursor_u32(&body);
    else
        snprintf(change.name, sizeof change.name, "%s", cursor_string(&body));
    return vec_push(&exits->comm_changes, change);
}

/* False if something was lost. */
static bool take_record(struct exits *exits, size_t counter, const struct perf_event_header *header)
{
    struct cursor record = cursor_over(header + 1, header->size - sizeof *header);
    cursor_bytes(&record, sizeof(pid_t)); /* the process */
    if (header->type == PERF_RECORD_READ)
        return take_count(exits, counter, record);
    if (header->type == PERF_RECORD_COMM || header->type == PERF_RECORD_FORK)
        return take_comm_change(exits, header->type == PERF_RECORD_FORK, record);
    return header->type != PERF_RECORD_LOST;
}

void exits_drain(struct exits *exits)
{
    VEC_EACH (channel, &exits->channels) {
        for (const struct perf_event_header *header; (header = ring_next(&channel->ring));)
            exits->incomplete |= !take_record(exits, channel->counter, header);
        /* The kernel says what it dropped only with the next record that fits. */
        exits->incomplete |= channel->ring.peak + LONGEST_RECORD > channel->ring.data_size;
    }
}

static int by_time(const void *a, const void *b)
{
    return COMPARE(((const struct comm_change *)a)->time, ((const struct comm_change *)b)->time);
}

void exits_finish(struct exits *exits)
{
    exits_drain(exits);
    vec_sort(&exits->comm_changes, by_time);
    VEC_EACH (change, &exits->comm_changes) {
        struct descendant *thread = table_get(&exits->threads, &change->thread, NULL);
        const char *inherited = exits_thread_name(exits, change->parent);
        if (thread)
            memmove(thread->name, inherited ? inherited : change->name, sizeof thread->name);
        exits->incomplete |= !thread || (!thread->reported && thread->thread != exits->first_thread);
    }
}

const char *exits_thread_name(const struct exits *exits, pid_t thread)
{
    const struct descendant *found = exits->threads.count ? table_find(&exits->threads, &thread) : NULL;
    return found && *found->name ? found->name : NULL;
}
