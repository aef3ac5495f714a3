#include "preload/context.h"

#include "preload/kernel.h"
#include "preload/report.h"

#include <linux/futex.h>
#include <sched.h>
#include <stallmap/sample.h>
#include <ucontext.h>

#if defined(__x86_64__)

enum { RED_ZONE = 128, SYSCALL_LENGTH = 2 };

uintptr_t context_instruction(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
}

/* The syscall instruction leaves the address after it in rcx, and the flags in r11. */
static bool left_kernel_for(const greg_t *registers, greg_t address)
{
    return registers[REG_RCX] == address && registers[REG_R11] == registers[REG_EFL];
}

/* Returns the stack pointer, or 0. */
static uintptr_t capture_registers(const ucontext_t *context, struct sample_detail *sample)
{
    static const uint8_t order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
                                    REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    const greg_t *registers = context->uc_mcontext.gregs;
    /* A call that is to be restarted would pass for time at the instruction before it. */
    if (left_kernel_for(registers, registers[REG_RIP] + SYSCALL_LENGTH))
        return 0;
    for (size_t i = 0; i < COUNT_OF(order); i++)
        sample->registers[i] = (uint64_t)registers[order[i]];
    sample->known = 0xffff;
    sample->flags = (uint64_t)registers[REG_EFL];
    return (uintptr_t)registers[REG_RSP];
}

/* Whether the call is one that a handler without SA_RESTART makes fail. */
static bool is_interruptible(const greg_t *registers)
{
    static const uint16_t calls[] = {SYS_read,   SYS_readv,   SYS_write,   SYS_writev,   SYS_ioctl,
                                     SYS_openat, SYS_flock,   SYS_fcntl,   SYS_wait4,    SYS_waitid,
                                     SYS_accept, SYS_accept4, SYS_connect, SYS_recvfrom, SYS_recvmsg,
                                     SYS_sendto, SYS_sendmsg};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (registers[REG_RAX] == calls[i])
            return true;
    greg_t operation = registers[REG_RSI] & FUTEX_CMD_MASK;
    return registers[REG_RAX] == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
}

/* When a sample is due as one of the program's signals interrupts a call, the kernel takes ours first and
 * arranges a restart. A program that counts on an alarm to end a read would then hang. */
void context_keep_interruption(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    uint64_t pending = 0;
    if (!left_kernel_for(registers, registers[REG_RIP] + SYSCALL_LENGTH) || !is_interruptible(registers) ||
        SYSTEM_CALL(rt_sigpending, &pending, sizeof pending) != 0)
        return;
    pending &= ~context->uc_sigmask.__val[0] & ~SAMPLE_SIGNAL_BIT;
    struct sigaction action;
    if (pending && kernel_allows(SYS_rt_sigaction) &&
        sigaction(__builtin_ctzll(pending) + 1, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
        action.sa_handler != SIG_IGN && !(action.sa_flags & SA_RESTART)) {
        registers[REG_RIP] += SYSCALL_LENGTH;
        registers[REG_RAX] = -EINTR;
    }
}

#elif defined(__aarch64__)

enum { RED_ZONE = 0 };

uintptr_t context_instruction(const ucontext_t *context)
{
    return context->uc_mcontext.pc;
}

static uintptr_t capture_registers(const ucontext_t *context, struct sample_detail *sample)
{
    const mcontext_t *machine = &context->uc_mcontext;
    for (size_t i = 0; i < COUNT_OF(machine->regs); i++)
        sample->registers[i] = machine->regs[i];
    sample->registers[31] = machine->sp;
    sample->known = UINT32_MAX;
    sample->flags = machine->pstate;
    return machine->sp;
}

/* Here a call that is to be restarted looks the same as one that has not begun. */
void context_keep_interruption(ucontext_t *context)
{
    (void)context;
}

#else
#error "the tracker supports x86-64 and arm64"
#endif

static void capture_stack(uintptr_t sp, struct sample_detail *sample)
{
    uintptr_t start = (sp - RED_ZONE) / 8 * 8,
              end = sp + MIN(channel->stack_size, LARGEST_STACK_COPY - RED_ZONE - 8);
    if (start - self.stack.start < self.stack.size)
        end = MIN(end, self.stack.start + self.stack.size);
    else
        end = MIN(end, probe_readable(start - start % SMALLEST_PAGE, end));
    size_t words = (MAX(start, end) - start) / 8;
    sample->stack_position = atomic_fetch_add(&channel->stack_head, words * 8);
    uint64_t *copy = stack_copy_at(channel, sample->stack_position);
    /* Not memcpy, which a sanitizer would check against the program's variables. */
    for (size_t i = 0; i < words; i++)
        copy[i] = ((const volatile uint64_t *)start)[i];
    sample->stack_address = start;
    sample->stack_size = (uint32_t)words * 8;
}

void context_capture(const ucontext_t *context, struct sample_detail *sample)
{
    sample->cpu = kernel_allows(SYS_getcpu) ? (uint32_t)sched_getcpu() : STALLMAP_NO_CPU;
    sample->known = sample->stack_size = 0;
    uintptr_t sp = capture_registers(context, sample);
    if (sp)
        capture_stack(sp, sample);
}
