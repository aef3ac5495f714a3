#include "probe/prober.h"

#include <errno.h>

size_t prober_arm(struct prober *prober, const struct breakpoint_request *request)
{
    static const char loss[] = "patterns, overwritten addresses and rarely sampled sharers may be missing";
    struct journal *journal = prober->processes->journal;
    if (prober->withheld)
        return 0;
    bool own_in_the_way = breakpoints_in_thread(&prober->pool, request->tid);
    int status = breakpoints_arm(&prober->pool, request);
    prober->armings += status > 0;
    if (status >= 0)
        return (size_t)status;
    prober->threads_gone += status == -ESRCH;
    if (status == -ESRCH || status == -EAGAIN || (status == -ENOSPC && own_in_the_way))
        return 0;
    prober->refused = true;
    if (status == -ENOSPC)
        journal_note(journal, "Could not watch threads whose debug registers are taken: %s.", loss);
    else if (status == -EMFILE)
        journal_note(journal, "Could not watch some threads within `ulimit -n`: %s.", loss);
    else if (status == -EPERM)
        journal_note(journal, "Could not watch some threads, most likely for `ulimit -l`: %s.", loss);
    else
        journal_note(journal, "Could not watch some threads (breakpoints: %s): %s.", strerror(-status), loss);
    return 0;
}

bool allowance_take(struct allowance *allowance, uint64_t now, unsigned per_second, unsigned reserve)
{
    uint64_t each = SECOND / per_second, spent_until = MAX(allowance->spent_until, now) + each;
    if (spent_until > now + reserve * each)
        return false;
    allowance->spent_until = spent_until;
    return true;
}
