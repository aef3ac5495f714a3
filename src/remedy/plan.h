/* The file that `try` shares with one run of the command: which blocks to change and how, and what came of
 * it. Every process of the run maps it. */
#ifndef REMEDY_PLAN_H
#define REMEDY_PLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PLAN_VARIABLE "STALLMAP_PLAN" /* holds the file's path */
#define PLAN_VERSION UINT64_C(0x316e616c70)

enum {
    PLAN_MODULES = 256,
    PLAN_SITES = 1024,
    PLAN_CALLS = 1 << 13,
    PLAN_BUCKETS = 1 << 13,
    PLAN_NODES = 1024,
    PLAN_TALLIES = 256,
    LARGEST_POOLED_BLOCK = 4096,
};

enum remedy {
    REMEDY_KEEP = 1 << 0,
    REMEDY_SEPARATE = 1 << 1,
    REMEDY_POOL = 1 << 2,
    REMEDY_HUGE_PAGES = 1 << 3,
    REMEDY_BIND = 1 << 4,
    REMEDY_INTERLEAVE = 1 << 5,
};

struct plan_module {
    uint64_t device, inode;
};

/* The calls form a tree that grows outwards from the allocator. Index 0 is its root, and no call. */
struct plan_call {
    uint64_t return_address; /* as linked */
    uint16_t module;
    uint16_t inner;
    uint16_t next_in_bucket;
    uint16_t site; /* of the chains that begin with the calls up to this one; 0 for none */
    bool has_outer;
};

/* An allocation site or a global. Index 0 is neither. */
struct plan_site {
    uint32_t remedies; /* 0 in a control run */
    uint32_t node;     /* for REMEDY_BIND */
    uint32_t module;   /* of a global */
    uint64_t address, size;
};

/* Each thread counts in its own, so that counting adds no sharing. */
struct plan_tally {
    _Alignas(128) _Atomic uint64_t matched;
    _Atomic uint64_t changed; /* of those matched: moved, kept or placed */
    _Atomic uint64_t reused;
};

struct plan_outcome {
    _Atomic uint32_t processes, threads;
    _Atomic int refusal; /* the errno of a madvise or mbind that failed */
    _Atomic bool used_allocator, inspected;
    /* The most that one inspection found. */
    _Atomic uint64_t huge_bytes, bound_bytes, nodes_in_use;
    _Atomic uint64_t peak_bytes;
    struct plan_tally tallies[PLAN_TALLIES];
};

struct remedy_plan {
    uint64_t version;
    uint64_t line_size, huge_page_size;
    bool inspects; /* finds out where pages really are, which takes time */
    struct plan_module allocator;
    unsigned long interleaved_nodes[PLAN_NODES / 64];
    uint16_t module_count, site_count, call_count;
    struct plan_module modules[PLAN_MODULES];
    struct plan_site sites[PLAN_SITES];
    struct plan_call calls[PLAN_CALLS];
    uint16_t buckets[PLAN_BUCKETS];
    struct plan_outcome outcome;
};

/* Modules move by whole pages, so an address keeps its low 12 bits wherever it is loaded. */
static inline size_t plan_bucket(uint16_t inner, uint64_t return_address)
{
    return (inner * 4099u + return_address % 4096) % PLAN_BUCKETS;
}

#endif
