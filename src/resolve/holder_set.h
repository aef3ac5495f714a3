/* The different names that the blocks of one object were found to have. */
#ifndef RESOLVE_HOLDER_SET_H
#define RESOLVE_HOLDER_SET_H

#include "resolve/dictionary.h"

/* Zeroed, it is empty. Its strings are the journal's. */
struct holder_set {
    struct holder items[HOLDERS_MAX];
    size_t count;
    bool overflowed;
};

/* Names that differ only in their indices become one: `rows[0]` and `rows[1]` give `rows[i]`. */
void holder_set_add(struct holder_set *set, struct journal *journal, struct holder holder);
/* "a", or "a or b". Its expression is NULL if there are none, or too many. */
struct holder holder_set_joined(const struct holder_set *set, struct journal *journal);

#endif
