/* Changes what the loader finds under a name in a library's symbol table, from now on. */
#ifndef PRELOAD_SYMBOLS_H
#define PRELOAD_SYMBOLS_H

#include "preload/preload.h"

#include <link.h>

struct dynamic_symbols {
    uintptr_t bias;
    ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *hashes;
    /* The pages that hold it, and their usual protection. */
    uintptr_t start, size;
    int protection;
};

/* Makes the table of the library at `address` writable. False if that is refused. */
bool symbols_open(struct dynamic_symbols *table, uintptr_t address);
void symbols_close(const struct dynamic_symbols *table);
/* If `name` stands for `old` there, it will stand for `replacement`; with NULL, the loader looks further. */
void symbols_redirect(const struct dynamic_symbols *table, const char *name, const void *old,
                      const void *replacement);

#endif
