/* Hides the signal method from the program. Above all, keeps its signal out of the calls that wait under a
 * mask of their own, or for a set of signals: a sample could end such a wait, or take the turn of the signal
 * that did. */
#undef _FORTIFY_SOURCE /* which would define ppoll inline */

#include "preload/kernel.h"
#include "preload/next.h"
#include "preload/report.h"
#include "preload/sampling.h"
#include "preload/start.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>

static const sigset_t *adjusted(const sigset_t *set, sigset_t *copy, bool with_ours)
{
    if (!set || !channel || !channel->sample_period)
        return set;
    copy->__val[0] = with_ours ? set->__val[0] | SAMPLE_SIGNAL_BIT : set->__val[0] & ~SAMPLE_SIGNAL_BIT;
    return copy;
}

#define MASK adjusted(set, &(sigset_t){0}, true)
#define WANTED adjusted(set, &(sigset_t){0}, false)

// clang-format off
#define EACH_CALL(X) \
    X(sigsuspend, (const sigset_t *set), (MASK)) \
    X(ppoll, (struct pollfd *fds, nfds_t count, const struct timespec *limit, const sigset_t *set), \
      (fds, count, limit, MASK)) \
    X(__ppoll_chk, (struct pollfd *fds, nfds_t count, const struct timespec *limit, const sigset_t *set, \
                    size_t size), (fds, count, limit, MASK, size)) \
    X(pselect, (int count, fd_set *in, fd_set *out, fd_set *other, const struct timespec *limit, \
                const sigset_t *set), (count, in, out, other, limit, MASK)) \
    X(epoll_pwait, (int fd, struct epoll_event *events, int count, int limit, const sigset_t *set), \
      (fd, events, count, limit, MASK)) \
    SINCE_2_35(X(epoll_pwait2, (int fd, struct epoll_event *events, int count, const struct timespec *limit, \
                                const sigset_t *set), (fd, events, count, limit, MASK))) \
    X(sigwait, (const sigset_t *set, int *number), (WANTED, number)) \
    X(sigwaitinfo, (const sigset_t *set, siginfo_t *signal), (WANTED, signal)) \
    X(sigtimedwait, (const sigset_t *set, siginfo_t *signal, const struct timespec *limit), \
      (WANTED, signal, limit)) \
    X(signalfd, (int fd, const sigset_t *set, int flags), (fd, WANTED, flags))
// clang-format on

#if __GLIBC_PREREQ(2, 35)
#define SINCE_2_35(...) __VA_ARGS__
#else
#define SINCE_2_35(...)
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own
#define DEFINE(name, parameters, arguments)                                                                  \
    EXPORT int name parameters;                                                                              \
    int name parameters                                                                                      \
    {                                                                                                        \
        if (UNLIKELY(!next.name))                                                                            \
            meet_thread();                                                                                   \
        return ((__typeof__(name) *)next.name)arguments;                                                     \
    }
// NOLINTEND(bugprone-macro-parentheses)

EACH_CALL(DEFINE)

/* The program sees only its own. */
EXPORT int sigaltstack(const stack_t *stack, stack_t *before)
{
    int result = next.sigaltstack
                     ? next.sigaltstack(stack, before)
                     : (int)as_libc_returns(kernel_call_unchecked(SYS_sigaltstack, ARGUMENTS(stack, before)));
    if (result != 0)
        return result;
    KEEP_ERRNO;
    if (before && self.signal_stack && before->ss_sp == self.signal_stack)
        *before = (stack_t){.ss_flags = SS_DISABLE};
    if (stack && self.timer)
        sampling_provide_stack();
    return 0;
}

/* Its first call installs glibc's handler over ours. */
EXPORT int pthread_cancel(pthread_t thread)
{
    meet_thread();
    int failure = next.pthread_cancel(thread);
    if (is_sampling())
        sampling_install_handler();
    return failure;
}
