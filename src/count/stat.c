/* Chooses what to count and where, and starts and stops the runs. */
#include "count/stat.h"

#include "base/error.h"
#include "base/sized.h"
#include "machine/tasks.h"

enum { ATTACH_ATTEMPTS = 5 };

#define USUAL_EVENTS "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"

static int choose_cpus(struct stallmap_stat *stat, const char *text, struct stallmap_error *error)
{
    if (strcasecmp(text, "all") == 0)
        TRY(topology_online_cpus(stat->machine, &stat->cpus, error));
    else if (id_list_parse(text, &stat->cpus) < 0 || !stat->cpus.count)
        return fail(error, EINVAL, "'%s' is not a list of CPUs such as 0-3,8", text);
    id_list_normalise(&stat->cpus);
    VEC_EACH (cpu, &stat->cpus)
        if (id_list_position(&stat->online, *cpu) == SIZE_MAX)
            return fail(error, ENODEV, "CPU %d is not online", *cpu);
    stat->all_cpus = stat->cpus.count == stat->online.count;
    return 0;
}

static int choose_targets(struct stallmap_stat *stat, const struct stallmap_stat_options *options,
                          struct stallmap_error *error)
{
    if (!!options->processes + !!options->threads + !!options->cpus > 1)
        return fail(error, EINVAL, "choose processes, threads or CPUs, not two of them");
    if (options->per > STALLMAP_PER_NODE)
        return fail(error, EINVAL, "there is no way %d to divide counts", (int)options->per);
    const char *ids = options->processes ? options->processes : options->threads;
    if (ids && task_ids_parse(ids, options->processes ? &stat->processes : &stat->threads) < 0)
        return fail(error, EINVAL, "'%s' is not a list of ids such as 812,813", ids);
    if (options->cpus || options->per)
        TRY(topology_online_cpus(stat->machine, &stat->online, error));
    if (options->cpus)
        TRY(choose_cpus(stat, options->cpus, error));
    if (options->cpus && !stat->all_cpus && options->per == STALLMAP_PER_THREAD)
        return fail(error, EINVAL, "threads can be told apart on all CPUs, but not on some");
    return 0;
}

static int choose_usual(struct stallmap_stat *stat, struct stallmap_error *error)
{
    bool of_cpus = stat->cpus.count && stat->per != STALLMAP_PER_THREAD;
    TRY(events_resolve(stat->names, of_cpus ? "cpu-clock," USUAL_EVENTS : "task-clock," USUAL_EVENTS,
                       &stat->events, error));
    if (!of_cpus)
        TRY(metrics_add(&stat->metrics, "busy_cpus=task\\-clock / 1e9 / duration_time", error));
    return metrics_add(&stat->metrics, "instructions_per_cycle=instructions / cycles", error);
}

static int configure(struct stallmap_stat *stat, const struct stallmap_stat_options *given,
                     struct stallmap_error *error)
{
    struct stallmap_stat_options options;
    TRY(sized_read(&options, sizeof options, given, error));
    if (!options.names)
        TRY(stallmap_events_open(NULL, &stat->own_names, error));
    stat->names = options.names ? options.names : stat->own_names;
    stat->machine = events_machine(stat->names);
    stat->per = options.per;
    stat->inherit = !options.no_inherit;
    TRY(choose_targets(stat, &options, error));
    bool has_metrics = options.metrics && *options.metrics;
    if (has_metrics || stat->per >= STALLMAP_PER_CPU)
        TRY(topology_read(stat->machine, &stat->topology, error));
    stat->metrics = (struct metrics){.names = stat->names,
                                     .events = &stat->events,
                                     .topology = &stat->topology,
                                     .whole_machine = stat->all_cpus && stat->per != STALLMAP_PER_THREAD};
    for (const char *const *list = options.events; list && *list; list++)
        TRY(events_resolve(stat->names, *list, &stat->events, error));
    for (const char *const *list = options.metrics; has_metrics && *list; list++)
        TRY(metrics_add(&stat->metrics, *list, error));
    return stat->events.count || has_metrics ? 0 : choose_usual(stat, error);
}

