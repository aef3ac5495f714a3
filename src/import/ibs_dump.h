/* The AMD IBS Toolkit's dump: a text header, then records of one size up to the end of the file. */
#ifndef IMPORT_IBS_DUMP_H
#define IMPORT_IBS_DUMP_H

#include "base/arena.h"
#include "import/window.h"
#include "sample/formats/ibs.h"

#include <stallmap/machine.h>

/* The header's lines that say which fields the hardware had. */
enum dump_flag {
    DUMP_ALWAYS,
    DUMP_BRANCH_RESYNC,
    DUMP_RETURN_MISPREDICTED,
    DUMP_BRANCH_TARGET,
    DUMP_LONG_COUNTER,
    DUMP_RIP_INVALID,
    DUMP_FUSED_BRANCH,
    DUMP_DATA4,
    DUMP_MICROCODE,
    DUMP_NODE_AND_STATE,
    DUMP_LOAD_BANK_CONFLICT,
    DUMP_STORE_BANK_CONFLICT,
    DUMP_FORWARDED,
    DUMP_FORWARDING_CANCELLED,
    DUMP_NEWER_DATA3,
    DUMP_FETCH_EXTENDED,
    DUMP_FLAG_COUNT,
};

struct ibs_dump_record {
    struct ibs_sample ibs;
    uint64_t tsc;
    int32_t tid, pid, cpu, kernel_mode;
};

struct ibs_dump {
    struct window window;
    struct ibs_sample blank; /* what all records have in common */
    unsigned stepping;
    bool flags[DUMP_FLAG_COUNT];
    const char *host, *timestamp, *directory, *command; /* "" if absent */
    uint64_t first_record;
    size_t record_size;
    bool trusted; /* the size was given, so records are not checked */
    struct arena strings;
};

bool ibs_dump_recognises(const void *head, size_t size);

/* `record_size` is 0 to find it out. Free the dump after a failure too. */
int ibs_dump_open(const struct input_file *file, size_t record_size, struct ibs_dump *dump,
                  struct stallmap_error *error);
void ibs_dump_free(struct ibs_dump *dump);

/* Returns 1, or 0 at the end. Samples that an erratum made up are passed over. */
int ibs_dump_next(struct ibs_dump *dump, struct ibs_dump_record *record, struct stallmap_error *error);
void ibs_dump_rewind(struct ibs_dump *dump);
/* Whether the file ends within a record. */
bool ibs_dump_is_cut(const struct ibs_dump *dump);

/* Writes the header for `dump`'s blank sample, stepping and strings. Check the stream for errors. */
void ibs_dump_write_header(const struct ibs_dump *dump, const struct stallmap_machine *machine, FILE *out);
void ibs_dump_write_record(const struct ibs_dump_record *record, FILE *out);

#endif
