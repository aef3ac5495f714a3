/* The executable and the libraries that are loaded. */
#ifndef PRELOAD_MODULE_H
#define PRELOAD_MODULE_H

#include "preload/preload.h"

struct module {
    uintptr_t start, end;
    const uint8_t *frame_index; /* .eh_frame_hdr, or NULL */
};

bool module_find(uintptr_t address, struct module *module);
bool in_same_module(uintptr_t first, uintptr_t second);
bool is_tracker_code(uintptr_t address);
/* How many have been unloaded so far. */
uint64_t modules_unloaded(void);

#endif
