#include "format/reader.h"

#include "base/error.h"
#include "format/codec.h"

#include <inttypes.h>
#include <zstd.h>

struct reader {
    int fd;
    const char *path;
    const struct input_sink *sink;
    uint64_t offset; /* of the block in hand */
    bool finished;   /* the final totals were seen */
    ZSTD_DCtx *decompressor;
    VEC(uint8_t) packed;
    VEC(uint8_t) plain;
    struct decoder decoder;
};

static int damaged(const struct reader *reader, const char *cause, struct stallmap_error *error)
{
    if (reader->offset == RECORDING_HEADER_SIZE)
        return fail(error, EBADMSG, "%s is damaged at byte %" PRIu64 ": %s", reader->path, reader->offset,
                    cause);
    return fail(error, EBADMSG, "%s is damaged after byte %" PRIu64 ": %s (a copy cut there can be reported)",
                reader->path, reader->offset, cause);
}

/* 1 if all of it was there, 0 if the file ends first. */
static int read_at(const struct reader *reader, void *bytes, size_t size, uint64_t offset,
                   struct stallmap_error *error)
{
    ssize_t length = pread(reader->fd, bytes, size, (off_t)offset);
    return length < 0 ? fail_errno(error, errno, "cannot read %s", reader->path) : (size_t)length == size;
}

static int deliver_entries(struct reader *reader, size_t size, struct stallmap_error *error)
{
    for (struct cursor input = cursor_over(reader->plain.items, size); input.left;) {
        int kind = entry_decode(&reader->decoder, &input);
        if (kind < 0)
            return damaged(reader, "an entry does not fit its length", error);
        if (kind == 0)
            continue;
        if (kind == ENTRY_TOTALS)
            reader->finished = reader->decoder.body.totals.final;
        struct stallmap_error cause;
        int status =
            entry_deliver(&reader->sink->entries, (enum entry_kind)kind, &reader->decoder.body, &cause);
        if (status < 0)
            return status == -EBADMSG ? damaged(reader, cause.message, error)
                                      : fail(error, -status, "%s", cause.message);
    }
    return 0;
}

/* 1 after a block, 0 at the end of the file. */
static int read_block(struct reader *reader, struct stallmap_error *error)
{
    uint32_t size;
    int whole = read_at(reader, &size, sizeof size, reader->offset, error);
    if (whole <= 0)
        return whole;
    if (!size || size > RECORDING_BLOCK_MAX)
        return damaged(reader, "a block has an impossible length", error);
    if (!vec_reserve(&reader->packed, size))
        return fail_memory(error);
    if ((whole = read_at(reader, reader->packed.items, size, reader->offset + sizeof size, error)) <= 0)
        return whole;
    unsigned long long plain_size = ZSTD_getFrameContentSize(reader->packed.items, size);
    if (plain_size > RECORDING_BLOCK_MAX)
        return damaged(reader, "a block is not a zstd frame of at most 64 MiB", error);
    if (!vec_reserve(&reader->plain, plain_size))
        return fail_memory(error);
    size_t unpacked = ZSTD_decompressDCtx(reader->decompressor, reader->plain.items, plain_size,
                                          reader->packed.items, size);
    if (ZSTD_isError(unpacked))
        return damaged(reader, ZSTD_getErrorName(unpacked), error);
    TRY(deliver_entries(reader, unpacked, error));
    reader->offset += sizeof size + size;
    reader->sink->progress(reader->sink->entries.context, reader->offset);
    return 1;
}

static int read_all(struct reader *reader, struct stallmap_error *error)
{
    uint32_t version = 0;
    int status = read_at(reader, &version, sizeof version, strlen(RECORDING_MAGIC), error);
    if (status > 0 && version > RECORDING_VERSION)
        return fail(error, ENOTSUP, "%s has format version %u, newer than this stallmap reads (%d): upgrade",
                    reader->path, version, RECORDING_VERSION);
    if (status > 0 && !version)
        return fail(error, EBADMSG, "%s is damaged: its format version is 0", reader->path);
    while (status > 0)
        status = read_block(reader, error);
    if (status < 0 || reader->finished)
        return status;
    if (reader->offset == RECORDING_HEADER_SIZE)
        return fail(error, EBADMSG, "%s is cut short before its first record", reader->path);
    struct stallmap_error warning;
    error_describe(&warning, EBADMSG, 0,
                   "%s is cut short, or its recorder was killed: reporting its first %" PRIu64 " bytes",
                   reader->path, reader->offset);
    return entry_deliver(&reader->sink->entries, ENTRY_NOTE, &(struct note_entry){warning.message, true},
                         error);
}

int recording_read(int fd, const char *path, const struct input_sink *sink, struct stallmap_error *error)
{
    struct reader reader = {.fd = fd,
                            .path = path,
                            .sink = sink,
                            .offset = RECORDING_HEADER_SIZE,
                            .decompressor = ZSTD_createDCtx()};
    int status = reader.decompressor ? read_all(&reader, error) : fail_memory(error);
    ZSTD_freeDCtx(reader.decompressor);
    vec_free(&reader.packed);
    vec_free(&reader.plain);
    arena_free(&reader.decoder.lists);
    return status;
}
