#include "sample/live/session.h"

#include "base/error.h"
#include "machine/refusal.h"
#include "machine/tasks.h"

#include <fcntl.h>
#include <sys/resource.h>

enum {
    ATTACH_ROUNDS = 8,
    SPARE_DESCRIPTORS = 256, /* for the caller, which has files to read */
};

struct session_opening {
    struct session *session;
    struct planned_event *refused;
    struct stallmap_error *error;
};

static size_t descriptors_for(const struct session *session, size_t threads)
{
    size_t each = 0;
    VEC_EACH (channel, &session->channels)
        VEC_EACH (event, &session->plan.events)
            each += plan_covers(&session->plan, event, channel->cpu);
    return threads * each;
}

static int explain(struct session_opening *opening, struct planned_event *event, pid_t tid, int status)
{
    const struct plan *plan = &opening->session->plan;
    struct stallmap_error *error = opening->error;
    opening->refused = event;
    /* The sideband is refused only when samples would be, and the remedy must do for those. */
    if (event->role == ROLE_SIDEBAND)
        event++;
    explain_refusal(plan->request.machine, status, event->name, &event->attr, tid, error);
    if (error && status == -EACCES && plan->method == STALLMAP_METHOD_IBS && tid != -1 &&
        !event->attr.exclude_kernel)
        strncat(error->message, " (before Linux 6.2, IBS needs level 0)",
                sizeof error->message - strlen(error->message) - 1);
    return status;
}

static int signal_on_samples(int fd, const struct plan *plan, struct stallmap_error *error)
{
    if (plan->filtered)
        return fail(error, EOPNOTSUPP, "before Linux 6.2, IBS cannot signal the thread that it samples");
    if (fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, plan->request.pid}) != 0 ||
        fcntl(fd, F_SETSIG, plan->tuning.signal) != 0 ||
        fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_ASYNC) != 0)
        return fail_errno(error, errno, "cannot have samples send signal %d", plan->tuning.signal);
    return 0;
}

/* A thread can have one SPE event for each CPU. If it is busy although an earlier thread took ours, it was
 * born since, and has ours. */
static bool was_inherited(const struct session *session, const struct planned_event *event,
                          const struct channel *channel)
{
    return event->role == ROLE_SPE && channel->needs_aux && session->plan.request.scope == SCOPE_PROCESS;
}

/* Returns the descriptor, which the session then owns; -EALREADY if the thread needs none. */
static int open_event(struct session_opening *opening, struct planned_event *event, pid_t tid,
                      struct channel *channel, int leader)
{
    struct session *session = opening->session;
    int fd = gate_open(&event->attr, tid, channel->cpu, leader);
    if (fd == -EMFILE && make_room_for_descriptors(SIZE_MAX))
        fd = gate_open(&event->attr, tid, channel->cpu, leader);
    if (fd == -EBUSY && was_inherited(session, event, channel))
        return -EALREADY;
    if (fd < 0)
        return explain(opening, event, tid, fd);
    struct open_event opened = {.fd = fd,
                                .planned = (uint32_t)(event - session->plan.events.items),
                                .channel = (uint32_t)(channel - session->channels.items)};
    int status = gate_ioctl(fd, PERF_EVENT_IOC_ID, (unsigned long)&opened.id);
    struct open_event *row = status < 0 ? NULL : table_get(&session->events, &opened.id, NULL);
    if (!row) {
        gate_close(fd);
        return fail_errno(opening->error, status < 0 ? -status : ENOMEM, "cannot identify %s", event->name);
    }
    *row = opened;
    /* An AUX buffer can be mapped only through the event that fills it. */
    if (channel->fd < 0 || (event->role == ROLE_SPE && !channel->needs_aux))
        channel->fd = fd;
    channel->needs_aux |= event->role == ROLE_SPE;
    if (session->plan.tuning.signal && takes_samples(event))
        TRY(signal_on_samples(fd, &session->plan, opening->error));
    return fd;
}

/* A `tid` of -1 opens the events that are for whole CPUs. */
static int open_on_thread(struct session_opening *opening, pid_t tid)
{
    struct session *session = opening->session;
    struct plan *plan = &session->plan;
    VEC_EACH (channel, &session->channels) {
        int leader = -1;
        VEC_EACH (event, &plan->events) {
            if (!plan_covers(plan, event, channel->cpu) ||
                (plan->filtered && takes_samples(event) != (tid == -1)))
                continue;
            int fd = open_event(opening, event, tid, channel, leader);
            if (fd == -EALREADY)
                continue;
            TRY(fd);
            leader = event->role == ROLE_LEADER ? fd : -1;
        }
    }
    return 0;
}

