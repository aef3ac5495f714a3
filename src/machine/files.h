/* Reads /sys and /proc, below the machine's sysroot if it has one. Paths are absolute, in printf form. A
 * NULL machine is this one. */
#ifndef MACHINE_FILES_H
#define MACHINE_FILES_H

#include "base/id_list.h"

#include <stallmap/machine.h>

#define PMU_FOLDER "/sys/bus/event_source/devices"

typedef VEC(char *) name_list;
#define AUTO_NAMES __attribute__((cleanup(name_list_free)))

bool machine_is_live(const struct stallmap_machine *machine);

/* A read-only descriptor, or a negative errno value. */
int machine_open_file(const struct stallmap_machine *machine, const char *path, ...) PRINTF_LIKE(2, 3);
bool machine_has(const struct stallmap_machine *machine, const char *path, ...) PRINTF_LIKE(2, 3);
/* The whole file without trailing white space, to be freed; NULL with errno set on failure. */
char *machine_read(const struct stallmap_machine *machine, const char *path, ...) PRINTF_LIKE(2, 3);
/* The decimal or 0x number that the file begins with, else `fallback`. */
int64_t machine_read_number(const struct stallmap_machine *machine, int64_t fallback, const char *path, ...)
    PRINTF_LIKE(3, 4);
/* A file such as "0-3,8". Appends to `ids`; returns 0 or a negative errno value. */
int machine_read_ids(const struct stallmap_machine *machine, id_list *ids, const char *path, ...)
    PRINTF_LIKE(3, 4);
/* A folder's entries, with box_2 before box_10. Appends to `names`; returns 0 or a negative errno value. */
int machine_list(const struct stallmap_machine *machine, name_list *names, const char *path, ...)
    PRINTF_LIKE(3, 4);
/* The numbers of a folder's entries such as cpu0 and cpu12, in no order. Appends and returns likewise. */
int machine_list_ids(const struct stallmap_machine *machine, id_list *ids, const char *prefix,
                     const char *path, ...) PRINTF_LIKE(4, 5);
/* Appends a copy. False when out of memory. */
bool name_list_add(name_list *names, const char *name);
void name_list_free(name_list *names);

/* A file of the user's, which may be a pipe. Sets `*text`, to be freed even after a failure, to all of it but
 * a byte order mark. */
int read_text_file(const char *path, char **text, struct stallmap_error *error);

/* Takes the result of a call that opens a descriptor. Moves it off 0, 1 and 2, which the host program may
 * have closed, and turns a failure into a negative errno value. */
int above_standard_streams(int fd);
/* Raises the soft limit on open files to the hard one, if it is below `wanted`. Returns whether it went up.
 */
bool make_room_for_descriptors(size_t wanted);

#endif
