/* The records of a perf.data file, one by one, with compressed ones unpacked. */
#ifndef IMPORT_PERF_STREAM_H
#define IMPORT_PERF_STREAM_H

#include "import/window.h"

#include <linux/perf_event.h>
#include <zstd.h>

/* The records that perf adds to the kernel's. */
enum tool_record {
    TOOL_ATTR = 64,
    TOOL_TRACING_DATA = 66,
    TOOL_BUILD_ID = 67,
    TOOL_FINISHED_ROUND = 68,
    TOOL_AUXTRACE_INFO = 70,
    TOOL_AUXTRACE = 71,
    TOOL_TIME_CONV = 79,
    TOOL_FEATURE = 80,
    TOOL_COMPRESSED = 81,
    TOOL_COMPRESSED2 = 83,
};

/* Valid until the stream is used again. */
struct stream_record {
    struct perf_event_header header;
    const uint8_t *bytes; /* header included */
    uint64_t offset;      /* in the file; of the compressed record, for one that was inside */
};

static inline struct cursor record_body(const struct stream_record *record)
{
    return cursor_over(record->bytes + sizeof record->header, record->header.size - sizeof record->header);
}

/* Set up `window` and zero the rest. */
struct perf_stream {
    struct window window;
    uint64_t payload; /* bytes that follow the last record without being part of it */
    bool cut;         /* it ended within a record */

    ZSTD_DStream *zstd;
    ZSTD_inBuffer packed;
    uint64_t packed_offset;
    bool unpacking; /* zstd may have more to give */
    uint8_t *unpacked_buffer;
    struct cursor unpacked;
};

void perf_stream_free(struct perf_stream *stream);

/* Returns 1, or 0 at the end. */
int perf_stream_next(struct perf_stream *stream, struct stream_record *record, struct stallmap_error *error);
/* The next piece of the trace that follows an AUXTRACE record. Returns 1, or 0 at its end. */
int perf_stream_payload(struct perf_stream *stream, struct cursor *piece, struct stallmap_error *error);

#endif
