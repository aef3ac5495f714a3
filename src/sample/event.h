/* What sources and importers hand to the recorder: samples, and the happenings needed to name them. */
#ifndef SAMPLE_EVENT_H
#define SAMPLE_EVENT_H

#include "binary/thread_state.h"
#include "preload/tracking.h"

#include <stallmap/sample.h>

enum event_kind {
    EVENT_SAMPLE,
    EVENT_LOST,
    EVENT_MAP,
    EVENT_FORK, /* a new thread; a new process too if `fork.parent_pid` differs from `pid` */
    EVENT_EXIT,
    EVENT_NAME,
    EVENT_EXEC, /* carries `name` too */

    /* From the tracker inside the program. */
    EVENT_TRACKER_START, /* the tracker has entered this process image */
    EVENT_TRACKER_LOST,  /* reports were dropped, so known blocks may be stale; pid 0 means all processes */
    EVENT_TRACKER_LIMIT,
    EVENT_CALL,     /* defines one link of the call chains that blocks refer to */
    EVENT_ALLOCATE, /* replaces whatever blocks it overlaps */
    EVENT_FREE,
    EVENT_MMAP_CALL, /* the program called mmap or mremap */
    EVENT_MUNMAP_CALL,
    EVENT_THREAD_STACK,
    EVENT_THREAD_POINTER,
    EVENT_TLS_BLOCK,      /* a module's static thread-local block, which is the same in every thread */
    EVENT_LATE_TLS_BLOCK, /* the heap block that one thread has for a library loaded later */
    EVENT_PHASE_BEGIN,    /* the marks of <stallmap/marks.h> */
    EVENT_PHASE_END,
    EVENT_ARENA,
};

/* Private bits in a sample's flags: it was not taken by the sampling method. */
enum {
    SAMPLE_CODE_HIT = 1 << 24, /* an execute breakpoint */
    SAMPLE_DATA_HIT = 1 << 25, /* a watchpoint; `address` is the watched word */
    SAMPLE_PAGE_FAULT = 1 << 26,
    SAMPLE_PAGE_PRESENT = 1 << 27, /* the fault did not bring its page into being */
    SAMPLE_PROBED = SAMPLE_CODE_HIT | SAMPLE_DATA_HIT | SAMPLE_PAGE_FAULT | SAMPLE_PAGE_PRESENT,
};

enum loss {
    LOSS_SAMPLES,   /* a full ring, or the hardware dropped them */
    LOSS_THROTTLED, /* times that the kernel paused sampling */
    LOSS_THREADS,   /* threads that could not be given a timer, and so have no samples */
    LOSS_RECORDS,   /* a full ring dropped word of mappings, threads or page faults */
};

#define BUILD_ID_MAX 20

/* What the kernel said about a mapped file, so that another file at the same path is not taken for it. */
struct file_identity {
    uint64_t inode; /* 0 if unknown */
    uint32_t major, minor;
    uint8_t build_id_size; /* 0 if unknown */
    uint8_t build_id[BUILD_ID_MAX];
};

struct mapping_event {
    uint64_t start, size, file_offset;
    const char *path; /* as the kernel spells it: "/bin/sh", "//anon", "[heap]" */
    struct file_identity file;
    bool executable, shared;
};

/* What the pointers refer to lasts only as long as the call that delivers the event. */
struct event {
    enum event_kind kind;
    uint32_t pid, tid; /* `tid` is 0 for the tracker's events about blocks and calls */
    uint64_t time;
    union {
        struct {
            struct stallmap_sample taken;     /* repeats time, pid and tid */
            const struct thread_state *state; /* NULL unless the address has to be worked out from it */
            uint64_t user_ip; /* of a kernel sample with a state: where the thread entered the kernel */
            /* Keeps apart the events of one method; else NULL. Each name has one pointer, which lasts. */
            const char *event_name;
            /* As perf gives it: addresses of 8 bytes, innermost first, with marks of kernel and user mode. */
            const void *callchain;
            size_t callchain_size; /* in bytes; 0 if there is none */
        } sample;
        struct {
            enum loss what;
            uint64_t count;
        } lost;
        struct mapping_event map;
        struct {
            uint32_t parent_pid, parent_tid;
        } fork;
        const char *name;
        /* A chain grows outwards. `inner` is 0 when `return_address` is where the allocator returns to;
         * otherwise it is the link for the frames inside this one. Ids are small, count from 1 within a
         * process image, and survive fork. */
        struct {
            uint32_t id, inner;
            uint64_t return_address;
        } call;
        /* Also a thread's stack. `chain` is the outermost link, or 0; EVENT_FREE has only an address. */
        struct {
            uint64_t address, size;
            uint32_t chain;
            uint32_t skipped; /* how many of the site's blocks go unreported for each such one, on average */
        } block;
        uint64_t thread_pointer;
        enum tracking tracking;
        enum tracker_limit limit;
        struct {
            uint64_t module_address; /* any address within the module */
            int64_t offset;          /* of the block from the thread pointer; a late one's address */
        } tls;
        struct {
            const char *name; /* "" takes the range's name away; first, so it is `name` too */
            uint64_t address, size;
        } arena;
    };
};

/* `take` returns 0, or a negative errno value that stops the producer and is passed up. */
struct event_sink {
    int (*take)(void *context, const struct event *event, struct stallmap_error *error);
    void *context;
};

static inline int event_deliver(const struct event_sink *sink, const struct event *event,
                                struct stallmap_error *error)
{
    return sink->take(sink->context, event, error);
}

#endif
