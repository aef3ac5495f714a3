#include "machine/files.h"

#include "base/error.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>

enum { LARGEST_FILE = 1 << 28 };

struct stallmap_machine {
    int root; /* -1 for the live machine */
};

int stallmap_machine_open(const char *sysroot, struct stallmap_machine **machine,
                          struct stallmap_error *error)
{
    AUTO_CLOSE int root =
        sysroot ? above_standard_streams(open(sysroot, O_PATH | O_DIRECTORY | O_CLOEXEC)) : -1;
    if (sysroot && root < 0)
        return fail_errno(error, -root, "cannot open the sysroot %s", sysroot);
    if (sysroot && faccessat(root, "sys", F_OK, 0) != 0 && faccessat(root, "proc", F_OK, 0) != 0)
        return fail(error, ENOENT, "%s is not a sysroot: it holds neither sys/ nor proc/", sysroot);
    *machine = malloc(sizeof **machine);
    if (!*machine)
        return fail_memory(error);
    (*machine)->root = root;
    root = -1; // NOLINT(clang-analyzer-deadcode.DeadStores): the cleanup reads it
    return 0;
}

void stallmap_machine_close(struct stallmap_machine *machine)
{
    if (machine)
        close_pointed_to(&machine->root);
    free(machine);
}

bool machine_is_live(const struct stallmap_machine *machine)
{
    return !machine || machine->root < 0;
}

int above_standard_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd < 0 ? -errno : fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), cause = errno;
    close(fd);
    return moved < 0 ? -cause : moved;
}

static int open_path(const struct stallmap_machine *machine, int flags, const char *format, va_list arguments)
{
    char path[PATH_MAX];
    if (vsnprintf(path, sizeof path, format, arguments) >= (int)sizeof path)
        return -ENAMETOOLONG;
    flags |= O_CLOEXEC | O_NONBLOCK;
    int fd = machine_is_live(machine) ? open(path, flags) : openat(machine->root, path + 1, flags);
    return fd < 0 ? -errno : fd;
}

#define OPEN_FORMATTED(machine, flags, path) WITH_ARGUMENTS(path, open_path(machine, flags, path, arguments))

/* Takes the descriptor, or a negative errno value. NULL with errno set on failure. */
static char *read_and_close(int opened, size_t *size)
{
    AUTO_CLOSE int fd = opened;
    VEC(char) text = {0};
    int cause = fd < 0 ? -fd : 0;
    for (ssize_t length = 1; !cause && length > 0;) {
        if (text.count > LARGEST_FILE)
            cause = EFBIG;
        else if (!vec_reserve(&text, text.count + 4096))
            cause = ENOMEM;
        else if ((length = read(fd, text.items + text.count, text.capacity - text.count - 1)) < 0)
            cause = errno;
        else
            text.count += (size_t)length;
    }
    if (cause || !text.items) {
        free(text.items);
        errno = cause;
        return NULL;
    }
    text.items[ *size = text.count] = '\0';
    return text.items;
}

static char *read_trimmed(int opened)
{
    size_t size;
    char *text = read_and_close(opened, &size);
    /* Linux 5.15 ends its lists of CPUs with a null byte after the newline. */
    while (text && size && (!text[size - 1] || isspace((unsigned char)text[size - 1])))
        text[--size] = '\0';
    return text;
}

int read_text_file(const char *path, char **text, struct stallmap_error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t size, mark = strlen(byte_order_mark);
    if (!(*text = read_and_close(fd < 0 ? -errno : fd, &size)))
        return fail_errno(error, errno, "cannot read %s", path);
    if (strlen(*text) != size)
        return fail(error, EINVAL, "%s is not UTF-8 text", path);
    if (starts_with(*text, byte_order_mark))
        memmove(*text, *text + mark, size - mark + 1);
    return 0;
}

int machine_open_file(const struct stallmap_machine *machine, const char *path, ...)
{
    return OPEN_FORMATTED(machine, O_RDONLY, path);
}

bool machine_has(const struct stallmap_machine *machine, const char *path, ...)
{
    AUTO_CLOSE int fd = OPEN_FORMATTED(machine, O_PATH, path);
    return fd >= 0;
}

char *machine_read(const struct stallmap_machine *machine, const char *path, ...)
{
    return read_trimmed(OPEN_FORMATTED(machine, O_RDONLY, path));
}

int64_t machine_read_number(const struct stallmap_machine *machine, int64_t fallback, const char *path, ...)
{
    AUTO_FREE char *text = read_trimmed(OPEN_FORMATTED(machine, O_RDONLY, path));
    if (!text)
        return fallback;
    char *end;
    int64_t number = starts_with(text, "0x") ? (int64_t)strtoull(text, &end, 16) : strtoll(text, &end, 10);
    return end == text ? fallback : number;
}

int machine_read_ids(const struct stallmap_machine *machine, id_list *ids, const char *path, ...)
{
    AUTO_FREE char *text = read_trimmed(OPEN_FORMATTED(machine, O_RDONLY, path));
    return text ? id_list_parse(text, ids) : -errno;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* Takes the descriptor, or a negative errno value. NULL with errno set on failure. */
static DIR *open_folder(int fd)
{
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        close_pointed_to(&fd);
        errno = fd < 0 ? -fd : ENOMEM;
    }
    return folder;
}

int machine_list(const struct stallmap_machine *machine, name_list *names, const char *path, ...)
{
    DIR *folder = open_folder(OPEN_FORMATTED(machine, O_RDONLY | O_DIRECTORY, path));
    if (!folder)
        return -errno;
    bool fits = true;
    for (struct dirent *entry; fits && (entry = readdir(folder));)
        fits = entry->d_name[0] == '.' || name_list_add(names, entry->d_name);
    closedir(folder);
    vec_sort(names, compare_names);
    return fits ? 0 : -ENOMEM;
}

int machine_list_ids(const struct stallmap_machine *machine, id_list *ids, const char *prefix,
                     const char *path, ...)
{
    DIR *folder = open_folder(OPEN_FORMATTED(machine, O_RDONLY | O_DIRECTORY, path));
    if (!folder)
        return -errno;
    bool fits = true;
    for (struct dirent *entry; fits && (entry = readdir(folder));) {
        const char *digits = starts_with(entry->d_name, prefix) ? entry->d_name + strlen(prefix) : "";
        long id = *digits && !digits[strspn(digits, "0123456789")] ? strtol(digits, NULL, 10) : -1;
        fits = id < 0 || id > INT_MAX || vec_push(ids, (int)id);
    }
    closedir(folder);
    return fits ? 0 : -ENOMEM;
}

bool name_list_add(name_list *names, const char *name)
{
    char *copy = vec_reserve(names, names->count + 1) ? strdup(name) : NULL;
    return copy && vec_push(names, copy);
}

void name_list_free(name_list *names)
{
    VEC_EACH (name, names)
        free(*name);
    vec_free(names);
}

bool make_room_for_descriptors(size_t wanted)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max || wanted <= limit.rlim_cur)
        return false;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}
