/* What a recording holds: samples that are already named, and the definitions that they refer to.
 * Ids count from 1 within their kind, are defined in order and before use, and 0 means none.
 * The numbers of every enum here are part of the file format. */
#ifndef FORMAT_ENTRY_H
#define FORMAT_ENTRY_H

#include "binary/frame.h"

#include <stallmap/profile.h>
#include <stallmap/sample.h>

enum entry_kind {
    ENTRY_RUN = 1,
    ENTRY_TOTALS,
    ENTRY_NOTE,
    ENTRY_THREAD,
    ENTRY_CODE,
    ENTRY_TYPE,
    ENTRY_VARIABLE,
    ENTRY_OBJECT,
    ENTRY_SAMPLE,
    ENTRY_WATCH_HIT,   /* a sample that stands for no time */
    ENTRY_FIRST_TOUCH, /* likewise: the page fault that placed a page */
    ENTRY_BURST,
    ENTRY_HUGE_PAGES,
    ENTRY_SOURCE,
    ENTRY_SAMPLER,
    ENTRY_STACK,
    ENTRY_PAGE_FAULT, /* a sample whose weight is a number of faults */
    ENTRY_HOLDER,
    ENTRY_ALLOCATED,
    ENTRY_ORIGIN,
    ENTRY_KINDS,
};

struct node_entry {
    uint32_t id;
    const char *cpus; /* such as "0-3,8"; empty for a memory-only node */
};

/* Comes first. Numbers are 0 and strings NULL where unknown. */
struct run_entry {
    uint32_t method; /* enum stallmap_method */
    const char *reason, *command, *host, *cpu_id;
    const char *rank;
    uint32_t frequency;
    uint64_t line_size, cache_sizes[3];
    const struct node_entry *nodes;
    size_t node_count;
    uint32_t job_size; /* the number of ranks */
    uint64_t page_size, bandwidth_of_one, bandwidth_of_all;
};

/* What profiling is estimated to have cost, in nanoseconds of the program's time. */
struct overhead_totals {
    uint32_t budget_ppm; /* 0 for no limit */
    uint64_t program;    /* its CPU time without the rest; 0 if nothing was estimated */
    uint64_t timer, probes, tracker;
    uint64_t recorder; /* as far as that had no CPU to itself */
};

/* Each one replaces the one before. */
struct totals_entry {
    uint64_t elapsed;
    bool has_cpu_time;
    uint64_t user_time, system_time;
    uint64_t lost, throttled;
    bool final;
    uint64_t page_faults, peak_resident; /* 0 if unknown; the latter in bytes, of the largest process */
    struct overhead_totals overhead;
};

struct note_entry {
    const char *text;
    bool warning; /* about the input, not the program */
};

/* An id is defined again when the thread is renamed. */
struct thread_entry {
    uint32_t id, pid, tid;
    const char *name;
};

/* One instruction. In a runtime library, `frames` goes on to the caller in the program. */
struct code_entry {
    uint32_t id;
    const char *module;
    uint64_t offset;
    const char *instruction;
    const struct frame *frames; /* innermost first; at least one, each with a function */
    size_t frame_count;
};

struct member_entry {
    const char *name;
    uint32_t type;
    uint64_t offset;
    uint32_t bit_offset, bit_size;
};

struct type_entry {
    uint32_t id;
    uint32_t kind; /* enum type_kind */
    const char *name;
    uint64_t size;
    uint32_t element;
    const struct member_entry *members;
    size_t member_count;
    bool fortran;
    uint64_t first_index; /* as in struct type */
};

/* How to read a part of an object: as an array of `type`, or as the local variable `name`. */
struct variable_entry {
    uint32_t id;
    const char *name;
    uint32_t type;
};

struct object_entry {
    uint32_t id;
    uint32_t kind; /* enum stallmap_object_kind */
    bool named;
    const char *name;   /* NULL when `site` or `thread` names it */
    const char *module; /* of a global */
    uint32_t thread;    /* that owns a stack or thread-local data */
    const struct frame *site;
    size_t site_count;
    /* Tells apart objects of one name: the allocated type, since one call can allocate a table's buckets and
     * its nodes; or in Fortran and without a site, the variable. */
    const char *holds;
    /* A pool's memory holds several types. Each is an object, whose `whole` is the site's own. */
    bool pool;
    uint32_t whole;
    /* The innermost frame that its name may start at, from 1. Older recordings have 0, and keep the names
     * that they had, which include the frames that sites share. */
    uint32_t name_from;
};

struct linked_place {
    const char *module; /* its path */
    uint64_t address;   /* as linked */
};

/* What finds an object in another run: a global's address, or the return addresses of one of a site's call
 * chains, innermost first. */
struct origin_entry {
    uint32_t object;
    const struct linked_place *places;
    size_t place_count;
};

