/* Records where a command, a running process or the whole machine waits. */
#ifndef STALLMAP_RECORD_H
#define STALLMAP_RECORD_H

#include <stallmap/command.h>
#include <stallmap/machine.h>
#include <stallmap/sample.h>

enum stallmap_record_flag {
    STALLMAP_RECORD_MACHINE = 1 << 0,        /* every process */
    STALLMAP_RECORD_NO_HEAP = 1 << 1,        /* load nothing into the command: no allocation sites */
    STALLMAP_RECORD_NO_WATCHPOINTS = 1 << 2, /* find sharing from samples alone */
    STALLMAP_RECORD_NO_BREAKPOINTS = 1 << 3, /* leave the debug registers alone: no patterns either */
    STALLMAP_RECORD_FETCHES = 1 << 4,        /* with IBS, sample instruction fetches too */
    STALLMAP_RECORD_NO_STACKS = 1 << 5,
    /* The user did not choose `output`. So a link there is refused; and while a profile follows the recorder,
     * a file that can take no more gives a warning in that profile, where it would end the recording. */
    STALLMAP_RECORD_DEFAULT_OUTPUT = 1 << 6,
};

struct stallmap_record_options {
    size_t struct_size;
    /* What to record: a command, a process, or STALLMAP_RECORD_MACHINE, alone or while a command runs. */
    char *const *command;
    pid_t pid;      /* with its descendants, present and future */
    uint32_t flags; /* enum stallmap_record_flag */
    /* The file to write, or NULL for none. It keeps its contents until the recording has started. */
    const char *output;
    enum stallmap_method method;
    uint32_t frequency;     /* samples per second of a busy thread */
    uint32_t least_latency; /* with PEBS and SPE, leave out quicker accesses; in cycles */
    uint32_t reserved;
    double delay_seconds, duration_seconds;
    const char *rank;    /* this process's place in a parallel job */
    const char *tracker; /* the path of libstallmap-preload.so, if it is not in the usual places */
    const struct stallmap_machine *machine;
    FILE *dry_run; /* if set, stallmap_recorder_open describes the events there and gives a NULL recorder */
    /* How much profiling may slow the program: 0 for the default of 5, or INFINITY. */
    double overhead_percent;
};

struct stallmap_record_status {
    size_t struct_size;
    enum stallmap_method method;
    uint32_t reserved;
    const char *reason; /* why that method was taken; "" if it was asked for */
    double seconds;
    uint64_t samples, lost;
};

struct stallmap_recorder;

/* Sets everything up, and raises the caller's soft limit on open files. A command keeps the old limit, and is
 * held until stallmap_recorder_start. Reading a large binary later installs a handler for SIGBUS, which
 * passes on every fault but its own. */
STALLMAP_API int stallmap_recorder_open(const struct stallmap_record_options *options,
                                        struct stallmap_recorder **recorder, struct stallmap_error *error);
/* Whatever still runs goes on unprofiled. */
STALLMAP_API void stallmap_recorder_close(struct stallmap_recorder *recorder);

/* The command, or NULL. It belongs to the recorder. */
STALLMAP_API struct stallmap_command *stallmap_recorder_command(const struct stallmap_recorder *recorder);

/* Fails as stallmap_command_start does. */
STALLMAP_API int stallmap_recorder_start(struct stallmap_recorder *recorder, struct stallmap_error *error);
/* Waits some milliseconds and records what has arrived; call it in a loop. Returns 1 while there is more to
 * come, and 0 once the command or process has ended or the duration is over. */
STALLMAP_API int stallmap_recorder_step(struct stallmap_recorder *recorder, struct stallmap_error *error);
/* Stops sampling and completes the file. Call it once, also after a failed step, to release the program. */
STALLMAP_API int stallmap_recorder_finish(struct stallmap_recorder *recorder, struct stallmap_error *error);

STALLMAP_API void stallmap_recorder_status(const struct stallmap_recorder *recorder,
                                           struct stallmap_record_status *status);

/* Spells out an output name: %r is `rank`, %h the host, %p the process id and %% a percent sign. If there is
 * a rank and `pattern` holds neither %r nor %p, ".RANK" goes before the extension. The caller frees the
 * result, which is NULL when out of memory. */
STALLMAP_API char *stallmap_output_name(const char *pattern, const char *rank);
/* The rank that mpirun or srun gave this process, if it is one of several; else NULL. */
STALLMAP_API const char *stallmap_job_rank(void);

#endif