int stallmap_stat_open(const struct stallmap_stat_options *options, struct stallmap_stat **stat,
                       struct stallmap_error *error)
{
    *stat = calloc(1, sizeof **stat);
    if (!*stat)
        return fail_memory(error);
    (*stat)->thread_names = TABLE_OF(struct thread_name, thread);
    int status = configure(*stat, options, error);
    if (status) {
        stallmap_stat_close(*stat);
        *stat = NULL;
    }
    return status;
}

static void end_run(struct stallmap_stat *stat)
{
    exits_close(&stat->exits);
    set_free(&stat->set);
    stat->running = false;
}

void stallmap_stat_close(struct stallmap_stat *stat)
{
    if (!stat)
        return;
    end_run(stat);
    metrics_free(&stat->metrics);
    event_list_free(&stat->events);
    stallmap_events_close(stat->own_names);
    topology_free(&stat->topology);
    vec_free(&stat->processes);
    vec_free(&stat->threads);
    vec_free(&stat->cpus);
    vec_free(&stat->online);
    vec_free(&stat->results);
    table_free(&stat->thread_names);
    intern_pool_free(&stat->strings);
    free(stat);
}

static bool counts_command(const struct stallmap_stat *stat)
{
    return !stat->processes.count && !stat->threads.count && !stat->cpus.count;
}

static int find_threads(const struct stallmap_stat *stat, pid_t command, id_list *threads,
                        struct stallmap_error *error)
{
    threads->count = 0;
    if (counts_command(stat))
        return vec_push(threads, command) ? 0 : fail_memory(error);
    VEC_EACH (thread, &stat->threads) {
        if (!task_is_alive(stat->machine, *thread, false))
            return fail(error, ESRCH, "there is no thread %d", *thread);
        if (!vec_push(threads, *thread))
            return fail_memory(error);
    }
    VEC_EACH (process, &stat->processes) {
        int status = task_is_alive(stat->machine, *process, true)
                         ? list_threads(stat->machine, *process, threads)
                         : -ENOENT;
        if (status == -ENOENT)
            return fail(error, ESRCH, "there is no process %d", *process);
        if (status)
            return fail_errno(error, -status, "cannot list the threads of process %d", *process);
    }
    AUTO_VEC id_list everyone = {0};
    int status = stat->cpus.count ? list_processes(stat->machine, &everyone) : 0;
    VEC_EACH (process, &everyone)
        if (list_threads(stat->machine, *process, threads) == -ENOMEM)
            status = -ENOMEM;
    id_list_normalise(threads);
    return status ? fail_errno(error, -status, "cannot list the processes") : 0;
}

static bool has_new_thread(const id_list *before, const id_list *after)
{
    VEC_EACH (thread, after)
        if (id_list_position(before, *thread) == SIZE_MAX)
            return true;
    return false;
}

/* A thread that starts while we attach may or may not have inherited its counters, so then we begin again. */
static int open_on_threads(struct stallmap_stat *stat, pid_t command, struct set_options options,
                           struct stallmap_error *error)
{
    AUTO_VEC id_list threads = {0}, again = {0};
    options.threads = &threads;
    for (int attempt = 0; attempt < ATTACH_ATTEMPTS; attempt++) {
        set_free(&stat->set);
        TRY(find_threads(stat, command, &threads, error));
        TRY(set_open(&stat->set, stat->machine, &stat->events, &options, error));
        if (!stat->processes.count || find_threads(stat, command, &again, NULL) ||
            !has_new_thread(&threads, &again))
            break;
    }
    return 0;
}

static bool follows_exits(const struct stallmap_stat *stat)
{
    return counts_command(stat) && stat->per == STALLMAP_PER_THREAD && stat->inherit;
}

static int open_set(struct stallmap_stat *stat, pid_t command, bool dry_run, struct stallmap_error *error)
{
    if (stat->running)
        return fail(error, EBUSY, "a run is under way");
    end_run(stat);
    struct set_options options = {.inherit = stat->inherit && !stat->threads.count,
                                  .report_exits = follows_exits(stat),
                                  .start_on_exec = counts_command(stat),
                                  .dry_run = dry_run};
    if (stat->cpus.count && stat->per != STALLMAP_PER_THREAD) {
        options.cpus = &stat->cpus;
        return set_open(&stat->set, stat->machine, &stat->events, &options, error);
    }
    if (stat->per >= STALLMAP_PER_CPU || (stat->per == STALLMAP_PER_THREAD && counts_command(stat)))
        options.cpus = &stat->online;
    return open_on_threads(stat, command, options, error);
}