/* How a block that the tracker skipped came by its object. */
enum place_estimate {
    ESTIMATE_NONE,
    ESTIMATE_INFERRED, /* the followed blocks around it, or those that the instruction used, are of one site
                        */
    ESTIMATE_DEALT,    /* they are of several, so only the sum of such samples means anything */
};

/* An address, and what was there. */
struct place {
    uint64_t address;
    uint64_t offset, extent; /* within the block, symbol or variable, and its size */
    uint32_t object, variable;
    /* The same bytes have the same space and `address - space_base`, also when processes share them. */
    uint32_t space;
    uint64_t space_base;
    uint32_t node; /* the page's node + 1; 0 if unknown */
    /* For a load that replaces its address with the next node's: that node's object. */
    uint32_t next_object;
    uint32_t estimate; /* enum place_estimate */
};

enum finding {
    FINDING_NO_ACCESS,
    FINDING_IN_DOUBT,    /* the instruction could not be established */
    FINDING_OVERWRITTEN, /* bursts may tell the object; `place` may have the type and offset */
    FINDING_BASE_ONLY,   /* only `place.object` is known */
    FINDING_EXACT,
    FINDING_NO_ADDRESS, /* the sample came with neither an address nor registers */
    FINDINGS,
};

/* What takes samples. Weights of different samplers are never added. */
struct sampler_entry {
    uint32_t id;
    uint32_t method;   /* enum stallmap_method */
    uint32_t unit;     /* enum stallmap_unit */
    const char *event; /* as an imported file names it; else NULL */
    bool sees_kernel;  /* so the absence of kernel samples means that the kernel did not run */
};

/* One call in a call stack. Stacks that begin alike share their outer calls. */
struct stack_entry {
    uint32_t id;
    uint32_t caller; /* the next call outwards; 0 for the outermost that is known */
    uint32_t code;   /* the call instruction */
    bool cut;        /* the stack goes on beyond this outermost call */
};

/* What a thread was busy with, where that is not the program's own work. */
enum activity {
    ACTIVITY_PROGRAM,
    ACTIVITY_ALLOCATOR,
    ACTIVITY_SPINNING,
    ACTIVITY_PROFILER,
    /* In the kernel. `code` and `stack` tell where it was entered, and `place` whose pages it worked on. */
    ACTIVITY_PAGE_FAULT,
    ACTIVITY_RELEASING_PAGES, /* brk, munmap or madvise */
    ACTIVITY_READING_FILE,
    ACTIVITY_OTHER_KERNEL,
    ACTIVITIES,
};

struct sample_entry {
    uint64_t time;
    uint32_t thread, cpu, code;
    uint32_t finding;
    /* The finding is not exact, but every burst saw this instruction at `place`. */
    bool presumed;
    uint32_t flags, size, latency, level, tlb; /* as in stallmap_sample */
    struct place place;
    /* Both are 0 in recordings that predate them: each sample then stands for one period of the run. */
    uint32_t sampler;
    uint64_t weight;   /* in the sampler's unit */
    uint32_t stack;    /* the call that led to `code`'s function */
    uint32_t activity; /* enum activity */
    bool repeated;     /* of a page fault: this process had the page before, and gave it back */
};

/* Consecutive executions of one instruction, seen by a breakpoint. */
struct burst_entry {
    uint64_t time;
    uint32_t thread, cpu, code;
    uint32_t size, unroll_count, unroll_spacing; /* as in struct access */
    bool follows_pointers;                       /* each address was loaded from the one before */
    const struct place *hits;
    size_t hit_count;
};

/* Of the mapping that holds the object. Each one replaces the one before. */
struct huge_pages_entry {
    uint32_t object;
    uint64_t huge_bytes, resident_bytes;
};

/* The variable that holds a heap object. Each one replaces the one before; any string may be NULL. */
struct holder_entry {
    uint32_t object;
    const char *variable;    /* "mesh->heights" */
    const char *owner;       /* its part before the last member: "mesh->" */
    const char *declared_in; /* the function whose local it begins with */
    const char *type;        /* as it is declared: "std::vector<double>" */
};

/* The most that a site has held at once in one process. Each one replaces the one before. */
struct allocated_entry {
    uint32_t object;
    uint64_t bytes, blocks;
};

/* What a source file was while the program ran, so that a report can tell whether it has the same one. */
struct source_entry {
    const char *path;
    uint64_t size;
    uint32_t crc; /* CRC-32 */
    bool newer;   /* than the binary, so perhaps not what was compiled */
};

/* `body` is the struct for that kind, and lasts only as long as the call. */
struct entry_sink {
    int (*take)(void *context, enum entry_kind kind, const void *body, struct stallmap_error *error);
    void *context;
};

static inline int entry_deliver(const struct entry_sink *sink, enum entry_kind kind, const void *body,
                                struct stallmap_error *error)
{
    return sink->take(sink->context, kind, body, error);
}

#endif
