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
/* Before booting: keeps this machine's CPUs and its software events, and samples the programs that
 * standin.counted() builds. Their operations wait in the log until standin_catch_up. */
void standin_go_live(const char *log_path);
void standin_catch_up(void);
/* Sets where the access found its data, and how long that took. */
void standin_serve(struct act *act);
void standin_perform(const struct act *act);
size_t standin_open_events(void);
/* If set, is called before each open. */
extern void (*standin_before_open)(void);

#endif
