/* Notices when the program restricts itself, through prctl or through syscall as libseccomp does. The
 * restriction may be for one thread, but the tracker keeps to it in all. */
#include "preload/kernel.h"
#include "preload/next.h"
#include "preload/report.h"
#include "preload/sampling.h"
#include "preload/start.h"

#include <linux/seccomp.h>

/* What the tracker may need once it has started, other than for the signal method. */
static bool allows_usual_calls(void)
{
    static const long calls[] = {SYS_mmap,           SYS_getpid,   SYS_gettid, SYS_sched_getaffinity,
                                 SYS_rt_sigprocmask, SYS_nanosleep};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (!kernel_allows(calls[i]))
            return false;
    return true;
}

static void give_up(bool clock, bool signals)
{
    if ((clock || signals) && is_sampling()) {
        sampling_stop();
        report_limit(LIMIT_SIGNAL_SAMPLES);
    }
    if (clock && resting_mode == MODE_TRACKING) {
        report_limit(LIMIT_NEW_BLOCKS);
        report_without_clock();
    }
}

/* Whatever has to stop must do so before the filter is in force. Reading the clock can take a system call. */
static long install_filter(long number, const long *arguments, const struct sock_fprog *program)
{
    struct seccomp_rules *rules = kernel_add_filter(program->filter, program->len);
    bool clock = !kernel_allows(SYS_clock_gettime), signals = !kernel_allows(SYS_rt_sigreturn);
    if (clock || signals) {
        kernel_drop_filter(rules);
        give_up(clock, signals);
        rules = kernel_add_filter(program->filter, program->len);
    }
    long result = kernel_call_unchecked(number, arguments);
    if (result < 0)
        kernel_drop_filter(rules);
    else if (!clock && !allows_usual_calls())
        report_limit(LIMIT_SYSTEM_CALLS);
    return result;
}

static OUT_OF_LINE long restrict_process(long number, long a, long b, long c, long d, long e)
{
    const long *arguments = ARGUMENTS(a, b, c, d, e);
    meet_thread();
    bool by_prctl = number == SYS_prctl, seccomp = !by_prctl || (int)arguments[0] == PR_SET_SECCOMP;
    int mode = (int)arguments[by_prctl];
    const struct sock_fprog *program = (const void *)arguments[2];
    /* Libraries ask what the kernel can do with calls that must fail: no filter, or strict mode with flags.
     */
    bool strict = seccomp && (by_prctl ? mode == SECCOMP_MODE_STRICT
                                       : mode == SECCOMP_SET_MODE_STRICT && !(int)arguments[1] && !program);
    if (seccomp && mode == (by_prctl ? SECCOMP_MODE_FILTER : SECCOMP_SET_MODE_FILTER) && program &&
        program->filter && program->len && program->len <= BPF_MAXINSNS)
        return as_libc_returns(install_filter(number, arguments, program));
    /* Strict mode takes the processor's clock away too. */
    if (strict || (!seccomp && mode == PR_TSC_SIGSEGV))
        give_up(true, true);
    struct seccomp_rules *nothing_allowed = strict ? kernel_add_filter(NULL, 0) : NULL;
    long result = kernel_call_unchecked(number, arguments);
    if (result < 0)
        kernel_drop_filter(nothing_allowed);
    return as_libc_returns(result);
}

INLINE bool may_restrict(long number, long first)
{
    return number == SYS_seccomp ||
           (number == SYS_prctl && ((int)first == PR_SET_SECCOMP || (int)first == PR_SET_TSC));
}

/* x86-64 passes the last argument on the stack. Naming it would have the compiler write it back there, where
 * a caller with fewer arguments keeps something else. */
#ifdef __x86_64__
#define LAST(...)
#else
#define LAST(...) , __VA_ARGS__
#endif

/* These two are declared with a variable number of arguments, which travel as fixed ones do. The first ends
 * in a jump, which leaves the stack as it was. */
EXPORT long fixed_syscall(long number, long a, long b, long c, long d,
                          long e LAST(long f)) __asm__("syscall");
long fixed_syscall(long number, long a, long b, long c, long d, long e LAST(long f))
{
    if (UNLIKELY(!next.syscall))
        meet_thread();
    if (UNLIKELY(may_restrict(number, a)))
        return restrict_process(number, a, b, c, d, e);
    return next.syscall(number, a, b, c, d, e LAST(f));
}

EXPORT int fixed_prctl(int option, long a, long b, long c, long d) __asm__("prctl");
int fixed_prctl(int option, long a, long b, long c, long d)
{
    if (UNLIKELY(!next.prctl))
        meet_thread();
    if (may_restrict(SYS_prctl, option))
        return (int)restrict_process(SYS_prctl, option, a, b, c, d);
    return next.prctl(option, a, b, c, d);
}
