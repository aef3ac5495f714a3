/* Recognises where a thread waits: in a spin loop, or in a system call. */
#include "binary/decode/routine.h"

static bool is_pause(const struct routine *routine, uint32_t at)
{
    static const uint32_t yield = 0xd503203f, wait_for_event = 0xd503205f, barrier = 0xd5033fdf;
    uint32_t word = 0, length = routine_next(routine, at) - at;
    memcpy(&word, routine->code.bytes + at, MIN(length, sizeof word));
    if (routine->set == &x86_instructions)
        return length == 2 && word == 0x90f3;
    return word == yield || word == wait_for_event || word == barrier;
}

bool routine_spins_at(const struct routine *routine, uint64_t ip, uint32_t loop_bytes_max)
{
    uint32_t at;
    if (!routine || !routine_locate(routine, ip, &at))
        return false;
    VEC_EACH (edge, &routine->edges) {
        if (edge->to > at || edge->from < at || edge->from - edge->to > loop_bytes_max)
            continue;
        for (uint32_t within = edge->to; within < edge->from; within = routine_next(routine, within))
            if (is_pause(routine, within))
                return true;
    }
    return false;
}

bool routine_follows_system_call(const struct routine *routine, uint64_t ip)
{
    uint32_t at;
    return routine && routine_locate(routine, ip, &at) && routine->marks[at] & MARK_RETURNED_TO &&
           routine_outline(routine, routine_previous(routine, at)).flow == FLOW_KERNEL;
}
