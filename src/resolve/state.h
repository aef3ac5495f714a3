/* What the namer knows, shared by its parts.
 *
 * Naming a sample defines threads, code, types and objects as it goes. Rather than pass a failure up through
 * each of those steps, the first one is kept in `failure` and namer_take returns it. */
#ifndef RESOLVE_STATE_H
#define RESOLVE_STATE_H

#include "base/error.h"
#include "base/intern.h"
#include "base/range_map.h"
#include "binary/binary.h"
#include "process/heap.h"
#include "resolve/namer.h"

/* A mapped file, shared by all processes that map it. */
struct module {
    const char *path, *name;
    struct file_identity identity;
    struct binary *binary; /* NULL until it is needed, and if it cannot be opened */
    bool tried;
    bool in_use;  /* since the last tidying */
    bool runtime; /* the C library or its like: its time is shown with the caller */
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

/* Lasts as long as the namer, since forked processes and call chains refer to it. */
struct mapping {
    enum mapping_kind kind;
    bool executable, shared;
    struct module *module;
    uint64_t base; /* the address at which file offset 0 would be */
};

/* An address in code, tied to the file that was there at the time. */
struct code_address {
    const struct mapping *mapping; /* NULL if nothing is known to be mapped there */
    uint64_t address;
};

/* The same, in a binary's terms. */
struct linked_address {
    struct binary *binary; /* NULL if there is none */
    uint64_t address, bias;
};

struct site {
    uint32_t object;
    const struct type *type;
};

struct call_link {
    struct code_address return_address;
    uint32_t inner;
    bool has_site; /* for the chain that ends here, once a sample has needed it */
    struct site site;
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

/* One process image: from fork or exec until exec or exit. */
struct process {
    uint32_t pid, space;
    uint32_t thread_count, samples;
    uint32_t undescribed_samples; /* in generated code that no perf map lists */
    enum tracking tracking;
    bool has_traits;
    struct binary_traits traits; /* of its executable */
    const char *name;
    struct range_map mappings; /* struct mapping */
    struct range_map images;   /* the executable mapping of the binary whose data lies there */
    bool images_stale;
    struct range_map mmap_calls; /* struct heap_block */
    struct range_map stacks;     /* a thread id in place of the pointer */
    struct heap *heap;
    VEC(struct call_link) links;
    VEC(struct tls_block) tls_blocks;
    struct jit_map *generated;
    struct range_map arenas;      /* struct named_arena */
    struct range_map large_finds; /* names for the large anonymous mappings that were there before us */
    uint64_t discover_due;
};

/* A stretch of time that a thread spent blocked in one call. */
struct wait {
    uint64_t identity, since, until;
    uint64_t ip, stack_pointer; /* 0 while it runs */
    struct variable found;      /* the local that other threads last used */
    uint32_t failures;
};

struct thread {
    uint32_t tid;
    uint32_t id; /* 0 until an entry needs it */
    struct process *process;
    const char *name;
    uint64_t pointer;
    uint64_t stack_start, stack_size;
    struct wait wait;
};

enum { KNOWN_CODES = 4096 };
struct known_code {
    struct code_address code;
    uint32_t flags;
    uint32_t id; /* 0 until `access` is known too */
    struct access access;
};

struct namer {
    struct namer_options options;
    struct stallmap_error failure;
    struct intern_pool pool;
    struct arena arena;
    struct table modules, processes, threads;
    struct table codes, objects, variables, types, notes, sources;
    struct table pointer_searches, known_sites, known_calls;
    uint32_t last_id[ENTRY_KINDS], last_space;
    uint64_t lost, throttled;
    bool samples_every_operation; /* so one without an address touched no memory */
    bool samples_time; /* registers lead to a stalled access only if the interrupt came at a random time */
    bool by_signal;    /* no kernel event tells of mappings, so /proc has to */
    bool has_phases;   /* the program marks what to profile */
    uint32_t open_phases;
    enum sample_landing landing;
    uint64_t sampled_time;
    bool absence_explained; /* a note says why signals take no samples */
    bool saw_stranger;
    uint64_t tidy_due;
    struct known_code *known_codes; /* a direct-mapped cache, for imports */
};

/* namer.c */
void namer_emit(struct namer *namer, enum entry_kind kind, const void *body);
/* Notes that memory ran out unless `succeeded`, and returns that. */
static inline bool namer_check(struct namer *namer, bool succeeded)
{
    if (!succeeded && !namer->failure.code)
        (void)fail_memory(&namer->failure);
    return succeeded;
}
/* Interned; "" when out of memory. */
const char *namer_text(struct namer *namer, const char *format, ...) PRINTF_LIKE(2, 3);

/* processes.c. Pointers to threads last until the next thread is added or removed. */
void processes_init(struct namer *namer);
void processes_free(struct namer *namer);
void processes_mark_modules_in_use(struct namer *namer);
void processes_end(struct namer *namer);
void processes_forget_types(struct namer *namer);
void processes_apply(struct namer *namer, const struct event *event);
struct process *process_find(const struct namer *namer, uint32_t pid);
struct thread *thread_find(const struct namer *namer, uint32_t tid);
struct thread *thread_get(struct namer *namer, uint32_t pid, uint32_t tid);
uint32_t thread_id(struct namer *namer, struct thread *thread);
static inline uint32_t stack_owner(const struct process *process, uint64_t address)
{
    return (uint32_t)(uintptr_t)range_map_value(&process->stacks, address);
}

/* modules.c */
void modules_init(struct namer *namer);
void modules_free(struct namer *namer);
void modules_note_absent(struct namer *namer);
/* Closes the binaries of modules that are not in use, and clears that mark. True if it closed any. */
bool modules_close_unused(struct namer *namer);
void process_map(struct namer *namer, struct process *process, const struct mapping_event *event);
static inline struct code_address code_at(const struct process *process, uint64_t address)
{
    return (struct code_address){range_map_value(&process->mappings, address), address};
}
struct linked_address link_code(struct namer *namer, const struct process *process, struct code_address code);
/* The binary whose loaded image holds a data address. */
struct linked_address link_data(struct namer *namer, struct process *process, uint64_t address,
                                const struct module **module);

/* discovery.c */

/* Reads the name and mappings of a process that was there before us. */
void process_discover(struct namer *namer, struct process *process);
/* Looks again, now and then, if `address` is in no mapping. */
void process_cover(struct namer *namer, struct process *process, uint64_t address);

/* reach.c */
struct binary_traits process_traits(struct namer *namer, struct process *process);
void reach_see_undescribed_code(struct namer *namer, struct process *process);
void reach_see_sample(struct namer *namer, struct process *process, const struct stallmap_sample *sample);
void reach_see_end(struct namer *namer, const struct process *process);
void reach_see_totals(struct namer *namer, const struct totals_entry *totals);

/* code.c */
enum { FRAMES_MAX = 96 };
struct frames {
    struct frame items[FRAMES_MAX];
    size_t count;
};
void codes_init(struct namer *namer);
/* Appends the frames at `code`; a function without a symbol is named by module and offset. */
void frames_append(struct namer *namer, const struct process *process, struct code_address code,
                   struct frames *frames);
/* Its samples are still being counted towards a note on missing debug information. */
bool awaits_hint(struct code_address code);
/* `state` is the thread's at `ip`, which lies in the same function as `code`. It may be NULL. */
uint32_t code_id(struct namer *namer, struct process *process, struct code_address code, uint64_t ip,
                 const struct thread_state *state);

/* generated.c: code that a JIT compiler wrote, described by its perf map. */

const char *generated_name(struct namer *namer, struct process *process, uint64_t address);
/* Decoded from the live process each time, since it can change. The caller frees it. */
struct routine *generated_routine(struct namer *namer, struct process *process, uint64_t address);

/* definitions.c */
void definitions_init(struct namer *namer);
/* `object`'s strings and site must be interned; its id is filled in. Equal objects get one id. */
uint32_t object_id(struct namer *namer, struct object_entry object, uint64_t distinction);
uint32_t variable_id(struct namer *namer, const char *name, const struct type *type);

/* sites.c */
void sites_init(struct namer *namer);
/* NULL if the chain is unknown. */
const struct site *site_of(struct namer *namer, struct process *process, uint32_t chain);

/* places.c */
struct accessor {
    struct thread *thread;
    struct linked_address ip;         /* where `state` was taken */
    const struct thread_state *state; /* may be NULL */
    uint64_t time;
    int64_t displacement; /* the constant part of the instruction's address */
};
void places_init(struct namer *namer);
void find_place(struct namer *namer, const struct accessor *accessor, uint64_t address, struct place *place);

/* stacks.c */
bool find_local(struct namer *namer, const struct accessor *accessor, struct thread *owner, uint64_t address,
                struct variable *local);

#endif