static int name_descriptor_limit(const struct session *session, size_t threads, struct stallmap_error *error)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return fail(
        error, EMFILE,
        "sampling %zu thread%s on %zu CPU%s takes %zu descriptors, and the limit on open files is %llu: "
        "raise it with `ulimit -n`",
        threads, threads == 1 ? "" : "s", session->channels.count, session->channels.count == 1 ? "" : "s",
        descriptors_for(session, threads), (unsigned long long)limit.rlim_cur);
}

static int attach_thread(struct session_opening *opening, pid_t tid, bool of_descendant)
{
    struct session *session = opening->session;
    int status = open_on_thread(opening, tid);
    if (of_descendant && (status == -EACCES || status == -EPERM)) {
        session->missed_descendants = true;
        return 0;
    }
    if (status == 0 && of_descendant && session->plan.filtered &&
        !threads_learn(&session->threads, &(struct event){.kind = EVENT_FORK, .tid = (uint32_t)tid}))
        return fail_memory(opening->error);
    return status == -ESRCH ? 0 : status;
}

/* Adds the threads that were not in `seen` to it. */
static int attach_new_threads(struct session_opening *opening, pid_t pid, struct table *seen)
{
    const struct source_request *request = &opening->session->plan.request;
    name_list threads = {0};
    size_t seen_before = seen->count;
    int status = machine_list(NULL, &threads, "/proc/%d/task", pid);
    if (status == -ENOENT || status == -ESRCH)
        status = 0;
    else if (status < 0 && status != -EMFILE)
        status = fail_errno(opening->error, -status, "cannot list the threads of process %d", pid);
    make_room_for_descriptors(descriptors_for(opening->session, seen->count + threads.count) +
                              SPARE_DESCRIPTORS);
    for (size_t i = 0; i < threads.count && status == 0; i++) {
        pid_t tid = (pid_t)strtol(threads.items[i], NULL, 10);
        bool added;
        if (!table_get(seen, &tid, &added))
            status = fail_memory(opening->error);
        else if (added)
            status = attach_thread(opening, tid, pid != request->pid);
    }
    if (status == -EMFILE)
        status = name_descriptor_limit(opening->session, MAX(seen_before + threads.count, seen->count),
                                       opening->error);
    name_list_free(&threads);
    return status;
}

/* Returns how many threads were not in `seen`. */
static int attach_round(struct session_opening *opening, struct table *seen)
{
    const struct source_request *request = &opening->session->plan.request;
    size_t before = seen->count;
    task_list tree = {0};
    int status = request->with_descendants ? list_process_tree(request->pid, &tree) : 0;
    if (status == -EMFILE)
        status = name_descriptor_limit(opening->session, seen->count, opening->error);
    else if (status < 0)
        status =
            fail_errno(opening->error, -status, "cannot list the descendants of process %d", request->pid);
    else
        status = attach_new_threads(opening, request->pid, seen);
    for (size_t i = 1; i < tree.count && status == 0; i++)
        status = attach_new_threads(opening, tree.items[i].id, seen);
    vec_free(&tree);
    return status < 0 ? status : (int)(seen->count - before);
}

/* A thread born meanwhile inherits all, some or none of its parent's events, and nothing tells which. So it
 * gets its own, and the reader drops what comes twice. Threads that still appear after several rounds have
 * parents that were attached long before. */
static int attach_process(struct session_opening *opening)
{
    struct session *session = opening->session;
    struct table seen = {.row_size = sizeof(pid_t), .key_size = sizeof(pid_t)};
    int found = attach_round(opening, &seen);
    for (int round = 1; found > 0 && round < ATTACH_ROUNDS; round++) {
        found = attach_round(opening, &seen);
        session->may_duplicate |= found > 0;
    }
    table_free(&seen);
    TRY(found);
    if (!session->events.count)
        return fail(opening->error, ESRCH, "there is no process %d", session->plan.request.pid);
    return 0;
}

static int open_events(struct session_opening *opening)
{
    struct session *session = opening->session;
    const struct source_request *request = &session->plan.request;
    make_room_for_descriptors(descriptors_for(session, 1) + SPARE_DESCRIPTORS);
    if (request->scope == SCOPE_PROCESS) {
        TRY(attach_process(opening));
    } else {
        int status = open_on_thread(opening, request->scope == SCOPE_MACHINE ? -1 : request->pid);
        TRY(status == -EMFILE ? name_descriptor_limit(session, 1, opening->error) : status);
    }
    return session->plan.filtered ? open_on_thread(opening, -1) : 0;
}

