/* The memory that the recorder shares with every tracked process: rings of reports, with many writers and
 * one reader.
 *
 * A writer draws a position from `head`, claims that slot by compare-and-swap, stamps and fills it, and
 * stores its kind. The reader never waits for a writer, which may have been killed: it cancels a position
 * that was drawn but not claimed, and sets aside a slot that is still being written. */
#ifndef PRELOAD_CHANNEL_H
#define PRELOAD_CHANNEL_H

#include "preload/tracking.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define CHANNEL_VARIABLE "STALLMAP_TRACKER" /* "PATH:KEY", the key in hexadecimal */
#define CHANNEL_VERSION 6

/* Threads take the short rings in turn. Reports that carry a `union detail` all go to the long ring. */
enum { SHORT_RINGS = 8, SHORT_SLOTS = 1 << 15, LONG_RING = SHORT_RINGS, LONG_SLOTS = 1 << 12 };

/* Samples copy their stacks one after another into a buffer that wraps around. */
enum { STACK_BUFFER_SIZE = 8 << 20, LARGEST_STACK_COPY = 32 << 10 };

enum report_kind {
    REPORT_EMPTY,
    REPORT_UNFINISHED,
    REPORT_WITHDRAWN,
    REPORT_START,          /* id: enum tracking */
    REPORT_LIMIT,          /* id: enum tracker_limit */
    REPORT_CALL,           /* address: return address; size: inner link; id: this link */
    REPORT_ALLOCATE,       /* address, size; id: chain, and above it the weight's logarithm */
    REPORT_FREE,           /* address */
    REPORT_MMAP,           /* address, size; id: chain */
    REPORT_MUNMAP,         /* address, size */
    REPORT_THREAD_STACK,   /* address, size; id: thread */
    REPORT_THREAD_POINTER, /* address; id: thread */
    REPORT_TLS_BLOCK,      /* address: in the module; size: offset from the thread pointer */
    REPORT_LATE_TLS_BLOCK, /* address: in the module; size: the block's address; id: thread */
    REPORT_PHASE_BEGIN,
    REPORT_PHASE_END,
    REPORT_ARENA, /* address, size; detail: name */

    /* Only under the signal method, where the kernel tells the recorder nothing. The id is the thread. */
    REPORT_FORKING, /* address: the time now */
    REPORT_FORK,    /* address: that time, or 0; size: the parent's pid above its thread */
    REPORT_EXEC,    /* detail: name */
    REPORT_EXIT,
    REPORT_NO_TIMER,
    REPORT_MAP,    /* address, size; detail: mapping */
    REPORT_SAMPLE, /* address: instruction; size: period; detail: sample */
};

struct report {
    uint64_t time;
    uint64_t address, size;
    uint32_t pid, id;
};

struct sample_detail {
    uint64_t registers[32], flags; /* as in struct thread_state */
    uint64_t stack_address;
    uint64_t stack_position; /* what `stack_head` was */
    uint32_t known, stack_size, cpu;
};

struct mapping_detail {
    uint64_t file_offset, inode, device;
    uint8_t executable, shared;
    uint8_t build_id_size, build_id[20];
    char path[1256];
};

union detail {
    struct sample_detail sample;
    struct mapping_detail mapping;
    char name[256];
};

struct slot {
    _Atomic uint64_t state; /* see slot_state */
    struct report report;
};

struct long_slot {
    struct slot slot;
    union detail detail;
};

struct report_ring {
    _Alignas(64) _Atomic uint64_t head;
    _Alignas(64) _Atomic uint64_t tail;
};

struct tracker_channel {
    uint32_t version;
    uint64_t key;           /* tells this channel from a later one at the same path */
    uint64_t pid_namespace; /* the recorder's, as an inode; 0 if unknown */
    uint64_t sample_period; /* nanoseconds of a thread's CPU time; 0 unless sampling by signal */
    uint32_t stack_size;    /* the most that a sample copies */
    _Atomic uint32_t closed, paused;
    _Atomic uint32_t has_phases; /* some process has reported one, or that it will */
    _Atomic uint32_t next_ring;
    _Atomic uint64_t drained_at;            /* when the recorder last came by */
    _Atomic uint64_t given_up;              /* a `drained_at` that writers no longer wait to see change */
    _Atomic uint64_t first_drop, last_drop; /* times; the recorder resets the first to 0 */
    _Atomic uint32_t
        block_interval; /* nanoseconds for each small block that a thread may follow; 0 for all */
    _Atomic uint32_t growth_allowance;    /* live blocks that a thread may add beyond that */
    _Alignas(64) _Atomic uint64_t waited; /* nanoseconds, for room in a ring */
    _Atomic uint64_t lost_samples;
    _Atomic uint64_t stack_head;
    struct report_ring rings[SHORT_RINGS + 1];
    struct slot short_slots[SHORT_RINGS][SHORT_SLOTS];
    struct long_slot long_slots[LONG_SLOTS];
    uint64_t stacks[(STACK_BUFFER_SIZE + LARGEST_STACK_COPY) / 8];
};

static inline uint64_t *stack_copy_at(struct tracker_channel *channel, uint64_t position)
{
    return &channel->stacks[position % STACK_BUFFER_SIZE / 8];
}

static inline bool has_detail(enum report_kind kind)
{
    return kind == REPORT_ARENA || kind == REPORT_EXEC || kind == REPORT_MAP || kind == REPORT_SAMPLE;
}

static inline uint64_t ring_capacity(unsigned ring)
{
    return ring == LONG_RING ? LONG_SLOTS : SHORT_SLOTS;
}

static inline struct slot *slot_at(struct tracker_channel *channel, unsigned ring, uint64_t position)
{
    return ring == LONG_RING ? &channel->long_slots[position % LONG_SLOTS].slot
                             : &channel->short_slots[ring][position % SHORT_SLOTS];
}

/* Naming the position lets a slot refuse a writer whose turn has passed. 0 is before every position. */
static inline uint64_t slot_state(uint64_t position, enum report_kind kind)
{
    return (position + 1) << 8 | kind;
}

static inline enum report_kind slot_kind(uint64_t state)
{
    return (enum report_kind)(state & 0xff);
}

#endif
