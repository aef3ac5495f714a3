/* Names heap blocks that no tracker reported, as in a static program or one that was already running: by the
 * variables that point to them, and the sizes that their containers or the allocator keep. */
#ifndef RESOLVE_FOUND_BLOCKS_H
#define RESOLVE_FOUND_BLOCKS_H

#include "binary/holders/survey.h"
#include "resolve/accessor.h"
#include "resolve/dictionary.h"
#include "resolve/naming_budget.h"

enum { KEPT_SURVEYS = 8 };

/* Zeroed but for the first two members at the start. */
struct found_blocks {
    struct dictionary *dictionary;
    struct holder_finder *finder;
    struct naming_budget budget;
    struct kept_survey {
        struct survey *survey;
        uint32_t space; /* of its process */
        uint64_t time;
        struct table checked; /* its pointers that samples came near */
    } surveys[KEPT_SURVEYS];  /* the oldest first */
    size_t survey_count;
    struct table names;
    uint64_t survey_due, survey_interval;
};

struct found_block {
    struct holder holder;
    uint64_t address, size;
    const struct type *element; /* NULL if unknown */
};

/* Releases all that it holds, which points into binaries. It stays usable. */
void found_blocks_clear(struct found_blocks *blocks);

/* For an address in the anonymous memory of a live process. */
bool find_block(struct found_blocks *blocks, const struct accessor *accessor, uint64_t address,
                struct found_block *block);
/* The id of the variable's own part of `object`, which stands for the memory around the block. */
uint32_t found_object(struct found_blocks *blocks, const struct found_block *block,
                      struct object_entry object);

#endif
