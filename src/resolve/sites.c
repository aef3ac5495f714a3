#include "resolve/sites.h"

enum {
    RETURNS_MAX = 32,
    TAIL_CALLS_MAX = 4,
    /* Deep enough to get past a program's own wrappers, and shallow enough that one site stays one object. */
    SITE_FRAMES = 6,
};

/* The calls and tail jumps that led to the allocator, innermost first. */
struct calls {
    struct code_address items[RETURNS_MAX * (2 * TAIL_CALLS_MAX + 1)];
    size_t count;
};

/* A server's workers, and each run of a compiler, allocate through the same chains and calls. */
struct known_site {
    uint64_t chain_hash;
    struct site site;
};

struct known_call {
    struct {
        const struct binary *binary;
        uint64_t return_address, callee;
    } key;
    uint64_t jumps[TAIL_CALLS_MAX];
    size_t count;
    const char *imported;
};

struct sites sites_start(struct codes *codes, struct dictionary *dictionary)
{
    return (struct sites){codes->journal, codes, dictionary, TABLE_OF(struct known_site, chain_hash),
                          TABLE_OF(struct known_call, key)};
}

void sites_clear(struct sites *sites)
{
    table_free(&sites->known_sites);
    table_free(&sites->known_calls);
}

static struct known_call follow_call(struct sites *sites, struct linked_address call,
                                     struct linked_address callee)
{
    struct known_call wanted = {
        .key = {call.binary, call.address + 1, callee.binary == call.binary ? callee.address : 0}};
    bool added = false;
    struct known_call *known = table_get(&sites->known_calls, &wanted.key, &added);
    if (!journal_check(sites->journal, known))
        return wanted;
    if (added)
        known->count = binary_tail_calls(call.binary, wanted.key.return_address, wanted.key.callee,
                                         known->jumps, TAIL_CALLS_MAX, &known->imported);
    return *known;
}

static void add_jumps(struct calls *calls, const struct process *process, const uint64_t *jumps, size_t count,
                      uint64_t bias)
{
    for (size_t i = 0; i < MIN(count, TAIL_CALLS_MAX); i++)
        calls->items[calls->count++] = code_at(process, jumps[i] + bias);
}

/* The wrapper that was called is in another module, and may itself have ended in a jump. */
static void add_imported_jumps(const struct process *process, const char *symbol,
                               struct linked_address callee, struct calls *calls)
{
    VEC_EACH (range, &process->mappings.ranges) {
        const struct mapping *mapping = range->value;
        if (!mapping->executable || mapping->module->runtime)
            continue;
        struct linked_address linked = link_code(process, (struct code_address){mapping, range->start});
        uint64_t function = linked.binary ? binary_exported(linked.binary, symbol) : 0, jumps[TAIL_CALLS_MAX];
        if (!function)
            continue;
        size_t count = binary_tail_calls_from(linked.binary, function,
                                              callee.binary == linked.binary ? callee.address : 0, jumps,
                                              TAIL_CALLS_MAX);
        add_jumps(calls, process, jumps, count, linked.bias);
        return;
    }
}

static void list_calls(struct sites *sites, const struct process *process, uint32_t chain,
                       struct calls *calls)
{
    struct code_address returns[RETURNS_MAX];
    size_t depth = 0;
    for (; chain && chain < process->links.count && depth < RETURNS_MAX;
         chain = process->links.items[chain].inner)
        returns[depth++] = process->links.items[chain].return_address;
    struct linked_address callee = {0};
    while (depth--) {
        struct code_address call = {returns[depth].mapping, returns[depth].address - 1};
        if (!call.mapping)
            break;
        struct linked_address linked = link_code(process, call);
        if (linked.binary && !call.mapping->module->runtime) {
            struct known_call known = follow_call(sites, linked, callee);
            if (known.imported)
                add_imported_jumps(process, known.imported, callee, calls);
            add_jumps(calls, process, known.jumps, known.count, linked.bias);
        }
        calls->items[calls->count++] = call;
        callee = linked;
    }
}

static bool repeats_a_function(const struct frame *kept, size_t count, const struct frame *frame)
{
    for (size_t i = 0; i < count; i++)
        if (kept[i].function == frame->function && kept[i].file == frame->file)
            return true;
    return false;
}

