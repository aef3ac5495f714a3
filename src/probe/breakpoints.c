#include "probe/breakpoints.h"

#include "base/error.h"
#include "machine/gate.h"
#include "machine/ring.h"
#include "sample/perf_record.h"

#include <linux/hw_breakpoint.h>

enum { STACK_BYTES = 256, RING_BYTES = 16 << 10, HITS_PER_RING = 32 };

struct armed {
    struct breakpoint_request request;
    struct perf_event_attr attr;
    int fds[BREAKPOINTS_PER_THREAD];
    size_t fd_count, hits;
    struct ring ring;
};

static void release(struct armed *armed)
{
    if (!armed)
        return;
    ring_unmap(&armed->ring);
    for (size_t i = 0; i < armed->fd_count; i++)
        gate_close(armed->fds[i]);
    free(armed);
}

static int add_breakpoint(struct armed *armed, uint64_t address)
{
    armed->attr.bp_addr = address;
    int fd = gate_open(&armed->attr, (pid_t)armed->request.tid, -1, -1);
    if (fd < 0)
        return fd;
    armed->fds[armed->fd_count++] = fd;
    TRY(armed->ring.control
            ? gate_ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, (unsigned long)armed->fds[0])
            : ring_map(&armed->ring, fd, RING_BYTES * howmany(armed->request.hits_each, HITS_PER_RING)));
    /* Only ever on a fresh event: refreshing a used-up one can leave it trapping without counting. */
    return gate_ioctl(fd, PERF_EVENT_IOC_REFRESH, armed->request.hits_each);
}

int breakpoints_arm(struct breakpoints *pool, const struct breakpoint_request *request)
{
    static const uint32_t types[] = {HW_BREAKPOINT_X, HW_BREAKPOINT_W, HW_BREAKPOINT_RW};
    size_t slot = 0;
    while (slot < BREAKPOINT_POOL_SIZE && pool->armed[slot])
        slot++;
    if (slot == BREAKPOINT_POOL_SIZE)
        return -EAGAIN;
    struct armed *armed = calloc(1, sizeof *armed);
    if (!armed)
        return -ENOMEM;
    armed->request = *request;
    armed->attr = (struct perf_event_attr){
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = types[request->kind],
        .bp_len = request->kind == BREAK_ON_EXECUTE && ARCHITECTURE_HOST == ARCHITECTURE_ARM64 ? 4 : 8,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                       PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = perf_user_registers(ARCHITECTURE_HOST),
        .sample_stack_user = STACK_BYTES,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    int status = 0, count = 0;
    while ((size_t)count < request->count && (status = add_breakpoint(armed, request->addresses[count])) == 0)
        count++;
    if (!count) {
        release(armed);
        return status;
    }
    pool->armed[slot] = armed;
    return count;
}

bool breakpoints_in_thread(const struct breakpoints *pool, uint32_t tid)
{
    for (size_t i = 0; i < BREAKPOINT_POOL_SIZE; i++)
        if (pool->armed[i] && pool->armed[i]->request.tid == tid)
            return true;
    return false;
}

static int deliver_hits(struct armed *armed, const struct event_sink *sink, struct stallmap_error *error)
{
    for (const struct perf_event_header *header; (header = ring_next(&armed->ring));) {
        struct perf_record record;
        if (header->type != PERF_RECORD_SAMPLE ||
            perf_record_parse(&armed->attr, ARCHITECTURE_HOST, header, header->size, &record) <= 0)
            continue;
        armed->hits++;
        record.event.sample.taken.flags = armed->request.mark;
        if (record.event.sample.state)
            TRY(event_deliver(sink, &record.event, error));
    }
    return 0;
}

int breakpoints_drain(struct breakpoints *pool, uint64_t now, const struct event_sink *sink,
                      struct stallmap_error *error)
{
    for (size_t i = 0; i < BREAKPOINT_POOL_SIZE; i++) {
        struct armed *armed = pool->armed[i];
        if (!armed)
            continue;
        TRY(deliver_hits(armed, sink, error));
        if (now >= armed->request.expires || armed->hits >= armed->request.hits_each * armed->fd_count) {
            release(armed);
            pool->armed[i] = NULL;
        }
    }
    return 0;
}

void breakpoints_release(struct breakpoints *pool)
{
    for (size_t i = 0; i < BREAKPOINT_POOL_SIZE; i++)
        release(pool->armed[i]);
    *pool = (struct breakpoints){0};
}
