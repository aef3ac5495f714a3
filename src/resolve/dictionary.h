/* Gives objects, variables and types their ids, and defines each the first time it is used. */
#ifndef RESOLVE_DICTIONARY_H
#define RESOLVE_DICTIONARY_H

#include "binary/holders/holders.h"
#include "format/journal.h"

struct dictionary {
    struct journal *journal;
    struct table objects, variables, types, holders; /* zeroed at first */
};

void dictionary_free(struct dictionary *dictionary);
/* Call when binaries were closed. What is still needed gets defined again. */
void dictionary_forget_types(struct dictionary *dictionary);

/* A copy that outlasts the binary whose text it is, and is interned. NULL stays NULL. */
static inline const char *kept_text(struct journal *journal, const char *text)
{
    return text ? journal_text(journal, "%s", text) : NULL;
}

/* `object`'s strings and site must be interned; its id is filled in. Equal objects get one id. */
uint32_t object_id(struct dictionary *dictionary, struct object_entry object, uint64_t distinction);
/* Records an object's variable, unless that is unchanged. The expression must be interned, or NULL. */
void set_holder(struct dictionary *dictionary, uint32_t object, struct holder holder);
uint32_t variable_id(struct dictionary *dictionary, const char *name, const struct type *type);

#endif
