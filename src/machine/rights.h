/* Opens paths that a profiled program chose with the rights of its user, so that a recorder with more rights
 * reads nothing for it that it could not read itself. */
#ifndef MACHINE_RIGHTS_H
#define MACHINE_RIGHTS_H

#include "base/util.h"

#include <sys/stat.h>

enum { GROUPS_KEPT = 64 }; /* a user with more loses what only the others may read */

/* A zeroed one stands for our own rights. */
struct user_rights {
    bool foreign;
    uid_t user;
    gid_t group, groups[GROUPS_KEPT];
    size_t group_count;
};

/* Of the process's real user. If the process has ended, or has gone on to a setuid program: of the owner of
 * `program`, a file that it ran, which may be NULL. */
struct user_rights rights_of_process(pid_t pid, const struct stat *program);

/* Calls `action` on this thread with those rights to files and no capabilities. Returns what that does, or
 * -EACCES if the rights cannot be taken on. `rights` may be NULL for our own. */
int call_with_rights(const struct user_rights *rights, int (*action)(void *context), void *context);

/* A read-only descriptor or a negative errno value: -ENOEXEC for a device, FIFO or folder, which is not
 * opened. With a `pid`, the path is one in that process's file system. */
int open_regular_file(const struct user_rights *rights, pid_t pid, const char *path);

#endif
