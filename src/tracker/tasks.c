#include "tracker/tasks.h"

#include "base/error.h"
#include "machine/files.h"
#include "preload/channel.h"

#include <signal.h>

#define CHECK_INTERVAL (100 * MILLISECOND)
#define SAMPLES_PER_NAME 128

struct sampled_thread {
    uint32_t tid, pid;
    uint64_t started;
    uint64_t samples;
    char name[16];
};

struct unpaired_fork {
    uint64_t time;
};

void tasks_init(struct tasks *tasks)
{
    *tasks = (struct tasks){.threads = TABLE_OF(struct sampled_thread, tid),
                            .forks = TABLE_OF(struct unpaired_fork, time)};
}

void tasks_free(struct tasks *tasks)
{
    table_free(&tasks->threads);
    table_free(&tasks->forks);
}

/* Also true if there is nothing to read, as when the process has ended. */
static bool proc_file_may_hold(uint32_t pid, const char *name, int separator, const char *text)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    FILE *file = fopen(path, "re");
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    bool empty = true, found = false;
    for (; file && !found && getdelim(&line, &room, separator, file) > 0; empty = false)
        found = strstr(line, text);
    if (file)
        fclose(file);
    return found || empty;
}

/* A server may have written its title over its environment, and a new program may not have the buffer yet. */
bool tasks_may_report(const struct tasks *tasks, uint32_t pid)
{
    const struct sampled_thread *first = table_find(&tasks->threads, &pid);
    return (first && first->pid == pid) || proc_file_may_hold(pid, "environ", '\0', CHANNEL_VARIABLE "=") ||
           proc_file_may_hold(pid, "maps", '\n', TRACKER_BUFFER_NAME);
}

static int end_task(struct tasks *tasks, const struct sampled_thread *task, uint64_t time,
                    const struct event_sink *sink, struct stallmap_error *error)
{
    struct event event = {.kind = EVENT_EXIT, .pid = task->pid, .tid = task->tid, .time = time};
    table_remove(&tasks->threads, &event.tid);
    return event_deliver(sink, &event, error);
}

static int end_threads_before_exec(struct tasks *tasks, const struct event *exec,
                                   const struct event_sink *sink, struct stallmap_error *error)
{
    for (size_t i = tasks->threads.count; i-- > 0;) {
        const struct sampled_thread *task = (const struct sampled_thread *)tasks->threads.rows + i;
        if (task->pid == exec->pid && task->tid != exec->tid && task->started < exec->time)
            TRY(end_task(tasks, task, exec->time, sink, error));
    }
    return 0;
}

/* A thread mostly gets its name at the start, so the checks grow rarer. */
static int check_name(struct sampled_thread *task, uint64_t time, const struct event_sink *sink,
                      struct stallmap_error *error)
{
    uint64_t count = ++task->samples;
    if (count & (count - 1) && count % SAMPLES_PER_NAME)
        return 0;
    AUTO_FREE char *name = machine_read(NULL, "/proc/%u/task/%u/comm", task->pid, task->tid);
    if (!name || strcmp(name, task->name) == 0)
        return 0;
    snprintf(task->name, sizeof task->name, "%s", name);
    struct event event = {.kind = EVENT_NAME, .pid = task->pid, .tid = task->tid, .time = time, .name = name};
    return event_deliver(sink, &event, error);
}

int tasks_follow(struct tasks *tasks, const struct event *event, const struct event_sink *sink,
                 struct stallmap_error *error)
{
    if (event->kind == EVENT_EXIT)
        table_remove(&tasks->threads, &event->tid);
    if (event->kind == EVENT_EXEC)
        TRY(end_threads_before_exec(tasks, event, sink, error));
    if (event->kind != EVENT_FORK && event->kind != EVENT_EXEC && event->kind != EVENT_SAMPLE)
        return 0;
    bool added = false;
    struct sampled_thread *task = table_get(&tasks->threads, &event->tid, &added);
    if (!task)
        return fail_memory(error);
    if (added || event->kind != EVENT_SAMPLE)
        *task = (struct sampled_thread){.tid = event->tid, .pid = event->pid, .started = event->time};
    return event->kind == EVENT_SAMPLE ? check_name(task, event->time, sink, error) : 0;
}

int tasks_find_exits(struct tasks *tasks, uint64_t now, const struct event_sink *sink,
                     struct stallmap_error *error)
{
    if (now - tasks->checked_at < CHECK_INTERVAL)
        return 0;
    tasks->checked_at = now;
    for (size_t i = tasks->threads.count; i-- > 0;) {
        const struct sampled_thread *task = (const struct sampled_thread *)tasks->threads.rows + i;
        if (tgkill((pid_t)task->pid, (pid_t)task->tid, 0) != 0 && errno != EPERM)
            TRY(end_task(tasks, task, monotonic_now(), sink, error));
    }
    return 0;
}

bool tasks_pair_fork(struct tasks *tasks, uint64_t time)
{
    bool added = false;
    if (!table_get(&tasks->forks, &time, &added))
        return false;
    if (!added)
        table_remove(&tasks->forks, &time);
    return true;
}

uint64_t tasks_complete_until(struct tasks *tasks, uint64_t since)
{
    uint64_t until = UINT64_MAX;
    for (size_t i = tasks->forks.count; i-- > 0;) {
        uint64_t time = ((const struct unpaired_fork *)tasks->forks.rows)[i].time;
        if (time <= since)
            table_remove(&tasks->forks, &time);
        else
            until = MIN(until, time - 1);
    }
    return until;
}
