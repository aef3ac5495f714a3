#include "resolve/locals.h"

#include "machine/files.h"
#include "resolve/unwind.h"

enum { CALLERS_MAX = 16, INNER_FRAMES_BYTES = 32 << 10, SEARCHES_PER_WAIT = 32 };

static bool find_in_frames(const struct process *process, uint64_t ip, const struct thread_state *state,
                           uint64_t address, struct variable *local)
{
    struct stack_frame frame = unwind_start(process, ip, state);
    for (int depth = 0; depth < CALLERS_MAX && frame.linked.binary; depth++) {
        unsigned stack = stack_register(binary_architecture(frame.linked.binary));
        if (!in_runtime(frame.code) &&
            binary_local(frame.linked.binary, frame.linked.address, &frame.state, address, local))
            return true;
        if (!unwind_step(process, &frame) || frame.state.registers[stack] > address)
            return false;
    }
    return false;
}

/* The kernel shows a blocked thread's call, arguments, stack pointer and instruction. While those stay the
 * same, so do its frames. */
static void look_at_wait(const struct thread *owner, struct wait *wait)
{
    AUTO_FREE char *call = machine_read(NULL, "/proc/%u/task/%u/syscall", owner->process->pid, owner->tid);
    uint64_t now = monotonic_now(), identity = call ? hash_bytes(call, strlen(call)) : 0;
    if (identity != wait->identity) {
        *wait = (struct wait){.tid = owner->tid, .identity = identity, .since = now};
        char *ip = call ? strrchr(call, ' ') : NULL;
        char *stack_pointer = ip ? memrchr(call, ' ', (size_t)(ip - call)) : NULL;
        if (stack_pointer) {
            wait->stack_pointer = strtoull(stack_pointer, NULL, 16);
            wait->ip = strtoull(ip, NULL, 16);
        }
    }
    wait->until = now;
}

static bool find_in_waiting_thread(struct locals *locals, const struct thread *owner, uint64_t time,
                                   uint64_t address, struct variable *local)
{
    struct wait *wait = &locals->waits[owner->tid % COUNT_OF(locals->waits)];
    if (wait->tid != owner->tid)
        *wait = (struct wait){.tid = owner->tid};
    if (time > wait->until)
        look_at_wait(owner, wait);
    if (!wait->ip || time < wait->since || address < wait->stack_pointer)
        return false;
    *local = wait->found;
    if (address - local->start < local->size)
        return true;
    if (wait->failures == SEARCHES_PER_WAIT)
        return false;

    uint8_t bytes[INNER_FRAMES_BYTES];
    size_t size = MIN(address - wait->stack_pointer, sizeof bytes);
    unsigned stack = stack_register(ARCHITECTURE_HOST);
    struct thread_state state = {.known = 1u << stack,
                                 .stack_address = wait->stack_pointer,
                                 .stack = bytes,
                                 .stack_size = (uint32_t)size};
    state.registers[stack] = wait->stack_pointer;
    bool copied = process_read(owner->process, wait->stack_pointer, bytes, size);
    look_at_wait(owner, wait);
    if (time < wait->since)
        return false;
    bool found = copied && find_in_frames(owner->process, wait->ip - 1, &state, address, local);
    if (found)
        wait->found = *local;
    wait->failures += !found;
    return found;
}

bool find_local(struct locals *locals, const struct accessor *accessor, const struct thread *owner,
                uint64_t address, struct variable *local)
{
    struct linked_address ip = accessor->ip;
    bool has_frame = accessor->state && ip.binary;
    if (owner == accessor->thread)
        return has_frame &&
               find_in_frames(owner->process, ip.address + ip.bias, accessor->state, address, local);
    /* An OpenMP region describes the variables that it shares. */
    if ((has_frame && binary_local(ip.binary, ip.address, accessor->state, address, local)) ||
        (owner->process->modules->live &&
         find_in_waiting_thread(locals, owner, accessor->time, address, local)))
        return true;
    if (!has_frame || !binary_pointee(ip.binary, ip.address, accessor->state, address, local))
        return false;
    local->name = journal_text(owner->process->modules->journal, "(*%s)", local->name ?: "?");
    return true;
}
