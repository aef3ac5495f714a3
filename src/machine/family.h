/* A running process and its descendants, as /proc shows them. */
#ifndef MACHINE_FAMILY_H
#define MACHINE_FAMILY_H

#include "machine/files.h"

struct relative {
    pid_t pid, parent;
    uint64_t user_time, system_time; /* nanoseconds, with the children that it has waited for */
    bool ended;                      /* only a zombie is left */
    uint64_t page_faults;
};

typedef VEC(struct relative) relative_list;

/* False if there is no such process. */
bool relative_read(pid_t pid, struct relative *relative);
/* Appends `pid` and then its descendants, leaving out the caller's own branch; nothing if `pid` is gone.
 * Returns 0 or a negative errno value. */
int family_list(pid_t pid, relative_list *family);

#endif
