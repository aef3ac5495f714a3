/* A kernel behind machine/gate.h for machines that we do not have. Its encodings are written from the
 * vendors' and the kernel's descriptions, and share no code with the library's decoders. */
#ifndef STANDIN_SAMPLING_STANDIN_H
#define STANDIN_SAMPLING_STANDIN_H

#include "act.h"

#include <stddef.h>

struct standin_setup {
    const char *machine; /* see kernel/machines.c */
    const char *kernel;  /* such as "6.2"; from 6.14 on IBS has swfilt */
    int paranoid;        /* the caller has no capabilities */
    size_t lockable;     /* bytes of rings; 0 for no limit */
};

/* Writes the machine's /sys and /proc to `folder`, where the library then finds them as this machine's. */
void standin_boot(const struct standin_setup *setup, const char *folder);
void standin_perform(const struct act *act);
size_t standin_open_events(void);

#endif
