/* Finds the events that see each act. */
#include "kernel.h"

#include <inttypes.h>
#include <sys/mman.h>

static uint32_t parent_of(uint32_t tid)
{
    VEC_EACH (task, &kernel.tasks)
        if (task->tid == tid)
            return task->parent;
    return 0;
}

bool follows(const struct event *event, uint32_t tid)
{
    while (tid && event->pid != -1 && (uint32_t)event->pid != tid)
        tid = event->attr.inherit ? parent_of(tid) : 0;
    return tid;
}

static bool is_on(const struct event *event, int cpu)
{
    return event->enabled && (!event->leader || event->leader->enabled) &&
           (event->cpu < 0 || event->cpu == cpu);
}

/* IBS events that see the same operation have one sampler, on which they take turns from act to act. */
static bool has_its_turn(const struct event *event, const struct act *act)
{
    uint64_t rivals = 0, place = 0;
    VEC_EACH (other, &kernel.events) {
        place = *other == event ? rivals : place;
        if ((*other)->attr.type == TYPE_IBS_OP && is_on(*other, act->cpu) && follows(*other, act->tid))
            rivals++;
    }
    return event->attr.type != TYPE_IBS_OP || !rivals || kernel.acts % rivals == place;
}

static void write_mapping(struct event *event, const struct act *act, char *line)
{
    char *at = line;
    uint64_t start = strtoull(at, &at, 16), end = strtoull(at + 1, &at, 16);
    bool code = at[3] == 'x';
    uint64_t offset = strtoull(at + 5, &at, 16), major = strtoull(at, &at, 16),
             minor = strtoull(at + 1, &at, 16);
    uint64_t inode = strtoull(at, &at, 10);
    at[strcspn(at, "\n")] = '\0';
    at += strspn(at, " ");
    const char *path = *at ? at : "//anon";
    if (!(code ? event->attr.mmap : event->attr.mmap_data))
        return;
    struct record record =
        record_start(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | (code ? 0 : PERF_RECORD_MISC_MMAP_DATA));
    uint64_t words[] = {
        (uint64_t)act->tid << 32 | act->pid, start, end - start, offset, minor << 32 | major, inode, 0};
    put_bytes(&record, words, sizeof words);
    put_number(&record, code ? PROT_READ | PROT_EXEC : PROT_READ | PROT_WRITE, 4);
    put_number(&record, MAP_PRIVATE, 4);
    put_bytes(&record, path, strlen(path) + 1);
    write_happening(event, &record, act);
}

static void write_exec(struct event *event, const struct act *act)
{
    struct record record = record_start(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC);
    put_number(&record, (uint64_t)act->tid << 32 | act->pid, 8);
    put_bytes(&record, "subject", sizeof "subject");
    if (event->attr.comm)
        write_happening(event, &record, act);
}

static void write_mappings(struct event *event, const struct act *act)
{
    char line[4096];
    snprintf(line, sizeof line, "/proc/%" PRIu32 "/maps", act->pid);
    FILE *maps = event->attr.mmap2 ? fopen(line, "re") : NULL;
    if (!maps)
        return;
    while (fgets(line, sizeof line, maps))
        write_mapping(event, act, line);
    fclose(maps);
}

static void write_task(struct event *event, const struct act *act)
{
    bool birth = act->kind == ACT_FORK;
    struct record record = record_start(birth ? PERF_RECORD_FORK : PERF_RECORD_EXIT, 0);
    uint32_t ids[] = {act->pid, act->parent_pid, act->tid, act->parent_tid};
    put_bytes(&record, ids, sizeof ids);
    put_number(&record, monotonic_now(), 8);
    struct act writer = {.pid = birth ? act->parent_pid : act->pid,
                         .tid = birth ? act->parent_tid : act->tid,
                         .cpu = act->cpu};
    write_happening(event, &record, &writer);
}

static void show(struct event *event, const struct act *act)
{
    if (act->kind == ACT_EXEC && event->attr.enable_on_exec && (uint32_t)event->pid == act->tid)
        event->enabled = true;
    if (act->kind == ACT_EXIT)
        spe_end_thread(event, act->tid, 0);
    if (!is_on(event, act->cpu))
        return;
    bool watched = follows(event, act->kind == ACT_FORK ? act->parent_tid : act->tid);
    if (act->kind >= ACT_LOAD && event->aux)
        spe_switch(event, act, watched);
    if (!watched)
        return;
    if (act->kind == ACT_EXEC) {
        write_exec(event, act);
    } else if (act->kind == ACT_MAPS) {
        write_mappings(event, act);
    } else if (act->kind == ACT_FORK || act->kind == ACT_EXIT) {
        if (event->attr.task)
            write_task(event, act);
    } else if (!(in_kernel_mode(act) && event->attr.exclude_kernel) && has_its_turn(event, act)) {
        struct act one = *act;
        for (unsigned i = 0; i < MAX(act->count, 1) && event->enabled; i++, one.address += act->stride)
            sample_operation(event, &one);
    }
}

void perform(const struct act *act)
{
    if (act->kind == ACT_FORK && !vec_push(&kernel.tasks, (struct task){act->tid, act->parent_tid}))
        abort();
    kernel.acts++;
    VEC_EACH (event, &kernel.events)
        show(*event, act);
}

void standin_perform(const struct act *act)
{
    pthread_mutex_lock(&kernel.lock);
    perform(act);
    pthread_mutex_unlock(&kernel.lock);
}
