#include "count/tasks.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>

int task_ids_parse(const char *text, id_list *ids)
{
    for (char *end;; text = end + 1) {
        long id = strtol(text, &end, 10);
        if (id <= 0 || id > INT_MAX || (*end && !strchr(", \n", *end)))
            return -EINVAL;
        if (!vec_push(ids, (int)id))
            return -ENOMEM;
        if (!*end)
            return 0;
    }
}

static int list_numbered(int folder, id_list *ids)
{
    AUTO_CLOSE int fd = folder;
    if (fd < 0)
        return fd;
    _Alignas(struct dirent64) char entries[16384];
    ssize_t length;
    while ((length = getdents64(fd, entries, sizeof entries)) > 0) {
        for (const char *at = entries; at < entries + length;) {
            const struct dirent64 *entry = (const void *)at;
            const char *name = at + offsetof(struct dirent64, d_name);
            if (isdigit((unsigned char)*name) && !vec_push(ids, (int)strtol(name, NULL, 10)))
                return -ENOMEM;
            at += entry->d_reclen;
        }
    }
    return length < 0 ? -errno : 0;
}

int list_processes(const struct stallmap_machine *machine, id_list *processes)
{
    return list_numbered(machine_open_file(machine, "/proc"), processes);
}

int list_threads(const struct stallmap_machine *machine, pid_t process, id_list *threads)
{
    return list_numbered(machine_open_file(machine, "/proc/%d/task", process), threads);
}

bool task_is_alive(const struct stallmap_machine *machine, pid_t id, bool whole_process)
{
    AUTO_FREE char *status = machine_read(machine, "/proc/%d/status", id);
    if (!status)
        return errno != ENOENT && errno != ESRCH;
    return !strstr(status, "\nState:\tZ") || (whole_process && !strstr(status, "\nThreads:\t1\n"));
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

void id_list_normalise(id_list *ids)
{
    size_t kept = 0;
    vec_sort(ids, compare_ids);
    VEC_EACH (id, ids)
        if (!kept || ids->items[kept - 1] != *id)
            ids->items[kept++] = *id;
    ids->count = kept;
}

size_t id_list_position(const id_list *ids, int id)
{
    const int *found = ids->count ? bsearch(&id, ids->items, ids->count, sizeof id, compare_ids) : NULL;
    return found ? (size_t)(found - ids->items) : SIZE_MAX;
}
