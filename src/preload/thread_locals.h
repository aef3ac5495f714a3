/* Says where modules have their thread-local data. */
#ifndef PRELOAD_THREAD_LOCALS_H
#define PRELOAD_THREAD_LOCALS_H

#include "preload/preload.h"

/* Of the modules that the program started with: theirs lies at one offset from every thread's pointer. */
void report_static_thread_locals(void);
/* For a block that the loader has allocated. A library loaded later gets one in each thread, at first use. */
void report_if_thread_local(uintptr_t address, size_t size, uint32_t chain);

#endif
