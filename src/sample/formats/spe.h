/* The packets that Arm's Statistical Profiling Extension writes. */
#ifndef SAMPLE_FORMATS_SPE_H
#define SAMPLE_FORMATS_SPE_H

#include "base/cursor.h"

#include <stallmap/sample.h>

enum spe_field {
    SPE_PC, /* the addresses keep their top byte, which is not part of the address */
    SPE_BRANCH_TARGET,
    SPE_DATA_VIRTUAL,
    SPE_DATA_PHYSICAL,
    SPE_PREVIOUS_TARGET,
    SPE_TOTAL_LATENCY,
    SPE_ISSUE_LATENCY,
    SPE_TRANSLATION_LATENCY,
    SPE_CONTEXT, /* the thread id */
    SPE_OTHER_OPERATION,
    SPE_MEMORY_OPERATION,
    SPE_BRANCH_OPERATION,
    SPE_EVENTS,
    SPE_DATA_SOURCE,
    SPE_TIMESTAMP, /* ticks: see sample/formats/ticks.h */
    SPE_FIELD_COUNT,
};

struct spe_record {
    uint32_t present; /* a bit for each field; the others' values are stale */
    uint64_t values[SPE_FIELD_COUNT];
};

static inline bool spe_has(const struct spe_record *record, enum spe_field field)
{
    return record->present >> field & 1;
}

/* The state of one stream. Zero it to start, and again after a gap in the stream. */
struct spe_decoder {
    struct spe_record record;
    uint64_t offset;    /* in the stream, which alignment packets refer to */
    uint64_t padding;   /* still to skip */
    uint64_t damaged;   /* records dropped for a byte that begins no packet; the caller may reset it */
    uint8_t packet[10]; /* the start of one that the last buffer cut */
    uint8_t packet_size;
    bool ended, corrupt;
};

/* Consumes bytes up to the end of the next record and returns it, valid until the next call. Returns NULL
 * when the bytes run out; the next buffer then continues where this one stopped. */
const struct spe_record *spe_next(struct spe_decoder *decoder, struct cursor *bytes);

/* Replaces all of `sample` but its time, thread, CPU and period. `midr` says what data sources mean, and may
 * be 0. False for a record that has no PC or whose operation did not retire, which should be dropped. */
bool spe_apply(const struct spe_record *record, uint64_t midr, struct stallmap_sample *sample);

#endif
