#include "sample/live/session.h"

#include "base/error.h"
#include "machine/refusal.h"

#include <sys/resource.h>

enum {
    ATTACH_ROUNDS = 8,
    SPARE_DESCRIPTORS = 256, /* for the caller, which has files to read */
};

struct opening {
    struct session *session;
    struct planned_event *refused;
    struct stallmap_error *error;
};

static bool has_id(id_list *ids, int id)
{
    VEC_EACH (each, ids)
        if (*each == id)
            return true;
    return false;
}

static size_t descriptors_for(const struct session *session, size_t threads)
{
    return threads * session->channels.count * session->plan.events.count;
}

/* Returns whether the limit went up. */
static bool make_room_for_descriptors(size_t wanted)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max || wanted <= limit.rlim_cur)
        return false;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

static int open_event(struct opening *opening, struct planned_event *event, pid_t tid,
                      struct channel *channel)
{
    struct session *session = opening->session;
    int fd = gate_open(&event->attr, tid, channel->cpu, -1);
    if (fd == -EMFILE && make_room_for_descriptors(SIZE_MAX))
        fd = gate_open(&event->attr, tid, channel->cpu, -1);
    if (fd < 0) {
        opening->refused = event;
        const char *what = event->role == ROLE_SIDEBAND ? session->plan.events.items[1].name : event->name;
        return explain_refusal(session->plan.request.machine, fd, what, &event->attr, tid, opening->error);
    }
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
    if (channel->fd < 0)
        channel->fd = fd;
    return fd;
}

static int open_on_thread(struct opening *opening, pid_t tid)
{
    VEC_EACH (channel, &opening->session->channels)
        VEC_EACH (event, &opening->session->plan.events)
            if (channel->cpu < 0 || !event->cpus.count || has_id(&event->cpus, channel->cpu))
                TRY(open_event(opening, event, tid, channel));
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

/* Returns how many threads were not in `seen`. */
static int attach_new_threads(struct opening *opening, struct table *seen)
{
    const struct source_request *request = &opening->session->plan.request;
    name_list threads = {0};
    int status = machine_list(NULL, &threads, "/proc/%d/task", request->pid), found = 0;
    if (status == -ENOENT)
        status = 0;
    else if (status < 0 && status != -EMFILE)
        status = fail_errno(opening->error, -status, "cannot list the threads of process %d", request->pid);
    make_room_for_descriptors(descriptors_for(opening->session, threads.count) + SPARE_DESCRIPTORS);
    for (size_t i = 0; i < threads.count && status == 0; i++) {
        pid_t tid = (pid_t)strtol(threads.items[i], NULL, 10);
        bool added;
        if (!table_get(seen, &tid, &added)) {
            status = fail_memory(opening->error);
        } else if (added) {
            found++;
            status = open_on_thread(opening, tid);
            status = status == -ESRCH ? 0 : status;
        }
    }
    if (status == -EMFILE)
        status = name_descriptor_limit(opening->session, MAX(threads.count, seen->count), opening->error);
    name_list_free(&threads);
    return status < 0 ? status : found;
}

/* A thread born meanwhile inherits all, some or none of its parent's events, and nothing tells which. So it
 * gets its own, and the reader drops what comes twice. Threads that still appear after several rounds have
 * parents that were attached long before. */
static int attach_process(struct opening *opening)
{
    struct session *session = opening->session;
    struct table seen = {.row_size = sizeof(pid_t), .key_size = sizeof(pid_t)};
    int found = attach_new_threads(opening, &seen);
    for (int round = 1; found > 0 && round < ATTACH_ROUNDS; round++) {
        found = attach_new_threads(opening, &seen);
        session->may_double |= found > 0;
    }
    table_free(&seen);
    TRY(found);
    if (!session->events.count)
        return fail(opening->error, ESRCH, "there is no process %d", session->plan.request.pid);
    return 0;
}

static int open_events(struct opening *opening)
{
    struct session *session = opening->session;
    const struct source_request *request = &session->plan.request;
    if (request->scope == SCOPE_PROCESS)
        return attach_process(opening);
    make_room_for_descriptors(descriptors_for(session, 1) + SPARE_DESCRIPTORS);
    int status = open_on_thread(opening, request->scope == SCOPE_MACHINE ? -1 : request->pid);
    return status == -EMFILE ? name_descriptor_limit(session, 1, opening->error) : status;
}

static void close_events(struct session *session)
{
    VEC_EACH (channel, &session->channels) {
        ring_unmap(&channel->ring);
        channel->fd = -1;
    }
    TABLE_EACH (struct open_event, event, &session->events)
        gate_close(event->fd);
    table_free(&session->events);
}

/* The kernel maps an inherited event only if it is bound to a CPU. */
static bool add_channels(struct session *session)
{
    if (session->plan.request.scope == SCOPE_THREAD)
        return vec_push(&session->channels, (struct channel){.cpu = -1, .fd = -1});
    VEC_EACH (cpu, &session->plan.cpus)
        if (!vec_push(&session->channels, (struct channel){.cpu = *cpu, .fd = -1}))
            return false;
    return true;
}

int session_open(struct session *session, struct plan *plan, struct stallmap_error *error)
{
    *session = (struct session){
        .plan = *plan, .events = TABLE_OF(struct open_event, id), .claims = TABLE_OF(struct claim, key)};
    *plan = (struct plan){0};
    if (!add_channels(session))
        return fail_memory(error);
    for (;;) {
        struct opening opening = {.session = session, .error = error};
        int status = open_events(&opening);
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
    table_free(&session->claims);
    vec_free(&session->channels);
    plan_free(&session->plan);
}

int session_enable(struct session *session, bool enabled, struct stallmap_error *error)
{
    TABLE_EACH (struct open_event, event, &session->events) {
        const struct planned_event *planned = &session->plan.events.items[event->planned];
        if (planned->role == ROLE_SIDEBAND)
            continue;
        int status = gate_ioctl(event->fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
        if (status < 0)
            return fail_errno(error, -status, "cannot %s %s", enabled ? "start" : "stop", planned->name);
    }
    return 0;
}
