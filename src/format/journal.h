/* Where the recorder's parts write their entries.
 *
 * Naming one sample defines threads, code, types and objects as it goes. Rather than pass a failure up
 * through each of those steps, the journal keeps the first one. */
#ifndef FORMAT_JOURNAL_H
#define FORMAT_JOURNAL_H

#include "base/error.h"
#include "base/intern.h"
#include "format/entry.h"

struct journal {
    struct entry_sink sink; /* without a function, entries are dropped */
    struct stallmap_error failure;
    struct intern_pool pool; /* what entries refer to */
    struct table notes;
    uint32_t last_id[ENTRY_KINDS];
};

struct journal journal_start(struct entry_sink sink);
void journal_free(struct journal *journal);

void journal_add(struct journal *journal, enum entry_kind kind, const void *body);
/* Adds a note, unless the same one was already given. */
void journal_note(struct journal *journal, const char *format, ...) PRINTF_LIKE(2, 3);
/* Interned; "" when out of memory. */
const char *journal_text(struct journal *journal, const char *format, ...) PRINTF_LIKE(2, 3);

static inline uint32_t journal_next_id(struct journal *journal, enum entry_kind kind)
{
    return ++journal->last_id[kind];
}

/* Notes that memory ran out unless `succeeded`, and returns that. */
static inline bool journal_check(struct journal *journal, bool succeeded)
{
    if (!succeeded && !journal->failure.code)
        (void)fail_memory(&journal->failure);
    return succeeded;
}

/* 0, or the first failure. */
static inline int journal_status(const struct journal *journal, struct stallmap_error *error)
{
    if (journal->failure.code && error)
        *error = journal->failure;
    return -journal->failure.code;
}

#endif
