/* Keeps the sampling signal out of the calls that wait under a mask of their own, or for a set of signals.
 * Otherwise a sample could end such a wait, or take the turn of the signal that did. */
#undef _FORTIFY_SOURCE /* which would define ppoll inline */

#include "preload/report.h"
#include "preload/sampling.h"

#include <dlfcn.h>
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
    static int(*next_##name) parameters;                                                                     \
    EXPORT int name parameters;                                                                              \
    int name parameters                                                                                      \
    {                                                                                                        \
        if (UNLIKELY(!next_##name))                                                                          \
            meet_thread();                                                                                   \
        return next_##name arguments;                                                                        \
    }
// NOLINTEND(bugprone-macro-parentheses)

EACH_CALL(DEFINE)

void find_waiting_calls(void)
{
#define FIND(name, parameters, arguments) next_##name = (__typeof__(next_##name))dlsym(RTLD_NEXT, #name);
    EACH_CALL(FIND)
}
