/* Under the signal method, says what is mapped where, as the kernel otherwise would. It opens no file, which
 * would take a descriptor from under the program's other threads. */
#ifndef PRELOAD_MAPS_H
#define PRELOAD_MAPS_H

#include "preload/preload.h"

/* The loader allocates between mapping a library and running its code, which is the time to call this. */
void report_new_modules(void);
/* Takes the arguments of an mmap that succeeded. */
void report_mapping(uintptr_t start, size_t size, int protection, int flags, int fd, off_t offset);

#endif
