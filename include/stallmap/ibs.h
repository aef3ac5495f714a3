/* Reads and writes the dumps of the AMD IBS Toolkit, without its kernel module. See docs/moving.md. */
#ifndef STALLMAP_IBS_H
#define STALLMAP_IBS_H

#include <stallmap/command.h>
#include <stallmap/machine.h>

struct stallmap_ibs_dump;

struct stallmap_ibs_dump_options {
    size_t struct_size;
    size_t record_size; /* by default it is found out, and every record is checked */
    bool annotate;      /* add each sample's source line, offset, opcode and instruction */
    /* For annotating a dump that has no PATH.maps beside it. */
    const char *library_map; /* the loader's LD_DEBUG=files,libs log */
    const char *program;     /* by default the first word of the dump's command line */
};

struct stallmap_ibs_csv_result {
    size_t struct_size;
    uint64_t rows, annotated_rows;
    uint64_t cut_at; /* the file's size if it ends within a record, else 0 */
};

STALLMAP_API int stallmap_ibs_dump_open(const char *path, const struct stallmap_ibs_dump_options *options,
                                        struct stallmap_ibs_dump **dump, struct stallmap_error *error);
STALLMAP_API void stallmap_ibs_dump_close(struct stallmap_ibs_dump *dump);

/* False for a dump of ops. */
STALLMAP_API bool stallmap_ibs_dump_has_fetches(const struct stallmap_ibs_dump *dump);
/* Writes the columns of ibs_decoder. `result` may be NULL. */
STALLMAP_API int stallmap_ibs_dump_write_csv(struct stallmap_ibs_dump *dump, FILE *out,
                                             struct stallmap_ibs_csv_result *result,
                                             struct stallmap_error *error);

struct stallmap_ibs_recorder;

/* The defaults are those of ibs_monitor. */
struct stallmap_ibs_recorder_options {
    size_t struct_size;
    const struct stallmap_machine *machine;
    const char *op_path, *fetch_path; /* naming a file turns its sampler on */
    uint64_t op_period, fetch_period; /* dispatched ops, and fetches, between samples */
    size_t buffer_size;               /* bytes for each CPU and sampler */
    uint32_t wakeup_percent;          /* how full a buffer gets before it is read */
    uint32_t timeout_ms;              /* how long a sample waits at most */
    char *const *arguments;           /* the command line and its folder, for the header */
    const char *directory;
    FILE *dry_run; /* if set, describe the events there, and open no event and no file */
};

struct stallmap_ibs_recorder_status {
    size_t struct_size;
    bool whole_machine, kernel; /* what permissions allowed: all processes or the command's; kernel mode */
    uint64_t op_samples, op_lost, fetch_samples, fetch_lost;
    uint64_t throttles; /* times that the kernel paused sampling */
};

/* `command` is prepared and not yet started; it may be NULL for a dry run. */
STALLMAP_API int stallmap_ibs_recorder_open(const struct stallmap_ibs_recorder_options *options,
                                            struct stallmap_command *command,
                                            struct stallmap_ibs_recorder **recorder,
                                            struct stallmap_error *error);
STALLMAP_API void stallmap_ibs_recorder_close(struct stallmap_ibs_recorder *recorder);

/* Once the command has been started, replaces the files and writes samples to them until it ends. */
STALLMAP_API int stallmap_ibs_recorder_run(struct stallmap_ibs_recorder *recorder,
                                           struct stallmap_error *error);
STALLMAP_API void stallmap_ibs_recorder_get_status(struct stallmap_ibs_recorder *recorder,
                                                   struct stallmap_ibs_recorder_status *status);

#endif
