#include "format/writer.h"

#include "base/error.h"
#include "format/codec.h"
#include "machine/files.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <zstd.h>

enum { BLOCK_TARGET = 1 << 20, PRIVATE_MODE = 0600 };

struct writer {
    int fd;
    bool created, flushed;
    bool holds_older; /* another recording is still in the file */
    struct encoder encoder;
    ZSTD_CCtx *compressor;
    VEC(uint8_t) block;
    char path[];
};

static int write_failure(const struct writer *writer, int cause, struct stallmap_error *error)
{
    return fail_errno(error, cause, "cannot write the recording %s", writer->path);
}

static int write_all(struct writer *writer, const void *bytes, size_t size, struct stallmap_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t length = write(writer->fd, (const char *)bytes + done, size - done);
        if (length < 0 && errno != EINTR)
            return write_failure(writer, errno, error);
        done += (size_t)MAX(length, 0);
    }
    return 0;
}

static int write_header(struct writer *writer, struct stallmap_error *error)
{
    uint8_t header[RECORDING_HEADER_SIZE] = RECORDING_MAGIC;
    header[strlen(RECORDING_MAGIC)] = RECORDING_VERSION;
    return write_all(writer, header, sizeof header, error);
}

/* Where others can write, any of these may have been put there to have us overwrite a file, or hand them
 * ours. */
static const char *why_not_default(const char *path, const struct stat *file)
{
    AUTO_FREE char *folder_name = strdup(path);
    struct stat folder;
    if (!S_ISREG(file->st_mode))
        return S_ISLNK(file->st_mode) ? "is a symbolic link" : "is not a regular file";
    if (file->st_nlink > 1)
        return "has another hard link";
    bool is_public = !folder_name || stat(dirname(folder_name), &folder) != 0 || folder.st_mode & S_IWOTH;
    return is_public && file->st_uid != geteuid() ? "belongs to another user" : NULL;
}

static int open_file(struct writer *writer, bool is_default, struct stallmap_error *error)
{
    int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | (is_default ? O_NOFOLLOW | O_NONBLOCK : 0);
    writer->fd = above_standard_streams(open(writer->path, flags | O_EXCL, PRIVATE_MODE));
    writer->created = writer->fd >= 0;
    if (writer->fd == -EEXIST)
        writer->fd = above_standard_streams(open(writer->path, flags, PRIVATE_MODE));
    struct stat file;
    bool exists = (writer->fd < 0 ? lstat(writer->path, &file) : fstat(writer->fd, &file)) == 0;
    const char *why = is_default && exists && !writer->created ? why_not_default(writer->path, &file) : NULL;
    if (why)
        return fail(error, EEXIST, "%s %s: remove it, or choose a file with -o", writer->path, why);
    if (writer->fd < 0 || !exists)
        return write_failure(writer, writer->fd < 0 ? -writer->fd : errno, error);
    if (!S_ISREG(file.st_mode))
        return write_header(writer, error);
    if (flock(writer->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        writer->created = false;
        return fail(error, EBUSY, "another stallmap is writing %s: choose a file with -o", writer->path);
    }
    writer->holds_older = !writer->created;
    return writer->created ? write_header(writer, error) : 0;
}

int writer_open(const char *path, bool is_default, struct writer **writer, struct stallmap_error *error)
{
    struct writer *opened = calloc(1, sizeof *opened + strlen(path) + 1);
    if (!opened)
        return fail_memory(error);
    memcpy(opened->path, path, strlen(path) + 1);
    int status = open_file(opened, is_default, error);
    if (status == 0 && !(opened->compressor = ZSTD_createCCtx()))
        status = fail_memory(error);
    if (status < 0) {
        writer_close(opened);
        return status;
    }
    ZSTD_CCtx_setParameter(opened->compressor, ZSTD_c_checksumFlag, 1);
    *writer = opened;
    return 0;
}

void writer_close(struct writer *writer)
{
    if (!writer)
        return;
    if (writer->created && !writer->flushed)
        unlink(writer->path);
    close_pointed_to(&writer->fd);
    ZSTD_freeCCtx(writer->compressor);
    vec_free(&writer->encoder.bytes);
    vec_free(&writer->block);
    free(writer);
}

int writer_add(struct writer *writer, enum entry_kind kind, const void *body, struct stallmap_error *error)
{
    if (!entry_encode(&writer->encoder, kind, body))
        return fail_memory(error);
    return writer->encoder.bytes.count >= BLOCK_TARGET ? writer_flush(writer, error) : 0;
}

int writer_flush(struct writer *writer, struct stallmap_error *error)
{
    if (writer->holds_older) {
        writer->holds_older = false;
        fchmod(writer->fd, PRIVATE_MODE);
        if (ftruncate(writer->fd, 0) != 0)
            return write_failure(writer, errno, error);
        TRY(write_header(writer, error));
    }
    writer->flushed = true;
    size_t plain_size = writer->encoder.bytes.count, room = ZSTD_compressBound(plain_size);
    if (!plain_size)
        return 0;
    uint32_t prefix;
    if (!vec_reserve(&writer->block, sizeof prefix + room))
        return fail_memory(error);
    size_t size = ZSTD_compress2(writer->compressor, writer->block.items + sizeof prefix, room,
                                 writer->encoder.bytes.items, plain_size);
    if (ZSTD_isError(size))
        return fail(error, EIO, "cannot compress the recording: %s", ZSTD_getErrorName(size));
    writer->encoder.bytes.count = 0;
    prefix = (uint32_t)size;
    memcpy(writer->block.items, &prefix, sizeof prefix);
    return write_all(writer, writer->block.items, sizeof prefix + size, error);
}
