#include "import/perf_stream.h"

/* Above the largest record, so that there is always room to finish one. */
#define UNPACKED_SIZE ((size_t)128 << 10)

void perf_stream_free(struct perf_stream *stream)
{
    window_free(&stream->window);
    ZSTD_freeDStream(stream->zstd);
    free(stream->unpacked_buffer);
}

/* Returns 1 if `bytes` begin with a whole record. */
static inline int look_at(const struct perf_stream *stream, struct cursor bytes, uint64_t offset,
                          struct stream_record *record, struct stallmap_error *error)
{
    enum { TYPE_LIMIT = 1024 }; /* far above any in use: new types are skipped, but noise is not */
    if (bytes.left < sizeof record->header)
        return 0;
    memcpy(&record->header, bytes.at, sizeof record->header);
    record->bytes = bytes.at;
    record->offset = offset;
    if (record->header.size < sizeof record->header)
        return fail_damaged(error, &stream->window.file, offset, "a record claims a size of %u bytes",
                            record->header.size);
    if (record->header.type >= TYPE_LIMIT)
        return fail_damaged(error, &stream->window.file, offset, "a record has the impossible type %u",
                            record->header.type);
    return record->header.size <= bytes.left;
}

static int start_unpacking(struct perf_stream *stream, const struct stream_record *record,
                           struct stallmap_error *error)
{
    if (!stream->zstd) {
        stream->zstd = ZSTD_createDStream();
        stream->unpacked_buffer = malloc(UNPACKED_SIZE);
        if (!stream->zstd || !stream->unpacked_buffer)
            return fail_memory(error);
    }
    struct cursor body = record_body(record);
    if (record->header.type == TOOL_COMPRESSED2)
        body = cursor_part(&body, cursor_u64(&body));
    if (body.overrun)
        return fail_damaged(error, &stream->window.file, record->offset,
                            "compressed data is longer than its record");
    stream->packed = (ZSTD_inBuffer){body.at, body.left, 0};
    stream->packed_offset = record->offset;
    stream->unpacking = true;
    return 0;
}

/* All compressed records form one zstd stream, and a record inside can straddle two of them. */
static int unpack_more(struct perf_stream *stream, struct stallmap_error *error)
{
    ZSTD_outBuffer out = {stream->unpacked_buffer, UNPACKED_SIZE, stream->unpacked.left};
    if (out.pos)
        memmove(out.dst, stream->unpacked.at, out.pos);
    size_t result = ZSTD_decompressStream(stream->zstd, &out, &stream->packed);
    if (ZSTD_isError(result))
        return fail_damaged(error, &stream->window.file, stream->packed_offset,
                            "compressed data cannot be unpacked (%s)", ZSTD_getErrorName(result));
    stream->unpacked = cursor_over(out.dst, out.pos);
    stream->unpacking = stream->packed.pos < stream->packed.size || out.pos == out.size;
    return 0;
}

static int next_unpacked(struct perf_stream *stream, struct stream_record *record,
                         struct stallmap_error *error)
{
    int found;
    while (!(found = look_at(stream, stream->unpacked, stream->packed_offset, record, error)) &&
           stream->unpacking)
        TRY(unpack_more(stream, error));
    if (found > 0)
        cursor_bytes(&stream->unpacked, record->header.size);
    return found;
}

/* `perf record -o - >FILE 2>&1` mixes lines such as "[ perf record: Woken up 1 times ]" with the records. */
static int skip_messages(struct window *window, struct stallmap_error *error)
{
    enum { LONGEST = 256 };
    static const char start[] = "[ perf record: ";
    for (;;) {
        TRY(window_need(window, LONGEST, error));
        struct cursor text = window->loaded;
        if (text.left < sizeof start || memcmp(text.at, start, sizeof start - 1) != 0)
            return 0;
        const uint8_t *end = memchr(text.at, '\n', MIN(text.left, LONGEST));
        if (!end)
            return 0;
        window_skip(window, (size_t)(end + 1 - text.at));
    }
}

static inline int next_plain(struct perf_stream *stream, struct stream_record *record,
                             struct stallmap_error *error)
{
    struct window *window = &stream->window;
    if (stream->payload) {
        stream->cut |= stream->payload > window->end - window->offset;
        window_skip(window, stream->payload);
        stream->payload = 0;
    }
    int found = look_at(stream, window->loaded, window->offset, record, NULL);
    if (found <= 0) {
        TRY(skip_messages(window, error));
        TRY(window_need(window, UINT16_MAX, error));
        found = look_at(stream, window->loaded, window->offset, record, error);
    }
    if (!found)
        stream->cut |= window->loaded.left || stream->unpacked.left;
    if (found <= 0)
        return found;
    window_skip(window, record->header.size);
    struct cursor body = record_body(record);
    if (record->header.type == TOOL_AUXTRACE)
        stream->payload = cursor_u64(&body);
    if (record->header.type == TOOL_TRACING_DATA)
        stream->payload = roundup((uint64_t)cursor_u32(&body), UINT64_C(8));
    return 1;
}

int perf_stream_next(struct perf_stream *stream, struct stream_record *record, struct stallmap_error *error)
{
    for (;;) {
        int found = stream->zstd ? next_unpacked(stream, record, error) : 0;
        if (found)
            return found;
        found = next_plain(stream, record, error);
        if (found <= 0 || (record->header.type != TOOL_COMPRESSED && record->header.type != TOOL_COMPRESSED2))
            return found;
        TRY(start_unpacking(stream, record, error));
    }
}

int perf_stream_payload(struct perf_stream *stream, struct cursor *piece, struct stallmap_error *error)
{
    int found = stream->payload ? window_need(&stream->window, 1, error) : 0;
    if (found <= 0)
        return found;
    *piece = cursor_over(stream->window.loaded.at, MIN(stream->window.loaded.left, stream->payload));
    window_skip(&stream->window, piece->left);
    stream->payload -= piece->left;
    return 1;
}
