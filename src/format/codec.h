/* Turns entries into bytes and back. docs/internals/architecture.md describes the result. */
#ifndef FORMAT_CODEC_H
#define FORMAT_CODEC_H

#include "base/arena.h"
#include "base/cursor.h"
#include "base/vec.h"
#include "format/entry.h"

#define RECORDING_MAGIC "STALLMAP"
enum {
    RECORDING_VERSION = 1,
    RECORDING_HEADER_SIZE = 12,
    RECORDING_BLOCK_MAX = 64 << 20, /* compressed or not */
};

struct encoder {
    VEC(uint8_t) bytes;
    uint64_t previous_time;
};

/* Appends to `bytes`. False when out of memory. */
bool entry_encode(struct encoder *encoder, enum entry_kind kind, const void *body);

struct decoder {
    struct arena lists;
    uint64_t previous_time;
    union {
        struct run_entry run;
        struct totals_entry totals;
        struct note_entry note;
        struct thread_entry thread;
        struct code_entry code;
        struct type_entry type;
        struct variable_entry variable;
        struct object_entry object;
        struct sample_entry sample;
        struct burst_entry burst;
        struct huge_pages_entry huge_pages;
        struct source_entry source;
        struct origin_entry origin;
        struct sampler_entry sampler;
        struct stack_entry stack;
        struct holder_entry holder;
        struct allocated_entry allocated;
    } body;
};

/* Fills `body`, which points into the input and `lists`. Returns the kind, 0 for a kind from a later release,
 * or -1 if the bytes make no sense. */
int entry_decode(struct decoder *decoder, struct cursor *input);

#endif
