/* Decides where an access finds its line, from the sampled accesses before it. A line that is sampled twice
 * in a short while is hot, and an instruction that keeps moving a little in one direction is prefetched. */
#include "kernel.h"

enum { SLOTS = 512, HIT_CYCLES = 4, PEER_CYCLES = 120, DRAM_CYCLES = 240, STREAM_STEP = 1 << 20 };
#define STAYS_MODIFIED (5 * MILLISECOND)

static bool is_prefetched(const struct act *act)
{
    static struct stream {
        uint64_t address;
        int64_t step;
    } streams[SLOTS];
    struct stream *stream = &streams[act->ip % SLOTS], before = *stream;
    *stream = (struct stream){act->address, (int64_t)(act->address - before.address)};
    return llabs(stream->step) < STREAM_STEP && llabs(before.step) < STREAM_STEP &&
           stream->step * before.step > 0;
}

void standin_serve(struct act *act)
{
    static struct cached_line {
        uint64_t number, written;
        uint32_t writer;
    } lines[SLOTS];
    uint64_t number = act->address / 64;
    struct cached_line *line = &lines[number % SLOTS];
    bool prefetched = is_prefetched(act), present = line->number == number;
    if (!present)
        *line = (struct cached_line){.number = number};
    if (!present && !prefetched) {
        act->served_by = BY_DRAM;
        act->latency = DRAM_CYCLES;
        act->tlb_miss = true;
    } else if (line->writer && line->writer != act->tid && act->time < line->written + STAYS_MODIFIED) {
        act->served_by = BY_MODIFIED_PEER;
        act->latency = PEER_CYCLES;
    } else {
        act->served_by = BY_L1;
        act->latency = HIT_CYCLES;
    }
    if (act->kind == ACT_STORE || act->modifies)
        *line = (struct cached_line){number, act->time, act->tid};
}
