#include "resolve/unwind.h"

#include <linux/perf_event.h>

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

/* A function that ends in a jump to memcpy leaves no frame, though the time is its own. An OpenMP region is
 * called through a pointer, which the caller still has. */
static void add_tail_calls(const struct process *process, const struct stack_frame *caller,
                           struct backtrace *backtrace)
{
    enum { JUMPS_MAX = 4 };
    struct linked_address linked = caller->linked;
    uint64_t jumps[JUMPS_MAX], target;
    size_t count = 0;
    if (!linked.binary || backtrace->count + JUMPS_MAX >= BACKTRACE_MAX)
        return;
    if (binary_called_pointer(linked.binary, linked.address + 1, &caller->state, &target)) {
        struct code_address entry = code_at(process, target);
        linked = entry.mapping && !entry.mapping->module->runtime ? link_code(process, entry)
                                                                  : (struct linked_address){0};
        count =
            linked.binary ? binary_tail_calls_from(linked.binary, linked.address, 0, jumps, JUMPS_MAX) : 0;
    } else if (!in_runtime(caller->code)) {
        count = binary_tail_calls(linked.binary, linked.address + 1, 0, jumps, JUMPS_MAX);
    }
    for (size_t i = 0; i < count; i++)
        backtrace->calls[backtrace->count++] = code_at(process, jumps[i] + linked.bias);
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
    while (backtrace->count < BACKTRACE_MAX && unwind_step(process, &frame)) {
        const struct mapping *callee = backtrace->calls[backtrace->count - 1].mapping;
        if (callee && callee->module->runtime && callee->module != frame.code.mapping->module)
            add_tail_calls(process, &frame, backtrace);
        backtrace->calls[backtrace->count++] = frame.code;
    }
    backtrace->cut = !frame.outermost;
}

void unwind_imported(const struct process *process, const struct event *event, struct backtrace *backtrace)
{
    enum { USUAL_CHAIN_MAX = 127 }; /* kernel.perf_event_max_stack */
    const struct thread_state *state = event->sample.state;
    bool copied = state && state->stack_size, interrupted = false;
    uint64_t ip = event->sample.taken.ip, address;
    size_t length = event->sample.callchain_size / sizeof address, seen = 0;
    backtrace->calls[0] = code_at(process, ip);
    backtrace->count = 1;
    for (size_t i = 0; i < length && backtrace->count < BACKTRACE_MAX; i++) {
        memcpy(&address, (const char *)event->sample.callchain + i * sizeof address, sizeof address);
        if (address == (uint64_t)PERF_CONTEXT_USER && copied)
            break;
        if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            interrupted = true; /* the next address is no return address */
            continue;
        }
        struct code_address call = code_at(process, address - !interrupted);
        interrupted = false;
        if (!seen++)
            continue;
        /* Without frame pointers, the kernel follows whatever the register holds. */
        if (!call.mapping && !(address >> 63 && backtrace->calls[backtrace->count - 1].address >> 63)) {
            backtrace->cut = true;
            return;
        }
        backtrace->calls[backtrace->count++] = call;
    }
    backtrace->cut = seen >= USUAL_CHAIN_MAX;
    if (!copied)
        return;
    struct backtrace user;
    unwind_all(process, event->sample.user_ip, state, &user);
    size_t first = !(event->sample.taken.flags & STALLMAP_SAMPLE_KERNEL),
           taken = MIN(user.count - first, BACKTRACE_MAX - backtrace->count);
    memcpy(backtrace->calls + backtrace->count, user.calls + first, taken * sizeof *user.calls);
    backtrace->count += taken;
    backtrace->cut = user.cut || taken < user.count - first;
}
