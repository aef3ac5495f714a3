/* The files that processes map, and the binaries behind them. */
#ifndef PROCESS_MODULES_H
#define PROCESS_MODULES_H

#include "base/range_map.h"
#include "binary/binary.h"
#include "format/journal.h"
#include "sample/event.h"

/* A mapped file, shared by all processes that map it. */
struct module {
    const char *path, *name;
    struct file_identity identity;
    uint64_t version; /* tells apart the contents of a file that has no build id; 0 if it was not checked */
    struct binary *binary; /* NULL until it is needed, and if it cannot be opened */
    bool tried;
    bool in_use;  /* since unused binaries were last closed */
    bool runtime; /* the C library or its like: its time is shown with the caller */
    bool tracker; /* our own library */
    bool debug_state_noted;
    uint32_t samples;
    uint32_t space;         /* of its shared mappings */
    const char *why_absent; /* in an import, if its binary could not be opened */
    uint64_t touches;       /* samples in its code or its data */
    /* In an import without registers, all that is unnamed in a mapping is one object. The last that was asked
     * for: */
    const struct mapping *plain_mapping;
    uint32_t plain_object;
};

enum mapping_kind {
    MAPPING_ANONYMOUS,
    MAPPING_FILE,
    MAPPING_SHARED_ANONYMOUS,
    MAPPING_BRK,
    MAPPING_STACK,
    MAPPING_SPECIAL
};

/* Lasts as long as its process and those forked from it; without `frees_mappings`, as long as the journal. */
struct mapping {
    enum mapping_kind kind;
    bool executable, shared;
    struct module *module;
    uint64_t base; /* the address at which file offset 0 would be */
};

static inline bool is_backed(const struct mapping *mapping)
{
    return mapping->kind == MAPPING_FILE || mapping->kind == MAPPING_SHARED_ANONYMOUS;
}

/* Where malloc gets its memory. `mapping` may be NULL. */
static inline bool is_private_heap(const struct mapping *mapping)
{
    return mapping && (mapping->kind == MAPPING_ANONYMOUS || mapping->kind == MAPPING_BRK);
}

/* The members from `by_identity` on are zeroed at the start. */
struct modules {
    struct journal *journal;
    bool live;       /* the processes exist now, on this machine */
    time_t ended_by; /* otherwise; 0 if that is not known */
    bool frees_mappings;
    bool without_debug_files;
    struct table by_identity;
    struct arena arena;
    uint32_t last_space;
};

void modules_free(struct modules *modules);

/* Call before an EVENT_MAP is applied. A file that was overwritten, or whose inode was given to its
 * successor, becomes a new module. */
void modules_check_version(struct modules *modules, const struct event *event);
/* NULL when out of memory. */
const struct mapping *modules_mapping(struct modules *modules, struct intern_pool *pool,
                                      const struct mapping_event *event);
/* `pid` maps the module at `range`, which may be NULL. */
void modules_open_binary(struct modules *modules, struct module *module, uint32_t pid,
                         const struct range *range);
/* Closes the binaries of modules that are not in use, and clears that mark. True if it closed any. */
bool modules_close_unused(struct modules *modules);
/* Drops all decoded routines if they take more than that. True if it did. */
bool modules_bound_routines(struct modules *modules, size_t bytes_max);
/* Notes which of an import's sampled binaries are not on this machine. */
void modules_note_absent(struct modules *modules);

#endif
