/* Recovers the functions that left no frame because they ended in a jump. A frame is claimed only if every
 * chain of jumps to the goal passes through it. */
#include "binary/decode/routine.h"
#include "binary/internal.h"
#include "binary/names.h"

enum { CHAIN_MAX = 8, EXITS_MAX = 64, VISITS_MAX = 256 };

struct jump_chain {
    uint64_t jumps[CHAIN_MAX]; /* outermost first */
    uint64_t functions[CHAIN_MAX];
    size_t length;
};

struct known_jumps {
    struct jumps_key {
        uint64_t function, goal;
    } key;
    uint64_t jumps[CHAIN_MAX]; /* innermost first */
    size_t count;
};

struct jump_search {
    struct binary *binary;
    uint64_t goal;   /* where the inner frame's function starts; 0 for the allocator */
    bool any_import; /* the inner frame may be another module's, whose name we are not told */
    struct jump_chain path, agreed;
    size_t chains_found, visits;
    bool goal_found;
};

/* Whether two addresses are in one function, or in parts that the compiler split from one. */
static bool same_function(struct binary *binary, uint64_t one, uint64_t other)
{
    const struct symbol *a = symbol_at(binary, SYMBOL_CODE, one), *b = symbol_at(binary, SYMBOL_CODE, other);
    if (!a || !b || a == b)
        return a ? a == b : one == other;
    size_t length = symbol_stem_length(a->raw);
    return (a->raw[length] == '.' || b->raw[symbol_stem_length(b->raw)] == '.') &&
           length == symbol_stem_length(b->raw) && memcmp(a->raw, b->raw, length) == 0;
}

static bool is_goal(const struct jump_search *search, struct destination destination)
{
    if (search->goal)
        return destination.address && same_function(search->binary, destination.address, search->goal);
    return is_allocator(destination.import) ||
           (search->any_import && destination.import && !destination.address);
}

/* Keeps the outer part that all chains have in common. One that ends in a jump that we cannot follow counts
 * too, since it may lead to the goal. */
static void note_chain(struct jump_search *search)
{
    struct jump_chain *agreed = &search->agreed;
    if (!search->chains_found++)
        *agreed = search->path;
    size_t common = 0;
    for (; common < MIN(agreed->length, search->path.length); common++) {
        if (agreed->functions[common] != search->path.functions[common])
            break;
        /* Which of its jumps the function took is not known: its entry stands for them. */
        if (agreed->jumps[common] != search->path.jumps[common])
            agreed->jumps[common] = agreed->functions[common];
    }
    agreed->length = common;
}

/* `part` is the function that ends the path, or a piece split from it. */
static void follow_exits(struct jump_search *search, uint64_t part)
{
    struct jump_chain *path = &search->path;
    const struct routine *routine = binary_routine(search->binary, part);
    size_t count = routine && search->visits++ < VISITS_MAX ? routine->exits.count : 0;
    size_t last = path->length - 1;
    for (size_t i = 0; i < MIN(count, EXITS_MAX); i++) {
        struct destination next = named_destination(search->binary, routine->exits.items[i]);
        path->jumps[last] = routine->exits.items[i].instruction;
        bool seen = false;
        for (size_t j = 0; j < last; j++)
            seen |= path->functions[j] == next.address;
        if (is_goal(search, next)) {
            search->goal_found = true;
            note_chain(search);
        } else if (!next.address && !next.import) {
            note_chain(search);
        } else if (next.address && same_function(search->binary, next.address, path->functions[last])) {
            if (part == path->functions[last] && next.address != part)
                follow_exits(search, next.address);
        } else if (next.address && !seen && path->length < CHAIN_MAX) {
            path->functions[path->length++] = next.address;
            follow_exits(search, next.address);
            path->length--;
        }
    }
    if (!routine || search->visits > VISITS_MAX || count > EXITS_MAX || path->length == CHAIN_MAX ||
        routine->jumps_through_pointer) {
        /* A switch jumps through a pointer too, so a known jump keeps its line. */
        bool known = last < search->agreed.length && search->agreed.functions[last] == path->functions[last];
        path->jumps[last] = known ? search->agreed.jumps[last] : path->functions[last];
        note_chain(search);
    }
}

static void find_chain(struct binary *binary, struct known_jumps *row)
{
    uint64_t function = row->key.function, goal = row->key.goal;
    const struct symbol *symbol = symbol_at(binary, SYMBOL_CODE, function);
    if (goal ? same_function(binary, function, goal) : symbol && is_allocator(symbol->raw))
        return;
    struct jump_search search = {0};
    for (int pass = 0; pass < (goal ? 1 : 2) && !search.goal_found; pass++) {
        search = (struct jump_search){binary, goal, .any_import = pass,
                                      .path = {.functions = {function}, .length = 1}};
        follow_exits(&search, function);
    }
    for (; search.goal_found && row->count < search.agreed.length; row->count++)
        row->jumps[row->count] = search.agreed.jumps[search.agreed.length - 1 - row->count];
}

size_t binary_tail_calls_from(struct binary *binary, uint64_t function, uint64_t callee, uint64_t *jumps,
                              size_t capacity)
{
    struct span goal = {0};
    if (callee && (!routine_bounds(binary, callee, &goal) || goal.start == function))
        return 0;
    bool added;
    struct jumps_key key = {function, goal.start};
    struct known_jumps *row = CACHE_ROW(&binary->jump_chains, struct known_jumps, &key, &added);
    if (!row)
        return 0;
    if (added)
        find_chain(binary, row);
    size_t count = MIN(row->count, capacity);
    memcpy(jumps, row->jumps, count * sizeof *jumps);
    return count;
}

size_t binary_tail_calls(struct binary *binary, uint64_t return_address, uint64_t callee, uint64_t *jumps,
                         size_t capacity)
{
    struct transfer call;
    uint64_t function =
        call_before(binary, return_address, &call) ? transfer_destination(binary, call).address : 0;
    return function ? binary_tail_calls_from(binary, function, callee, jumps, capacity) : 0;
}
