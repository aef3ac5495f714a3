/* The memory that the recorder shares with every tracked process: rings of reports, with many writers and
 * one reader.
 *
 * A writer draws a position from `head`, claims that slot by compare-and-swap, stamps and fills it, and
 * stores its kind. The reader never waits for a writer, which may have been killed: it cancels a position
 * that was drawn but not claimed, and sets aside a slot that is still being written. */
#ifndef PRELOAD_CHANNEL_H
#define PRELOAD_CHANNEL_H

#include <stdatomic.h>
#include <stdint.h>

#define CHANNEL_VARIABLE "STALLMAP_TRACKER" /* "PATH:KEY", the key in hexadecimal */
#define CHANNEL_VERSION 1

enum { RING_COUNT = 8, RING_SLOTS = 1 << 15, CHAIN_BITS = 18 };

enum report_kind {
    REPORT_EMPTY,
    REPORT_UNFINISHED,
    REPORT_START,
    REPORT_CALL,           /* address: return address; size: inner link; id: this link */
    REPORT_ALLOCATE,       /* address, size; id: chain */
    REPORT_FREE,           /* address */
    REPORT_MMAP,           /* address, size; id: chain */
    REPORT_MUNMAP,         /* address, size */
    REPORT_THREAD_STACK,   /* address, size; id: thread */
    REPORT_THREAD_POINTER, /* address; id: thread */
    REPORT_TLS_BLOCK,      /* address: in the module; size: offset from the thread pointer */
};

struct report {
    uint64_t time;
    uint64_t address, size;
    uint32_t pid, id;
};

struct slot {
    _Atomic uint64_t state; /* see slot_state */
    struct report report;
};

struct report_ring {
    _Alignas(64) _Atomic uint64_t head;
    _Alignas(64) _Atomic uint64_t tail;
};

struct channel {
    uint32_t version;
    uint64_t key;           /* tells this channel from a later one at the same path */
    uint64_t pid_namespace; /* the recorder's, as an inode; 0 if unknown */
    _Atomic uint32_t closed;
    _Atomic uint32_t next_ring;
    _Atomic uint64_t drained_at;            /* when the recorder last came by */
    _Atomic uint64_t given_up;              /* a `drained_at` that writers no longer wait to see change */
    _Atomic uint64_t first_drop, last_drop; /* times; the recorder resets the first to 0 */
    _Atomic uint32_t losses;                /* how often the recorder has had to forget all blocks */
    struct report_ring rings[RING_COUNT];
    struct slot slots[RING_COUNT][RING_SLOTS];
};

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
