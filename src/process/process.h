/* What is mapped and allocated in one process, from fork or exec until exec or exit. */
#ifndef PROCESS_PROCESS_H
#define PROCESS_PROCESS_H

#include "binary/cache.h"
#include "process/call_links.h"
#include "process/heap.h"
#include "process/modules.h"

/* An address in code, in a binary's terms. */
struct linked_address {
    struct binary *binary; /* NULL if there is none */
    uint64_t address, bias;
};

/* Memory that the program has named itself. */
struct named_arena {
    const char *name;
    uint64_t address, size;
};

struct tls_block {
    struct code_address module;
    int64_t offset;
};

/* One thread's data of a library that was loaded later, which lies in the heap. */
struct late_tls_block {
    struct code_address module;
    uint64_t address, tid;
};

struct process {
    struct modules *modules;
    uint32_t pid, space;
    uint32_t thread_count, samples;
    uint32_t undescribed_samples; /* in generated code that no perf map lists */
    uint32_t siteless_samples;    /* in anonymous memory, though the tracker is there */
    enum tracking tracking;
    bool has_traits;
    struct binary_traits traits; /* of its executable */
    const char *name;
    struct shared_pool *pool;  /* holds what these maps point to, and is shared with forked children */
    struct range_map mappings; /* struct mapping */
    struct range_map images;   /* the executable mapping of the binary whose data lies there */
    bool images_stale;
    struct range_map mmap_calls; /* chains */
    struct range_map stacks;     /* a thread id in place of the pointer */
    struct heap *heap;
    bool skips_blocks; /* so `heap` lacks some small ones */
    /* Where large blocks and mappings were lately given back, with their chains. */
    struct range_map released;
    struct call_links links;
    VEC(struct tls_block) tls_blocks;
    struct range_map late_tls; /* struct late_tls_block */
    struct jit_map *generated;
    struct range_map arenas;         /* struct named_arena */
    struct range_map large_mappings; /* names for the large anonymous mappings that were there before us */
    uint64_t discover_due;
};

/* Forgets all that is mapped and allocated, as at exec. */
void process_clear(struct process *process);
void process_inherit(struct process *child, struct process *parent);
void process_map(struct process *process, const struct mapping_event *event);
/* Takes the tracker's events about calls, blocks and arenas. */
void process_take_report(struct process *process, const struct event *event);
void process_forget_blocks(struct process *process);

static inline struct code_address code_at(const struct process *process, uint64_t address)
{
    return (struct code_address){range_map_value(&process->mappings, address), address};
}

static inline bool in_runtime(struct code_address code)
{
    return code.mapping && code.mapping->module->runtime;
}

/* Some maps hold a chain in place of the pointer, which must not be NULL. */
static inline const void *chain_as_value(uint32_t chain)
{
    return (void *)((uintptr_t)chain + 1);
}

static inline uint32_t chain_of_range(const struct range *range)
{
    return (uint32_t)((uintptr_t)range->value - 1);
}

/* What is left of the call of mmap that made `address`. */
static inline bool mapped_block(const struct process *process, uint64_t address, struct heap_block *block)
{
    const struct range *range = range_map_find(&process->mmap_calls, address);
    if (range)
        *block = (struct heap_block){
            .address = range->start, .size = range->end - range->start, .chain = chain_of_range(range)};
    return range;
}

static inline uint32_t stack_owner(const struct process *process, uint64_t address)
{
    return (uint32_t)(uintptr_t)range_map_value(&process->stacks, address);
}

struct linked_address link_code(const struct process *process, struct code_address code);
/* The binary whose loaded image holds a data address. */
struct linked_address link_data(struct process *process, uint64_t address, const struct module **module);
struct binary_traits process_traits(struct process *process);
/* Copies memory out of the running process. False unless all of it could be read. */
bool process_read(const struct process *process, uint64_t address, void *bytes, size_t size);

/* discovery.c: what /proc knows and no event has told. */

/* Reads the name and mappings of a process that was there before us. */
void process_discover(struct process *process);
/* Looks again, now and then, if `address` is in no mapping: for that mapping, or for all that are missing. */
void process_cover(struct process *process, uint64_t address, bool all);

/* generated.c: code that a JIT compiler wrote, described by its perf map. */

const char *generated_name(struct process *process, uint64_t address);
/* Decoded from the live process each time, since it can change. The caller frees it. */
struct routine *generated_routine(struct process *process, uint64_t address);

#endif