/* Keeps the program's own frames, up to where it recurses: each path through a tree is not a site. */
static size_t choose_frames(struct sites *sites, const struct frames *frames, bool with_library,
                            struct frame *kept)
{
    size_t count = 0;
    for (size_t i = 0; i < frames->count && count < SITE_FRAMES; i++) {
        const struct frame *frame = &frames->items[i];
        if (frame->library && !with_library)
            continue;
        kept[count].function = journal_text(sites->journal, "%s", frame->function);
        kept[count].file = frame->file ? journal_text(sites->journal, "%s", frame->file) : NULL;
        kept[count].line = frame->line;
        kept[count].column = frame->column;
        kept[count].library = frame->library;
        if (repeats_a_function(kept, count, &kept[count]))
            break;
        count++;
    }
    return count;
}

enum type_search { FOLLOW_RESULT, FIND_CONTAINER, SEARCH_OVER };

/* While wrappers hand the block on, the first that gives it a type decides. Past them, a container of the
 * standard library may say what it holds. */
static const struct type *allocated_type(const struct process *process, struct code_address call,
                                         bool in_library, enum type_search *search)
{
    struct linked_address linked = link_code(process, call);
    bool passed_on = false;
    const struct type *type = linked.binary && *search == FOLLOW_RESULT
                                  ? binary_allocated_type(linked.binary, linked.address, &passed_on)
                                  : NULL;
    if (linked.binary && !type && !passed_on)
        type = binary_container_type(linked.binary, linked.address);
    *search = type ? SEARCH_OVER : passed_on ? FOLLOW_RESULT : in_library ? FIND_CONTAINER : SEARCH_OVER;
    return type;
}

static struct site describe_site(struct sites *sites, const struct process *process, uint32_t chain)
{
    struct calls calls;
    calls.count = 0;
    list_calls(sites, process, chain, &calls);
    struct site site = {0};
    struct frames frames;
    frames.count = 0;
    struct frame kept[SITE_FRAMES];
    memset(kept, 0, sizeof kept); /* their padding is interned too */
    enum type_search search = FOLLOW_RESULT;
    size_t count = 0;
    for (size_t i = 0; i < calls.count && count < SITE_FRAMES; i++) {
        if (!calls.items[i].mapping || calls.items[i].mapping->module->runtime) {
            /* operator new returns its block, but fopen and getline keep theirs. */
            if (search == FOLLOW_RESULT && calls.items[i].mapping &&
                starts_with(calls.items[i].mapping->module->name, "libc."))
                search = SEARCH_OVER;
            continue;
        }
        frames_append(sites->codes, process, calls.items[i], &frames);
        if (search != SEARCH_OVER)
            site.type =
                allocated_type(process, calls.items[i], frames.items[frames.count - 1].library, &search);
        count = choose_frames(sites, &frames, false, kept);
        if (count && strcmp(kept[count - 1].function, "main") == 0)
            break;
    }
    if (!count) {
        frames.count = 0;
        for (size_t i = 0; i < calls.count; i++)
            frames_append(sites->codes, process, calls.items[i], &frames);
        count = choose_frames(sites, &frames, true, kept);
    }
    const struct frame *interned = intern_bytes(&sites->journal->pool, kept, count * sizeof *kept);
    struct object_entry object = {.kind = STALLMAP_OBJECT_HEAP,
                                  .named = true,
                                  .site = interned,
                                  .site_count = count,
                                  .holds =
                                      site.type ? journal_text(sites->journal, "%s", site.type->name) : NULL};
    if (count && journal_check(sites->journal, interned))
        site.object = object_id(sites->dictionary, object, (uintptr_t)object.holds);
    return site;
}

struct site site_of(struct sites *sites, const struct process *process, uint32_t chain)
{
    if (!chain || chain >= process->links.count)
        return (struct site){0};
    bool added = false;
    struct known_site *known = table_get(&sites->known_sites, &process->links.items[chain].hash, &added);
    if (!journal_check(sites->journal, known))
        return (struct site){0};
    if (added)
        known->site = describe_site(sites, process, chain);
    return known->site;
}

size_t site_calls(struct sites *sites, const struct process *process, uint32_t chain,
                  struct code_address *calls, size_t capacity)
{
    struct calls all;
    all.count = 0;
    list_calls(sites, process, chain, &all);
    memcpy(calls, all.items, MIN(all.count, capacity) * sizeof *calls);
    return MIN(all.count, capacity);
}