static void close_events(struct session *session)
{
    session_unmap_rings(session);
    TABLE_EACH (struct open_event, event, &session->events)
        gate_close(event->fd);
    table_free(&session->events);
    vec_free(&session->channels);
    threads_free(&session->threads);
}

/* The kernel maps an inherited event only if it is bound to a CPU. */
static bool add_channels(struct session *session)
{
    const struct plan *plan = &session->plan;
    bool several_aux = plan->aux_size && plan->events.count > 2;
    if (plan->request.scope == SCOPE_THREAD && !plan->filtered && !plan->tuning.cpu_count && !several_aux)
        return vec_push(&session->channels, (struct channel){.cpu = -1, .fd = -1});
    VEC_EACH (cpu, &plan->cpus)
        if (!vec_push(&session->channels, (struct channel){.cpu = *cpu, .fd = -1}))
            return false;
    return true;
}

/* The sideband is opened first and suits any machine, so only the kernel's age makes it invalid. */
static bool suit_older_kernel(struct plan *plan, struct perf_event_attr *sideband)
{
    if (sideband->read_format) { /* before Linux 6.0 */
        VEC_EACH (event, &plan->events)
            event->attr.read_format = 0;
        return true;
    }
    if (!sideband->build_id) /* before 5.12 */
        return false;
    sideband->build_id = 0;
    VEC_EACH (event, &plan->events)
        event->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_DATA_PAGE_SIZE;
    return true;
}

/* Asks for less after the kernel refused an event with `status`. False if there is nothing to give up. */
static bool plan_relax(struct plan *plan, struct planned_event *refused, int status)
{
    if (plan->method == STALLMAP_METHOD_TIMER && relax_timer(plan, status))
        return true;
    if (refused->role == ROLE_SIDEBAND)
        return status == -EINVAL && suit_older_kernel(plan, &refused->attr);
    if (plan->method == STALLMAP_METHOD_IBS)
        return relax_ibs(plan, status);
    return plan->method == STALLMAP_METHOD_PEBS && relax_pebs(plan, refused, status);
}

int session_open(struct session *session, struct stallmap_error *error)
{
    const struct source_request *request = &session->plan.request;
    session->events = TABLE_OF(struct open_event, id);
    session->running = request->scope == SCOPE_COMMAND && !request->start_paused;
    threads_init(&session->threads);
    for (;;) {
        struct session_opening opening = {.session = session, .error = error};
        int status = add_channels(session) ? open_events(&opening) : fail_memory(error);
        if (status == 0)
            return session_map_rings(session, error);
        if (!opening.refused || !plan_relax(&session->plan, opening.refused, status))
            return status;
        close_events(session);
    }
}

void session_close(struct session *session)
{
    close_events(session);
    plan_free(&session->plan);
}

/* On every channel if `only` is NULL, and for every role if `role` is the sideband's. */
static int enable_events(struct session *session, const struct channel *only, enum event_role role,
                         bool enabled, struct stallmap_error *error)
{
    TABLE_EACH (struct open_event, event, &session->events) {
        const struct planned_event *planned = &session->plan.events.items[event->planned];
        if (planned->role == ROLE_SIDEBAND || (role && role != planned->role) ||
            (enabled && planned->resting) || (only && only != &session->channels.items[event->channel]))
            continue;
        int status = gate_ioctl(event->fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
        if (status < 0)
            return fail_errno(error, -status, "cannot %s %s", enabled ? "start" : "stop", planned->name);
    }
    return 0;
}

int session_enable(struct session *session, bool enabled, struct stallmap_error *error)
{
    session->running = enabled;
    return enable_events(session, NULL, ROLE_SIDEBAND, enabled, error);
}

int session_rest(struct session *session, enum event_role role, bool resting, struct stallmap_error *error)
{
    VEC_EACH (event, &session->plan.events)
        if (event->role == role)
            event->resting = resting;
    return enable_events(session, NULL, role, !resting, error);
}

int session_flush_channel(struct session *session, const struct channel *channel,
                          struct stallmap_error *error)
{
    TRY(enable_events(session, channel, ROLE_SPE, false, error));
    return enable_events(session, channel, ROLE_SPE, true, error);
}

int session_restart_channel(struct session *session, const struct channel *channel,
                            struct stallmap_error *error)
{
    return session->running ? enable_events(session, channel, ROLE_SIDEBAND, true, error) : 0;
}