/* Lacking an event is worth a mark in the table. Lacking the right to count anything is a failure. */
static int require_permission(const struct counter_set *set, struct stallmap_error *error)
{
    for (size_t i = 0; !set->counters.count && i < set->events->count; i++)
        if (set->states[i].cause == EACCES || set->states[i].cause == EPERM || set->states[i].cause == ENOSYS)
            return set_require(set, i, error);
    return 0;
}

/* Names are read now, since a thread may be gone by the time it is shown. */
static int note_thread_names(struct stallmap_stat *stat, struct stallmap_error *error)
{
    VEC_EACH (counter, &stat->set.counters) {
        bool added;
        struct thread_name *entry = table_get(&stat->thread_names, &counter->thread, &added);
        if (!entry)
            return fail_memory(error);
        AUTO_FREE char *name = added ? machine_read(stat->machine, "/proc/%d/comm", counter->thread) : NULL;
        if (name)
            entry->name = intern(&stat->strings, name);
    }
    return 0;
}

static int begin_run(struct stallmap_stat *stat, pid_t command, struct stallmap_error *error)
{
    TRY(require_permission(&stat->set, error));
    if (stat->per == STALLMAP_PER_THREAD && stat->set.counters.count)
        TRY(counts_command(stat) ? exits_open(&stat->exits, &stat->set, command, &stat->online, error)
                                 : note_thread_names(stat, error));
    stat->intervals = 0;
    stat->began = stat->last_read = monotonic_now();
    stat->running = true;
    return set_switch(&stat->set, true, error);
}

int stallmap_stat_start(struct stallmap_stat *stat, const struct stallmap_command *command,
                        struct stallmap_error *error)
{
    if (!machine_is_live(stat->machine))
        return fail(error, EINVAL, "a saved machine cannot be counted; --dry-run shows what would be opened");
    if (!command && counts_command(stat))
        return fail(error, EINVAL, "there is nothing to count: give a command, processes, threads or CPUs");
    if (stat->per == STALLMAP_PER_THREAD || stat->intervals)
        stat->runs = 0;
    pid_t pid = command ? stallmap_command_pid(command) : 0;
    TRY(open_set(stat, pid, false, error));
    int status = begin_run(stat, pid, error);
    if (status)
        end_run(stat);
    return status;
}

bool stallmap_stat_poll(struct stallmap_stat *stat)
{
    exits_drain(&stat->exits);
    const id_list *chosen = stat->processes.count ? &stat->processes : &stat->threads;
    VEC_EACH (id, chosen)
        if (task_is_alive(stat->machine, *id, chosen == &stat->processes))
            return true;
    return !chosen->count;
}

int stallmap_stat_interval(struct stallmap_stat *stat, struct stallmap_error *error)
{
    if (!stat->running)
        return fail(error, EINVAL, "no run is under way");
    if (follows_exits(stat))
        return fail(error, EINVAL, "a command's threads report only as they exit, so they have no intervals");
    stat->runs = 0;
    stat->intervals++;
    return stat_collect(stat, NULL, error);
}

int stallmap_stat_stop(struct stallmap_stat *stat, const struct stallmap_command_result *ended,
                       struct stallmap_error *error)
{
    if (!stat->running)
        return fail(error, EINVAL, "no run is under way");
    int status = set_switch(&stat->set, false, error);
    exits_finish(&stat->exits);
    if (!status)
        status = stat->intervals ? stallmap_stat_interval(stat, error)
                                 : stat_collect(stat, counts_command(stat) ? ended : NULL, error);
    end_run(stat);
    return status;
}

bool stallmap_stat_get(const struct stallmap_stat *stat, size_t index, struct stallmap_stat_result *result)
{
    if (index < stat->results.count)
        sized_write(result, &stat->results.items[index].shown, sizeof *result);
    return index < stat->results.count;
}

int stallmap_stat_write_plan(struct stallmap_stat *stat, enum stallmap_format format, FILE *out,
                             struct stallmap_error *error)
{
    TRY(open_set(stat, 0, true, error));
    return set_write_plan(&stat->set, format, out, error);
}
