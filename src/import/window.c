#include "import/window.h"

#include <sys/stat.h>

int input_file_init(struct input_file *file, int fd, const char *path, struct stallmap_error *error)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno(error, errno, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(error, EINVAL, "cannot read %s: it is not a regular file", path);
    *file = (struct input_file){fd, path, (uint64_t)status.st_size};
    return 0;
}

int input_file_read(const struct input_file *file, uint64_t offset, void *bytes, size_t size,
                    struct stallmap_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file->fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got < 0 && errno != EINTR)
            return fail_errno(error, errno, "cannot read %s", file->path);
        if (got == 0)
            return fail(error, EIO, "%s shrank while it was being read", file->path);
        done += (size_t)MAX(got, 0);
    }
    return 0;
}

void window_free(struct window *window)
{
    free(window->buffer);
    window->buffer = NULL;
    window->loaded = (struct cursor){0};
}

int window_refill(struct window *window, struct stallmap_error *error)
{
    if (!window->buffer && !(window->buffer = malloc(WINDOW_SIZE)))
        return fail_memory(error);
    size_t kept = window->loaded.left, size = MIN(WINDOW_SIZE, window->end - window->offset);
    if (kept == size)
        return 0;
    if (kept)
        memmove(window->buffer, window->loaded.at, kept);
    window->loaded = cursor_over(window->buffer, kept);
    TRY(input_file_read(&window->file, window->offset + kept, window->buffer + kept, size - kept, error));
    window->loaded.left = size;
    return 0;
}
