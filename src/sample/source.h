/* A live source of samples from the kernel, by any method, with the maps, forks and names that go with them.
 */
#ifndef SAMPLE_SOURCE_H
#define SAMPLE_SOURCE_H

#include "sample/event.h"

#include <stallmap/machine.h>
#include <sys/types.h>

enum source_scope {
    SCOPE_COMMAND, /* `pid` is held before exec; sampling starts at exec and follows all descendants */
    SCOPE_PROCESS, /* every thread of the running `pid`, and later descendants; starts paused */
    SCOPE_MACHINE, /* starts paused */
    SCOPE_THREAD,  /* the thread `pid` alone; starts paused */
};

struct source_request {
    const struct stallmap_machine *machine;
    enum stallmap_method method; /* AUTO tries hardware, then the timer */
    enum source_scope scope;
    pid_t pid;
    bool with_descendants;    /* for a process: also those that it has already */
    uint32_t frequency;       /* samples per second of a busy thread; 0 for the method's default */
    uint32_t stack_size;      /* bytes of user stack to copy with each sample that carries registers */
    FILE *dry_run;            /* if set, describe the events there and open none */
    bool start_paused;        /* for a command: take no samples until source_resume */
    bool kernel;              /* the timer samples the kernel too, where that is allowed */
    uint32_t fault_frequency; /* page faults to sample in a second, beside the method's own samples */
    /* For hardware methods. */
    bool beside_timer;      /* AUTO takes the timer, and the hardware sampler as well */
    bool fetches;           /* IBS: sample instruction fetches too */
    uint32_t least_latency; /* cycles below which loads are left out; 0 for the method's default */
};

struct source;

/* Maps, forks and names are reported from now on, also while paused; those that exist already are not. May
 * raise this process's soft limit on descriptors. */
int source_open(const struct source_request *request, struct source **source, struct stallmap_error *error);
void source_close(struct source *source);

enum stallmap_method source_method(const struct source *source);
/* The hardware method that runs beside the timer; AUTO if none does. */
enum stallmap_method source_second_method(const struct source *source);
/* A few words on why this method was taken, such as "no hardware sampler here", and on what it leaves out
 * here; "" if it was asked for and leaves out nothing. */
const char *source_reason(const struct source *source);
/* The rate in use, which the kernel's limit may have lowered; 0 if the method has a fixed event period. */
uint32_t source_frequency(const struct source *source);

bool source_sees_kernel(const struct source *source);

/* Lets the timer run for only one part in `one_in` of the time. Its samples weigh that much more. */
void source_thin_out(struct source *source, unsigned one_in);
int source_pause(struct source *source, struct stallmap_error *error);
int source_resume(struct source *source, struct stallmap_error *error);

/* Delivers what has arrived, ring by ring, without waiting. */
int source_drain(struct source *source, const struct event_sink *sink, struct stallmap_error *error);
/* The time after which the hardware may still hold samples back, as of the last drain; else UINT64_MAX. */
uint64_t source_complete_until(const struct source *source);

#endif
