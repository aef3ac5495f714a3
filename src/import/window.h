/* Walks part of a file through a small buffer. Unlike a mapping, this costs no resident memory and survives
 * a file that shrinks. */
#ifndef IMPORT_WINDOW_H
#define IMPORT_WINDOW_H

#include "base/cursor.h"
#include "base/error.h"

#include <inttypes.h>

#define WINDOW_SIZE ((size_t)128 << 10)

struct input_file {
    int fd;
    const char *path; /* for messages */
    uint64_t size;
};

int input_file_init(struct input_file *file, int fd, const char *path, struct stallmap_error *error);
/* Fails unless all the bytes are there. */
int input_file_read(const struct input_file *file, uint64_t offset, void *bytes, size_t size,
                    struct stallmap_error *error);

static inline bool input_file_holds(const struct input_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset;
}

#define fail_damaged(error, file, offset, format, ...)                                                       \
    fail(error, EBADMSG, "%s is damaged at byte %" PRIu64 ": " format, (file)->path, (uint64_t)(offset),     \
         ##__VA_ARGS__)

static inline int fail_cut_in_header(const struct input_file *file, struct stallmap_error *error)
{
    return fail(error, EBADMSG, "%s is cut off at byte %" PRIu64 ", within its header: it holds no samples",
                file->path, file->size);
}

/* Set `file`, `offset` and `end`, and zero the rest. */
struct window {
    struct input_file file;
    uint64_t offset, end; /* of the next byte, and of the part */
    struct cursor loaded; /* the bytes from `offset` on */
    uint8_t *buffer;
};

void window_free(struct window *window);
int window_refill(struct window *window, struct stallmap_error *error);

/* Loads the next `size` bytes, at most WINDOW_SIZE. Returns 1, or 0 if the part ends first. */
static inline int window_need(struct window *window, size_t size, struct stallmap_error *error)
{
    if (window->loaded.left >= size)
        return 1;
    TRY(window_refill(window, error));
    return window->loaded.left >= size;
}

/* Stops at the end of the part. Loaded bytes stay in place until the next window_need. */
static inline void window_skip(struct window *window, uint64_t size)
{
    cursor_bytes(&window->loaded, MIN(size, window->loaded.left));
    window->offset += MIN(size, window->end - window->offset);
}

#endif
