/* Takes samples with their data addresses, by any method that perf_event_open offers. See docs/library.md. */
#ifndef STALLMAP_SAMPLER_H
#define STALLMAP_SAMPLER_H

#include <stallmap/machine.h>
#include <stallmap/sample.h>
#include <sys/types.h>

struct stallmap_sampler;

enum stallmap_sampler_scope {
    STALLMAP_SAMPLER_THREAD,  /* the thread `pid` alone; 0 is the caller */
    STALLMAP_SAMPLER_PROCESS, /* every thread of `pid`, and later descendants; 0 is the caller's */
    STALLMAP_SAMPLER_COMMAND, /* a prepared stallmap_command and its descendants; starts by itself at exec */
    STALLMAP_SAMPLER_MACHINE, /* whatever runs on `cpus` */
};

enum stallmap_sampler_flag {
    STALLMAP_SAMPLER_CYCLES = 1 << 0,      /* IBS: the period counts cycles, not dispatched ops */
    STALLMAP_SAMPLER_NO_JITTER = 1 << 1,   /* IBS fetch and SPE: do not randomise the period */
    STALLMAP_SAMPLER_FETCHES = 1 << 2,     /* IBS: sample instruction fetches instead of ops */
    STALLMAP_SAMPLER_KERNEL = 1 << 3,      /* kernel mode too */
    STALLMAP_SAMPLER_MEMORY_ONLY = 1 << 4, /* deliver only samples that have a data address */
};

struct stallmap_sampler_options {
    size_t struct_size;
    const struct stallmap_machine *machine;
    enum stallmap_method method; /* AUTO is the best hardware that opens, else the timer */
    enum stallmap_sampler_scope scope;
    pid_t pid;
    uint32_t flags;  /* enum stallmap_sampler_flag */
    const int *cpus; /* sample on these only; by default on all */
    size_t cpu_count;
    uint64_t period;        /* ops, cycles, fetches or accesses between samples; nanoseconds for the timer */
    uint32_t least_latency; /* cycles below which the hardware leaves loads out, where it can */
    uint32_t wakeup;        /* samples in one buffer that end a wait; 1 by default */
    size_t buffer_size;     /* bytes for each CPU, or for the one thread; 1 MiB by default */
    int signal;             /* sent to the sampled thread at each sample; needs the thread scope */
    FILE *dry_run;          /* if set, describe the events there and open none */
};

struct stallmap_sampler_status {
    size_t struct_size;
    enum stallmap_method method;
    bool running;
    uint64_t period;    /* as the hardware rounded it */
    size_t buffer_size; /* as the locked-memory limit allowed */
    uint64_t pending;   /* samples not read yet */
    /* Of what was read since the sampler was opened or reset. */
    uint64_t samples; /* all, delivered or not */
    uint64_t memory;  /* loads and stores with a valid address */
    uint64_t stores;  /* the stores among those */
    uint64_t lost, throttles;
};

/* The sampler starts stopped. `options` may be NULL, which samples the calling thread. */
STALLMAP_API int stallmap_sampler_open(const struct stallmap_sampler_options *options,
                                       struct stallmap_sampler **sampler, struct stallmap_error *error);
STALLMAP_API void stallmap_sampler_close(struct stallmap_sampler *sampler);

/* Stopping keeps unread samples and the rest of the period. Both are safe in a signal handler. */
STALLMAP_API int stallmap_sampler_start(struct stallmap_sampler *sampler, struct stallmap_error *error);
STALLMAP_API int stallmap_sampler_stop(struct stallmap_sampler *sampler, struct stallmap_error *error);
/* Read first: the timer and SPE give pending samples the new period. Threads that were born since the sampler
 * was opened go on at the one that they inherited. */
STALLMAP_API int stallmap_sampler_set_period(struct stallmap_sampler *sampler, uint64_t period,
                                             struct stallmap_error *error);

/* Waits up to `timeout_ms` (-1: without limit) for the wake-up threshold. False after a timeout or a signal,
 * or when all that was sampled has ended. */
STALLMAP_API bool stallmap_sampler_wait(struct stallmap_sampler *sampler, int timeout_ms);
/* For an event loop: polls readable once each time that the threshold is crossed. Do not close it. */
STALLMAP_API int stallmap_sampler_fd(const struct stallmap_sampler *sampler);

/* Visits the samples that have arrived, buffer by buffer, without waiting. `sample` lasts for the one call.
 * A negative result from `visit` ends the walk and is returned; later samples stay pending. With a hardware
 * method in the thread scope it is safe in a signal handler. */
STALLMAP_API int stallmap_sampler_read(struct stallmap_sampler *sampler,
                                       int (*visit)(const struct stallmap_sample *sample, void *context),
                                       void *context, struct stallmap_error *error);
/* During a visit, what the hardware wrote, in any alignment: for IBS the 32-bit capability word and then the
 * 64-bit registers in the kernel's order, for SPE the record's packets. NULL for other methods. */
STALLMAP_API const void *stallmap_sampler_raw(const struct stallmap_sampler *sampler, size_t *size);

/* Discards the pending samples and zeroes the counts. */
STALLMAP_API int stallmap_sampler_reset(struct stallmap_sampler *sampler, struct stallmap_error *error);
STALLMAP_API void stallmap_sampler_get_status(struct stallmap_sampler *sampler,
                                              struct stallmap_sampler_status *status);

#endif
