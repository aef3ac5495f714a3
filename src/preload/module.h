/* The executable and the libraries that are loaded. */
#ifndef PRELOAD_MODULE_H
#define PRELOAD_MODULE_H

#include "base/cursor.h"
#include "preload/preload.h"

#include <link.h>

struct loaded_module {
    uintptr_t start, end;
    const uint8_t *frame_index; /* .eh_frame_hdr, or NULL */
};

bool module_find(uintptr_t address, struct loaded_module *module);
bool in_same_module(uintptr_t first, uintptr_t second);
bool is_tracker_code(uintptr_t address);
/* Tells the module at the address from others that come to be loaded there. 0 if there is none. */
uint32_t module_fingerprint(uintptr_t address);

/* The two after it need this. */
void find_runtime_modules(void);
bool is_loader_code(uintptr_t address);
bool is_libc_code(uintptr_t address);

/* The contents of one of its ELF notes; `at` is NULL if there is no such note. */
struct cursor module_note(const struct dl_phdr_info *module, const char *owner, uint32_t type);
/* How many have been unloaded so far. */
uint64_t modules_unloaded(void);

#endif
