#include "machine/rights.h"

#include "base/strings.h"
#include "machine/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { NO_GROUP = 65534 };

struct user_rights rights_of_process(pid_t pid, const struct stat *program)
{
    if (!pid)
        return (struct user_rights){0};
    AUTO_FREE char *status = machine_read(NULL, "/proc/%d/status", pid);
    AUTO_CLOSE int executable = machine_open_file(NULL, "/proc/%d/exe", pid);
    struct user_rights rights = {.user = program ? program->st_uid : geteuid(), .group = NO_GROUP};
    uid_t user = (uid_t)number_after(status, "\nUid:", 10);
    struct stat file;
    if (status && (user != geteuid() || (fstat(executable, &file) == 0 && !(file.st_mode & S_ISUID)))) {
        rights.user = user;
        rights.group = (gid_t)number_after(status, "\nGid:", 10);
        /* The next line begins with a letter, which ends the list. */
        for (char *at = (char *)text_after(status, "\nGroups:"), *end; at && rights.group_count < GROUPS_KEPT;
             at = end) {
            rights.groups[rights.group_count] = (gid_t)strtoul(at, &end, 10);
            if (end == at)
                break;
            rights.group_count++;
        }
    }
    rights.foreign = rights.user != geteuid();
    return rights;
}

/* The C library's setgroups would change every thread. Without root the ids stay, and only capabilities go.
 */
int call_with_rights(const struct user_rights *rights, int (*action)(void *context), void *context)
{
    if (!rights || !rights->foreign)
        return action(context);
    struct __user_cap_header_struct thread = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct own[2], none[2];
    AUTO_FREE gid_t *groups = malloc(NGROUPS_MAX * sizeof *groups);
    int group_count = groups ? getgroups(NGROUPS_MAX, groups) : -1, dumpable = prctl(PR_GET_DUMPABLE);
    if (group_count < 0 || syscall(SYS_capget, &thread, own) != 0)
        return -EACCES;
    memcpy(none, own, sizeof none);
    none[0].effective = none[1].effective = 0;
    bool changed = syscall(SYS_setgroups, rights->group_count, rights->groups) == 0 || !group_count;
    gid_t group = (gid_t)setfsgid(rights->group);
    uid_t user = (uid_t)setfsuid(rights->user);
    changed &=
        (uid_t)setfsuid(rights->user) == rights->user && (gid_t)setfsgid(rights->group) == rights->group;
    int result =
        (changed || geteuid()) && syscall(SYS_capset, &thread, none) == 0 ? action(context) : -EACCES;
    syscall(SYS_capset, &thread, own);
    setfsuid(user);
    setfsgid(group);
    syscall(SYS_setgroups, group_count, groups);
    syscall(SYS_capset, &thread, own); /* the return to root has raised some */
    prctl(PR_SET_DUMPABLE, dumpable);  /* else the tracker could no longer find our /proc/PID/fd */
    return result;
}

struct relative_path {
    int folder;
    const char *path;
};

/* Opening a device can have effects, so the file is held by O_PATH until its kind is known. */
static int open_if_regular(void *context)
{
    const struct relative_path *wanted = context;
    AUTO_CLOSE int held = openat(wanted->folder, wanted->path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (held < 0 || fstat(held, &status) != 0)
        return -errno;
    int fd = S_ISREG(status.st_mode) ? machine_open_file(NULL, "/proc/thread-self/fd/%d", held) : -ENOEXEC;
    return fd < 0 ? fd : above_standard_streams(fd);
}

int open_regular_file(const struct user_rights *rights, pid_t pid, const char *path)
{
    if (!pid)
        return call_with_rights(rights, open_if_regular, &(struct relative_path){AT_FDCWD, path});
    /* With our own rights: a process that has changed its user is closed even to that user. */
    AUTO_CLOSE int root = machine_open_file(NULL, "/proc/%d/root/", pid);
    return root < 0 ? root
                    : call_with_rights(rights, open_if_regular,
                                       &(struct relative_path){root, path + strspn(path, "/")});
}
