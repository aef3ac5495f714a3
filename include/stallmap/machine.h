/* The machine that is asked about: this one, or a saved copy of another's /sys and /proc. */
#ifndef STALLMAP_MACHINE_H
#define STALLMAP_MACHINE_H

#include <stallmap/base.h>

struct stallmap_machine;

/* `sysroot` is a folder that holds sys/ and proc/, or NULL for this machine. Functions that take a machine
 * also accept NULL for this one. A machine must outlive whatever was opened with it. */
STALLMAP_API int stallmap_machine_open(const char *sysroot, struct stallmap_machine **machine,
                                       struct stallmap_error *error);
STALLMAP_API void stallmap_machine_close(struct stallmap_machine *machine);

#endif
