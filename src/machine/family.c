#include "machine/family.h"

#include <errno.h>
#include <inttypes.h>

#define NUMBER " %" SCNu64

bool relative_read(pid_t pid, struct relative *relative)
{
    AUTO_FREE char *text = machine_read(NULL, "/proc/%d/stat", pid);
    const char *after_name = text ? strrchr(text, ')') : NULL;
    uint64_t parent, user, system, more_user, more_system, threads, faults[4];
    char state;
    /* Fields 3 and 4, 10 to 17, and 20 of proc(5). */
    if (!after_name ||
        sscanf(after_name,
               ") %c" NUMBER " %*s %*s %*s %*s %*s" NUMBER NUMBER NUMBER NUMBER NUMBER NUMBER NUMBER NUMBER
               " %*s %*s" NUMBER,
               &state, &parent, &faults[0], &faults[1], &faults[2], &faults[3], &user, &system, &more_user,
               &more_system, &threads) != 11)
        return false;
    uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    *relative = (struct relative){pid,
                                  (pid_t)parent,
                                  (user + more_user) * tick,
                                  (system + more_system) * tick,
                                  state == 'Z' && threads <= 1,
                                  faults[0] + faults[1] + faults[2] + faults[3]};
    return true;
}

/* /proc/PID/task/TID/children would be quicker, but many kernels are built without it. */
static int list_others(pid_t pid, relative_list *others)
{
    name_list names = {0};
    int status = machine_list(NULL, &names, "/proc");
    VEC_EACH (name, &names) {
        struct relative other = {.pid = (pid_t)strtol(*name, NULL, 10)};
        if (other.pid && other.pid != pid && other.pid != getpid() && relative_read(other.pid, &other) &&
            !vec_push(others, other))
            status = -ENOMEM;
    }
    name_list_free(&names);
    return status;
}

int family_list(pid_t pid, relative_list *family)
{
    struct relative first;
    if (!relative_read(pid, &first))
        return errno == EMFILE ? -EMFILE : 0;
    relative_list others = {0};
    size_t next = family->count;
    int status = vec_push(family, first) ? list_others(pid, &others) : -ENOMEM;
    for (; status == 0 && next < family->count; next++) {
        for (size_t i = others.count; status == 0 && i-- > 0;) {
            if (others.items[i].parent != family->items[next].pid)
                continue;
            status = vec_push(family, others.items[i]) ? 0 : -ENOMEM;
            others.items[i] = others.items[--others.count];
        }
    }
    vec_free(&others);
    return status;
}
