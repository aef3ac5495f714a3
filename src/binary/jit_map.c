#include "binary/jit_map.h"

#include "base/intern.h"
#include "base/range_map.h"
#include "machine/files.h"
#include "machine/rights.h"

#include <sys/stat.h>

enum { BUFFER_SIZE = 65536 }; /* longer lines are skipped */

struct jit_map {
    pid_t pid;
    long own_pid; /* in its pid namespace */
    struct user_rights rights;
    int fd;
    off_t consumed;
    bool within_long_line;
    struct range_map functions; /* a later one hides those that it overlaps */
    struct intern_pool pool;    /* holds them and their names */
};

/* The last number of a line of /proc/PID/status. */
static long status_number(const char *status, const char *label, long fallback)
{
    const char *line = status ? strstr(status, label) : NULL;
    if (!line)
        return fallback;
    const char *last = memrchr(line, '\t', 1 + strcspn(line + 1, "\n"));
    return last ? strtol(last, NULL, 10) : fallback;
}

struct jit_map *jit_map_open(pid_t pid)
{
    struct jit_map *map = calloc(1, sizeof *map);
    if (!map)
        return NULL;
    AUTO_FREE char *status = machine_read(NULL, "/proc/%d/status", pid);
    map->pid = pid;
    map->own_pid = status_number(status, "\nNSpid:", pid);
    map->rights = rights_of_process(pid, NULL);
    map->fd = -1;
    return map;
}

void jit_map_close(struct jit_map *map)
{
    if (!map)
        return;
    close_pointed_to(&map->fd);
    range_map_free(&map->functions);
    intern_pool_free(&map->pool);
    free(map);
}

/* Anybody can write to /tmp, so only a plain file of the process's own user, or of root, is believed. */
static int open_map(const struct jit_map *map, pid_t inside)
{
    char path[64];
    int root = inside ? snprintf(path, sizeof path, "/proc/%d/root", inside) : 0;
    snprintf(path + root, sizeof path - (size_t)root, "/tmp/perf-%ld.map", map->own_pid);
    struct stat named, opened;
    if (lstat(path, &named) < 0 || (named.st_uid != map->rights.user && named.st_uid != 0))
        return -1;
    int fd = open_regular_file(&map->rights, inside, path + root);
    if (fstat(fd, &opened) == 0 && opened.st_ino == named.st_ino && opened.st_dev == named.st_dev)
        return fd;
    close_pointed_to(&fd);
    return -1;
}

/* "START SIZE NAME", with the numbers in hexadecimal. */
static void add_line(struct jit_map *map, char *line)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (starts_with(line, byte_order_mark))
        line += strlen(byte_order_mark);
    line[strcspn(line, "\r")] = 0;
    char *size_text, *name;
    struct jit_function function = {.start = strtoull(line, &size_text, 16)};
    function.size = strtoull(size_text, &name, 16);
    size_t gap = strspn(name, " \t");
    if (size_text == line || !function.size || function.size > UINT64_MAX - function.start || !gap ||
        !name[gap])
        return;
    function.name = intern(&map->pool, name + gap);
    const void *kept = function.name ? intern_bytes(&map->pool, &function, sizeof function) : NULL;
    range_map_set(&map->functions, function.start, function.size, kept);
}

/* A last line without its newline may still be being written, and waits for the next call. */
static void read_new_lines(struct jit_map *map)
{
    struct stat status;
    if (fstat(map->fd, &status) < 0 || status.st_size == map->consumed)
        return;
    if (status.st_size < map->consumed) { /* it was begun anew */
        map->consumed = 0;
        range_map_free(&map->functions);
    }
    AUTO_FREE char *buffer = malloc(BUFFER_SIZE);
    for (ssize_t size = BUFFER_SIZE; buffer && size == BUFFER_SIZE && map->consumed < status.st_size;) {
        size = MAX(pread(map->fd, buffer, BUFFER_SIZE, map->consumed), 0);
        char *line = buffer;
        for (char *end; (end = memchr(line, '\n', (size_t)(buffer + size - line))); line = end + 1) {
            *end = 0;
            if (!map->within_long_line)
                add_line(map, line);
            map->within_long_line = false;
        }
        if (line == buffer && size == BUFFER_SIZE) {
            map->within_long_line = true;
            line += size;
        }
        map->consumed += line - buffer;
    }
}

bool jit_map_find(struct jit_map *map, uint64_t address, struct jit_function *function)
{
    /* The way through /proc closes when the process ends. */
    if (map->fd < 0 && (map->fd = open_map(map, map->pid)) < 0 &&
        (map->own_pid != map->pid || (map->fd = open_map(map, 0)) < 0))
        return false;
    read_new_lines(map);
    const struct jit_function *found = range_map_value(&map->functions, address);
    if (found)
        *function = *found;
    return found;
}
