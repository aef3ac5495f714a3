#include "count/user_read.h"

#include <stdatomic.h>

#if defined(__x86_64__)

void user_read_request(struct perf_event_attr *attr, const char *pmu)
{
    (void)attr, (void)pmu;
}

static bool read_register(uint32_t number, uint64_t *value)
{
    uint32_t low, high;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(number));
    *value = (uint64_t)high << 32 | low;
    return true;
}

static uint64_t read_clock(void)
{
    return __builtin_ia32_rdtsc();
}

#elif defined(__aarch64__)

enum { ASK_FOR_USER_ACCESS = 1 << 1, CYCLE_COUNTER = 31 };

void user_read_request(struct perf_event_attr *attr, const char *pmu)
{
    if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE || attr->type == PERF_TYPE_RAW ||
        starts_with(pmu, "armv"))
        attr->config1 |= ASK_FOR_USER_ACCESS;
}

/* A register's name is part of the instruction. */
// clang-format off
#define CASE(n) case n: __asm__ volatile("mrs %0, pmevcntr" #n "_el0" : "=r"(*value)); return true;
#define TEN_CASES(tens) \
    CASE(tens##0) CASE(tens##1) CASE(tens##2) CASE(tens##3) \
    CASE(tens##4) CASE(tens##5) CASE(tens##6) CASE(tens##7) \
    CASE(tens##8) CASE(tens##9)
#define NUMBERED_CASES TEN_CASES() TEN_CASES(1) TEN_CASES(2) CASE(30)
// clang-format on

static bool read_register(uint32_t number, uint64_t *value)
{
    switch (number) {
        NUMBERED_CASES
    case CYCLE_COUNTER:
        __asm__ volatile("mrs %0, pmccntr_el0" : "=r"(*value));
        return true;
    default:
        return false;
    }
}

static uint64_t read_clock(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

#else
#error "stallmap supports x86-64 and arm64"
#endif

static uint64_t time_since_update(const volatile struct perf_event_mmap_page *page)
{
    uint64_t ticks = read_clock();
    if (page->cap_user_time_short)
        ticks = page->time_cycles + ((ticks - page->time_cycles) & page->time_mask);
    return page->time_offset +
           (uint64_t)((unsigned __int128)ticks * page->time_mult >> (page->time_shift & 63));
}

bool user_read(const volatile struct perf_event_mmap_page *page, struct counter_reading *reading)
{
    /* The kernel updates the page on this CPU, so only the compiler could reorder these accesses. */
    for (;;) {
        uint32_t sequence = page->lock;
        atomic_signal_fence(memory_order_seq_cst);
        uint32_t index = page->index;
        uint64_t raw, running = page->time_running, missed = page->time_enabled - running;
        /* Stale times do no harm until they are needed for scaling. */
        if (!page->cap_user_rdpmc || !index || (missed && !page->cap_user_time) ||
            !read_register(index - 1, &raw))
            return false;
        unsigned unused_bits = (64u - page->pmc_width) & 63;
        reading->value = (uint64_t)page->offset + (uint64_t)((int64_t)(raw << unused_bits) >> unused_bits);
        reading->running = running + (page->cap_user_time ? time_since_update(page) : 0);
        reading->missed = missed;
        atomic_signal_fence(memory_order_seq_cst);
        if (page->lock == sequence)
            return true;
    }
}
