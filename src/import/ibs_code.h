/* Finds the code that a dump's samples were taken in. */
#ifndef IMPORT_IBS_CODE_H
#define IMPORT_IBS_CODE_H

#include "base/intern.h"
#include "base/vec.h"
#include "binary/binary.h"
#include "import/ibs_dump.h"
#include "sample/event.h"

struct code_file {
    const char *path;
    struct file_identity identity;
    bool tried;
    struct binary *binary; /* NULL until it is needed, and if it cannot be read */
};

/* Where a file was in a process, from `time` until a later placement covers it. */
struct placement {
    uint64_t time, start, size;
    struct code_file *file; /* NULL for memory that is no file's */
    uint64_t file_offset;
    bool biased; /* `bias` is known; otherwise it follows from `file_offset` */
    uint64_t bias;
};

struct ibs_code {
    struct table processes, files;
    struct intern_pool strings;
    size_t placement_count;
};

/* Reads DUMP.maps. Without one, takes libraries from `library_map` if that is not NULL, and searches for the
 * place of `program`, or of the dump's own program if that is NULL. Free it after a failure too. */
int ibs_code_init(struct ibs_code *code, struct ibs_dump *dump, const char *library_map, const char *program,
                  struct stallmap_error *error);
void ibs_code_free(struct ibs_code *code);

/* The sample's user-mode instruction address; 0 if it has no valid one. */
uint64_t ibs_code_address(const struct ibs_dump_record *record);
/* The file that held it, and its link-time address there; NULL if unknown. */
struct binary *ibs_code_find(struct ibs_code *code, const struct ibs_dump_record *record, uint64_t *address);

/* For ibs_layout.c, which works the layout out for dumps that have no maps. */

struct ibs_code ibs_code_empty(void);
/* Returns 1, 0 if there is no DUMP.maps, or an error. */
int ibs_code_read_maps(struct ibs_code *code, const struct ibs_dump *dump, struct stallmap_error *error);
/* NULL when out of memory. */
struct code_file *ibs_code_file(struct ibs_code *code, const char *path,
                                const struct file_identity *identity);
/* Call it in order of time. */
int ibs_code_place(struct ibs_code *code, uint32_t pid, struct placement placement,
                   struct stallmap_error *error);

#endif
