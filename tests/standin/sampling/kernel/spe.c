/* SPE's packets and its AUX buffer, as an unprivileged user sees them: with no context packets. */
#include "kernel.h"

enum { RECORD_SIZE = 64, CLOCK_SHIFT = 22, SWITCH_MICROSECONDS = 300, ATOMIC = 0x06 };

static uint64_t ticks(void)
{
#if defined(__aarch64__)
    uint64_t now;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(now));
    return now;
#else
    return __builtin_ia32_rdtsc();
#endif
}

static void read_both_clocks(uint64_t *time, uint64_t *tick)
{
    do {
        *time = monotonic_now();
        *tick = ticks();
    } while (monotonic_now() - *time > 1000);
}

void spe_publish_clock(struct perf_event_mmap_page *control)
{
    static uint32_t multiplier;
    if (!multiplier) {
        uint64_t times[2], counts[2];
        read_both_clocks(&times[0], &counts[0]);
        usleep(30000);
        read_both_clocks(&times[1], &counts[1]);
        multiplier = (uint32_t)(((times[1] - times[0]) << CLOCK_SHIFT) / (counts[1] - counts[0]));
    }
    control->cap_user_time = control->cap_user_time_zero = 1;
    control->time_shift = CLOCK_SHIFT;
    control->time_mult = multiplier;
    control->time_zero = 12345 * SECOND; /* the scheduler's clock is not the event's */
}

static struct act running(const struct event *event, uint64_t time)
{
    return (struct act){
        .pid = event->running_pid, .tid = event->running_tid, .cpu = MAX(event->cpu, 0), .time = time};
}

void spe_close_chunk(struct event *event, uint64_t flags, uint64_t time)
{
    if (!event->aux || (event->aux_written == event->control->aux_head && !flags))
        return;
    struct act writer = running(event, time);
    struct record record = record_start(PERF_RECORD_AUX, 0);
    uint64_t words[] = {event->control->aux_head, event->aux_written - event->control->aux_head, flags};
    put_bytes(&record, words, sizeof words);
    __atomic_store_n(&event->control->aux_head, event->aux_written, __ATOMIC_RELEASE);
    write_happening(event, &record, &writer);
    wake_reader(event);
}

void spe_end_thread(struct event *event, uint32_t tid, uint64_t time)
{
    if (event->running_tid != tid)
        return;
    spe_close_chunk(event, 0, time);
    event->running_pid = event->running_tid = 0;
}

static void write_switch(struct event *event, unsigned misc, uint64_t time)
{
    struct act writer = running(event, time);
    struct record record = record_start(PERF_RECORD_SWITCH, misc);
    if (event->attr.context_switch)
        write_happening(event, &record, &writer);
}

/* The first time that an event runs, its thread may have been there already. */
static void write_arrival(struct event *event, uint64_t time)
{
    if (event->has_started) {
        write_switch(event, 0, time);
        return;
    }
    struct act writer = running(event, time);
    struct record record = record_start(PERF_RECORD_ITRACE_START, 0);
    put_number(&record, (uint64_t)writer.tid << 32 | writer.pid, 8);
    write_happening(event, &record, &writer);
    event->has_started = true;
}

/* A live run knows nothing of strangers, so its chunks are as late as they can be. */
void spe_switch(struct event *event, const struct act *next, bool watched)
{
    uint64_t time = next->time ? (event->ran_until + next->time) / 2 : 0;
    event->ran_until = next->time;
    if (event->running_tid == next->tid)
        return;
    if (event->running_tid) {
        usleep(time ? 0 : SWITCH_MICROSECONDS);
        write_switch(event, PERF_RECORD_MISC_SWITCH_OUT, time);
        if (!watched)
            spe_close_chunk(event, 0, time);
        usleep(time ? 0 : SWITCH_MICROSECONDS);
    }
    event->running_pid = watched ? next->pid : 0;
    event->running_tid = watched ? next->tid : 0;
    if (watched)
        write_arrival(event, next->time);
}

static void put_packet(struct record *record, uint8_t header, uint64_t payload)
{
    put_number(record, header, 1);
    put_number(record, payload, 1u << (header >> 4 & 3));
}

static struct record packets_of(const struct event *event, const struct act *act)
{
    static const uint8_t sources[] = {0x0, 0x8, 0xb, 0x9, 0xe, 0xd};
    uint64_t happened = BIT(1) | BIT(2) | BIT(4) | (act->served_by > BY_L1 ? BIT(3) : 0) |
                        (act->tlb_miss ? BIT(5) : 0) | (act->served_by >= BY_DRAM ? BIT(8) | BIT(9) : 0) |
                        (act->served_by == BY_REMOTE_DRAM ? BIT(10) : 0);
    struct record record = {.size = 0};
    put_packet(&record, 0xb0, (act->ip & (BIT(56) - 1)) | BIT(63) | (in_kernel_mode(act) ? BIT(62) : 0));
    put_packet(&record, 0x98, act->latency);
    put_packet(&record, 0x52, happened);
    put_packet(&record, act->kind == ACT_ARITHMETIC ? 0x48 : 0x49,
               act->modifies ? ATOMIC : act->kind == ACT_STORE);
    if (act->kind != ACT_ARITHMETIC)
        put_packet(&record, 0xb2, act->address);
    if (act->kind == ACT_LOAD)
        put_packet(&record, 0x43, sources[act->served_by]);
    bool dated = event->attr.config & BIT(0);
    record.size = RECORD_SIZE - (dated ? 9 : 1);
    if (dated)
        put_packet(&record, 0x71, act->ticks ? act->ticks : ticks());
    else
        put_number(&record, 0x01, 1);
    return record;
}

static bool passes_filters(const struct perf_event_attr *attr, const struct act *act)
{
    uint64_t wanted = attr->config & (BIT(32) | BIT(33) | BIT(34));
    uint64_t type = act->kind == ACT_LOAD ? BIT(33) : act->kind == ACT_STORE ? BIT(34) : 0;
    return act->kind != ACT_FETCH && (!wanted || wanted & type) && act->latency >= (attr->config2 & 0xfff);
}

void spe_sample(struct event *event, const struct act *act)
{
    if (!event->aux || !count_down(event, act, 1) || !passes_filters(&event->attr, act))
        return;
    struct perf_event_mmap_page *control = event->control;
    if (event->aux_written + RECORD_SIZE - __atomic_load_n(&control->aux_tail, __ATOMIC_ACQUIRE) >=
        control->aux_size) {
        spe_close_chunk(event, PERF_AUX_FLAG_TRUNCATED, act->time);
        event->enabled = false;
        return;
    }
    struct record record = packets_of(event, act);
    memcpy(event->aux + event->aux_written % control->aux_size, record.bytes, RECORD_SIZE);
    event->aux_written += RECORD_SIZE;
    uint64_t watermark = event->attr.aux_watermark ? event->attr.aux_watermark : control->aux_size / 2;
    if (event->aux_written - control->aux_head >= watermark)
        spe_close_chunk(event, 0, act->time);
}
