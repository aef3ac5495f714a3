#include "preload/kernel.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stddef.h>

#ifdef __aarch64__
#define OWN_AUDIT_ARCH AUDIT_ARCH_AARCH64
#else
#define OWN_AUDIT_ARCH AUDIT_ARCH_X86_64
#endif

/* The kernel's own limit for all of a thread's filters is 32,768 instructions. */
enum { MOST_FILTERS = 256, MOST_INSTRUCTIONS = 1 << 15 };

struct seccomp_rules {
    const struct sock_filter *_Atomic code; /* NULL unless it is in force */
    size_t length;
};

static struct seccomp_rules filters[MOST_FILTERS];
static struct sock_filter instructions[MOST_INSTRUCTIONS];
static _Atomic size_t filter_count, instruction_count;

long kernel_call_unchecked(long number, const long arguments[CALL_ARGUMENTS])
{
#ifdef __aarch64__
    register long x8 __asm__("x8") = number, result __asm__("x0") = arguments[0];
    register long x1 __asm__("x1") = arguments[1], x2 __asm__("x2") = arguments[2];
    register long x3 __asm__("x3") = arguments[3], x4 __asm__("x4") = arguments[4];
    register long x5 __asm__("x5") = arguments[5];
    __asm__ volatile("svc 0"
                     : "+r"(result)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
#else
    register long r10 __asm__("r10") = arguments[3], r8 __asm__("r8") = arguments[4];
    register long r9 __asm__("r9") = arguments[5];
    long result = number;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
#endif
    return result;
}

static bool jump_is_taken(uint16_t code, uint32_t value, uint32_t constant)
{
    return BPF_OP(code) == BPF_JEQ   ? value == constant
           : BPF_OP(code) == BPF_JGT ? value > constant
           : BPF_OP(code) == BPF_JGE ? value >= constant
                                     : value & constant;
}

/* Knows the instructions that filters are made of in practice, and takes any other for a refusal. */
static bool filter_allows(const struct sock_filter *code, size_t length, const struct seccomp_data *call)
{
    uint32_t value = 0;
    for (size_t at = 0; at < length; at++) {
        struct sock_filter step = code[at];
        switch (step.code) {
        case BPF_LD | BPF_W | BPF_ABS:
            if (step.k > sizeof *call - sizeof value ||
                step.k / 8 == offsetof(struct seccomp_data, instruction_pointer) / 8)
                return false;
            memcpy(&value, (const char *)call + step.k, sizeof value);
            break;
        case BPF_ALU | BPF_AND:
            value &= step.k;
            break;
        case BPF_JMP | BPF_JA:
            at += step.k;
            break;
        case BPF_JMP | BPF_JEQ:
        case BPF_JMP | BPF_JGT:
        case BPF_JMP | BPF_JGE:
        case BPF_JMP | BPF_JSET:
            at += jump_is_taken(step.code, value, step.k) ? step.jt : step.jf;
            break;
        default:
            return step.code == BPF_RET && (step.k == SECCOMP_RET_ALLOW || step.k == SECCOMP_RET_LOG);
        }
    }
    return false;
}

static bool is_allowed(long number, const long arguments[CALL_ARGUMENTS])
{
    struct seccomp_data call = {.nr = (int)number, .arch = OWN_AUDIT_ARCH};
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        call.args[i] = (uint64_t)arguments[i];
    size_t count = filter_count;
    for (size_t i = 0; i < MIN(count, MOST_FILTERS); i++) {
        const struct sock_filter *code = filters[i].code;
        if (code && !filter_allows(code, filters[i].length, &call))
            return false;
    }
    return count <= MOST_FILTERS;
}

long kernel_call(long number, const long arguments[CALL_ARGUMENTS])
{
    return is_allowed(number, arguments) ? kernel_call_unchecked(number, arguments) : -EPERM;
}

bool kernel_allows(long number)
{
    return is_allowed(number, ARGUMENTS(0));
}

struct seccomp_rules *kernel_add_filter(const struct sock_filter *code, size_t length)
{
    size_t index = filter_count++, start = atomic_fetch_add(&instruction_count, length);
    if (index >= MOST_FILTERS)
        return NULL;
    /* One that finds no room stays empty, and so allows nothing. */
    bool fits = start + length <= MOST_INSTRUCTIONS;
    filters[index].length = fits ? length : 0;
    filters[index].code =
        fits && length ? memcpy(instructions + start, code, length * sizeof *code) : instructions;
    return &filters[index];
}

void kernel_drop_filter(struct seccomp_rules *rules)
{
    if (rules)
        rules->code = NULL;
}

/* The kernel reads the new signal mask before it rejects the operation. */
uintptr_t probe_readable(uintptr_t end, uintptr_t wanted)
{
    if (wanted - end > 16 * SMALLEST_PAGE)
        return end;
    while (end && end < wanted && SYSTEM_CALL(rt_sigprocmask, -1, end, NULL, 8) == -EINVAL)
        end += SMALLEST_PAGE;
    return end;
}
