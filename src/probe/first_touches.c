#include "probe/first_touches.h"

#include "base/error.h"
#include "machine/gate.h"
#include "machine/ring.h"
#include "sample/perf_record.h"

enum { FAULTS_PER_SAMPLE = 7, RING_BYTES = 64 << 10 };

struct fault_ring {
    int fd;
    struct ring ring;
};

struct first_touches {
    struct perf_event_attr attr;
    uint32_t mark;
    VEC(struct fault_ring) rings;
};

static int open_ring(struct first_touches *touches, pid_t pid, int cpu)
{
    if (!vec_reserve(&touches->rings, touches->rings.count + 1))
        return -ENOMEM;
    int fd = gate_open(&touches->attr, pid, cpu, -1);
    if (fd < 0)
        return fd;
    struct fault_ring *ring = &touches->rings.items[touches->rings.count++];
    *ring = (struct fault_ring){.fd = fd};
    return ring_map(&ring->ring, fd, RING_BYTES);
}

int first_touches_open(pid_t pid, const struct topology *topology, uint32_t mark,
                       struct first_touches **touches)
{
    struct first_touches *opened = calloc(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;
    opened->mark = mark;
    opened->attr = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_PAGE_FAULTS,
        .sample_period = FAULTS_PER_SAMPLE,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                       PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                       PERF_SAMPLE_DATA_PAGE_SIZE,
        .sample_regs_user = perf_user_registers(ARCHITECTURE_HOST),
        .sample_stack_user = 64, /* enough to find who called memset */
        .disabled = 1,
        .enable_on_exec = 1,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    VEC_EACH (cpu, &topology->cpus) {
        int status = open_ring(opened, pid, cpu->id);
        if (status < 0) {
            first_touches_close(opened);
            return status;
        }
    }
    *touches = opened;
    return 0;
}

void first_touches_close(struct first_touches *touches)
{
    if (!touches)
        return;
    VEC_EACH (ring, &touches->rings) {
        ring_unmap(&ring->ring);
        gate_close(ring->fd);
    }
    vec_free(&touches->rings);
    free(touches);
}

/* The page size ends the record. A page that already has one is being copied or probed by NUMA balancing. */
static bool page_was_absent(const struct perf_event_header *header)
{
    uint64_t page_size;
    memcpy(&page_size, (const char *)header + header->size - sizeof page_size, sizeof page_size);
    return !page_size;
}

int first_touches_drain(struct first_touches *touches, const struct event_sink *sink,
                        struct stallmap_error *error)
{
    VEC_EACH (ring, &touches->rings) {
        for (const struct perf_event_header *header; (header = ring_next(&ring->ring));) {
            struct perf_record record;
            if (header->type != PERF_RECORD_SAMPLE || !page_was_absent(header) ||
                perf_record_parse(&touches->attr, ARCHITECTURE_HOST, header, header->size, &record) <= 0)
                continue;
            record.event.sample.taken.flags = STALLMAP_SAMPLE_ADDRESS | touches->mark;
            TRY(event_deliver(sink, &record.event, error));
        }
    }
    return 0;
}
