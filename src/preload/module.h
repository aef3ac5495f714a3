/* The executable and the libraries that are loaded. */
#ifndef PRELOAD_MODULE_H
#define PRELOAD_MODULE_H

#include "base/cursor.h"
#include "preload/preload.h"

#include <link.h>

struct module {
    uintptr_t start, end;
    const uint8_t *frame_index; /* .eh_frame_hdr, or NULL */
};

bool module_find(uintptr_t address, struct module *module);
bool in_same_module(uintptr_t first, uintptr_t second);
bool is_tracker_code(uintptr_t address);
/* The contents of one of its ELF notes; `at` is NULL if there is no such note. */
struct cursor module_note(const struct dl_phdr_info *module, const char *owner, uint32_t type);
/* How many have been unloaded so far. */
uint64_t modules_unloaded(void);

#endif
