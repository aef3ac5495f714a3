#include "resolve/unwind.h"

struct stack_frame unwind_start(const struct process *process, uint64_t ip, const struct thread_state *state)
{
    struct stack_frame frame = {.code = code_at(process, ip)};
    frame.linked = link_code(process, frame.code);
    if (state)
        frame.state = *state;
    return frame;
}

bool unwind_step(const struct process *process, struct stack_frame *frame)
{
    uint64_t return_address;
    if (!frame->linked.binary ||
        !binary_unwind(frame->linked.binary, frame->linked.address, &frame->state, &return_address))
        return false;
    if ((frame->outermost = !return_address))
        return false;
    frame->code = code_at(process, return_address - 1);
    if (!frame->code.mapping || !frame->code.mapping->executable)
        return false;
    frame->linked = link_code(process, frame->code);
    return true;
}

void unwind_all(const struct process *process, uint64_t ip, const struct thread_state *state,
                struct backtrace *backtrace)
{
    backtrace->calls[0] = code_at(process, ip);
    backtrace->count = 1;
    backtrace->cut = true;
    if (!state)
        return;
    struct stack_frame frame = unwind_start(process, ip, state);
    while (backtrace->count < BACKTRACE_MAX && unwind_step(process, &frame))
        backtrace->calls[backtrace->count++] = frame.code;
    backtrace->cut = !frame.outermost;
}
