#include "resolve/stacks.h"

/* Recursion makes stacks without end. Past this many calls, they are defined anew. */
enum { CALLS_KEPT_MAX = 1 << 18 };

struct call_row {
    struct call_key {
        uint32_t caller, code;
        uint64_t cut;
    } key;
    uint32_t id;
};

uint32_t stack_id(struct table *known, struct codes *codes, struct process *process,
                  const struct backtrace *backtrace, size_t first)
{
    struct journal *journal = codes->journal;

    uint32_t id = 0;
    for (size_t i = backtrace->count; i-- > first;) {
        struct code_address call = backtrace->calls[i];
        if (call.mapping && call.mapping->module->tracker)
            continue;
        struct call_key key = {id, call_code_id(codes, process, call), !id && backtrace->cut};
        struct call_row *row = cache_row(known, TABLE_OF(struct call_row, key), CALLS_KEPT_MAX, &key, NULL);
        if (!journal_check(journal, row && key.code))
            return 0;
        if (!row->id) {
            row->id = journal_next_id(journal, ENTRY_STACK);
            journal_add(journal, ENTRY_STACK, &(struct stack_entry){row->id, key.caller, key.code, key.cut});
        }
        id = row->id;
    }
    return id;
}
