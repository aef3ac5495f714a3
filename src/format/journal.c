#include "format/journal.h"

enum { NOTES_MAX = 200 };

struct journal journal_start(struct entry_sink sink)
{
    return (struct journal){.sink = sink, .notes = {.row_size = sizeof(char *), .key_size = sizeof(char *)}};
}

void journal_free(struct journal *journal)
{
    table_free(&journal->notes);
    intern_pool_free(&journal->pool);
}

void journal_add(struct journal *journal, enum entry_kind kind, const void *body)
{
    if (!journal->failure.code && journal->sink.take)
        entry_deliver(&journal->sink, kind, body, &journal->failure);
}

static const char *text_of(struct journal *journal, const char *format, va_list arguments)
{
    char text[4096];
    vsnprintf(text, sizeof text, format, arguments);
    const char *kept = intern(&journal->pool, text);
    return journal_check(journal, kept) ? kept : "";
}

const char *journal_text(struct journal *journal, const char *format, ...)
{
    return WITH_ARGUMENTS(format, text_of(journal, format, arguments));
}

void journal_note(struct journal *journal, const char *format, ...)
{
    const char *text = WITH_ARGUMENTS(format, text_of(journal, format, arguments));
    bool added = false;
    if (journal->notes.count < NOTES_MAX &&
        journal_check(journal, table_get(&journal->notes, &text, &added)) && added)
        journal_add(journal, ENTRY_NOTE, &(struct note_entry){.text = text});
}
