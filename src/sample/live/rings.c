/* Gives a session rings of one size, as large as the locked-memory limit allows. */
#include "base/error.h"
#include "base/text.h"
#include "machine/gate.h"
#include "sample/live/drain.h"

#include <sys/resource.h>

static uint64_t own_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return limit.rlim_cur;
}

static uint64_t allowance_per_cpu(const struct session *session)
{
    return 1024 * (uint64_t)machine_read_number(session->plan.request.machine, 516,
                                                "/proc/sys/kernel/perf_event_mlock_kb");
}

/* AUX buffers shrink in step with their rings, down to the two pages that the driver needs. */
static size_t aux_size_for(const struct session *session, size_t ring_size)
{
    return session->plan.aux_size ? 2 * ring_size : 0;
}

/* Leaves an eighth of what an ordinary user may lock to breakpoints and to the user's other programs. */
static size_t size_within_lock_limit(const struct session *session, size_t size, size_t least)
{
    if (geteuid() == 0 || own_limit() == RLIM_INFINITY)
        return size;
    uint64_t allowed = allowance_per_cpu(session) * session->plan.cpus.count + own_limit();
    while (size > least &&
           session->plan.tuning.locked + (size + aux_size_for(session, size)) * session->channels.count >
               allowed - allowed / 8)
        size /= 2;
    return size;
}

void session_unmap_rings(struct session *session)
{
    VEC_EACH (channel, &session->channels) {
        if (channel->aux)
            gate_unmap(channel->aux->bytes, channel->aux->size);
        free(channel->aux);
        channel->aux = NULL;
        ring_unmap(&channel->ring);
    }
}

static int map_aux(struct channel *channel, size_t size)
{
    struct perf_event_mmap_page *control = channel->ring.control;
    control->aux_offset = (size_t)getpagesize() + channel->ring.data_size;
    control->aux_size = size;
    void *bytes;
    TRY(gate_map(channel->fd, size, (off_t)control->aux_offset, &bytes));
    channel->aux = calloc(1, sizeof *channel->aux);
    if (!channel->aux) {
        gate_unmap(bytes, size);
        return -ENOMEM;
    }
    channel->aux->bytes = bytes;
    channel->aux->size = size;
    return 0;
}

static int map_all(struct session *session, size_t size)
{
    VEC_EACH (channel, &session->channels) {
        if (channel->fd >= 0)
            TRY(ring_map_exactly(&channel->ring, channel->fd, size));
        if (channel->needs_aux)
            TRY(map_aux(channel, aux_size_for(session, size)));
    }
    return 0;
}

static size_t least_size(const struct plan *plan)
{
    size_t stack = 0;
    VEC_EACH (event, &plan->events)
        stack = MAX(stack, event->attr.sample_stack_user);
    return ring_size_for(4 * stack);
}

static int share_rings(struct session *session, struct stallmap_error *error)
{
    TABLE_EACH (struct open_event, event, &session->events) {
        int owner = session->channels.items[event->channel].fd;
        int status =
            event->fd == owner ? 0 : gate_ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, (unsigned)owner);
        if (status < 0)
            return fail_errno(error, -status, "cannot share a sample buffer between events");
    }
    return 0;
}

int session_map_rings(struct session *session, struct stallmap_error *error)
{
    size_t least = least_size(&session->plan);
    size_t size = size_within_lock_limit(session, MAX(session->plan.ring_size, least), least);
    int status;
    for (bool squeezed = false;; size /= 2) {
        status = map_all(session, size);
        /* The first size that fits after a refusal may have taken all that there was. */
        bool again = status == 0 ? squeezed : status == -EPERM || status == -ENOMEM;
        if (!again || size == least)
            break;
        squeezed = status < 0;
        session_unmap_rings(session);
    }
    if (status == -EPERM)
        return fail(error, EPERM,
                    "no locked memory is left for sample buffers: raise `ulimit -l` (now %s) or "
                    "kernel.perf_event_mlock_kb (now %s a CPU, shared by all your processes)",
                    size_text(own_limit()).text, size_text(allowance_per_cpu(session)).text);
    if (status < 0)
        return fail_errno(error, -status, "cannot map a sample buffer of %s", size_text(size).text);
    return share_rings(session, error);
}
