/* What the files behind holders.h share. Running out of memory costs names. */
#ifndef BINARY_HOLDERS_FINDER_H
#define BINARY_HOLDERS_FINDER_H

#include "base/arena.h"
#include "base/intern.h"
#include "binary/holders/holders.h"

struct holder_finder {
    struct intern_pool texts;
    struct arena arena;
    struct table layouts; /* slots.c */
    struct table roots;   /* roots.c */
    /* Decoded functions are large, so these are dropped now and then. */
    struct arena code_arena;
    struct table functions, terms;
    size_t code_bytes, accessor_allowance;
};

void finder_drop_code(struct holder_finder *finder);

#endif
