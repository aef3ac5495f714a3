#include "resolve/sites.h"

#include "binary/names.h"

enum {
    RETURNS_MAX = 32,
    TAIL_CALLS_MAX = 4,
    CALLS_FOLLOWED_MAX = 48,
    /* Deep enough to get past a program's own wrappers, and shallow enough that one site stays one object. */
    SITE_FRAMES = 6,
    WRAPPERS_MAX = 8, /* the innermost frames of allocators, which do not count towards those */
    KEPT_MAX = SITE_FRAMES + WRAPPERS_MAX,
};

/* The calls and tail jumps that led to the allocator, innermost first. */
struct calls {
    struct code_address items[RETURNS_MAX * (2 * TAIL_CALLS_MAX + 1)];
    bool jumped[RETURNS_MAX * (2 * TAIL_CALLS_MAX + 1)];
    size_t count;
};

/* A server's workers, and each run of a compiler, allocate through the same chains. */
struct known_site {
    uint64_t key; /* the chain's hash */
    struct site site;
};

void sites_clear(struct sites *sites)
{
    table_free(&sites->known);
    table_free(&sites->origins.keys);
}

static void add_jumps(struct calls *calls, const struct process *process, const uint64_t *jumps, size_t count,
                      uint64_t bias)
{
    for (size_t i = 0; i < count; i++) {
        calls->jumped[calls->count] = true;
        calls->items[calls->count++] = code_at(process, jumps[i] + bias);
    }
}

/* False if `module` does not export the function. */
static bool add_jumps_of_export(const struct process *process, struct linked_address module,
                                const char *symbol, struct linked_address callee, struct calls *calls)
{
    uint64_t function = module.binary ? binary_exported(module.binary, symbol) : 0, jumps[TAIL_CALLS_MAX];
    if (!function)
        return false;
    size_t count = binary_tail_calls_from(
        module.binary, function, callee.binary == module.binary ? callee.address : 0, jumps, TAIL_CALLS_MAX);
    add_jumps(calls, process, jumps, count, module.bias);
    return true;
}

/* The wrapper that was called is in another module, and may itself have ended in a jump. Reading the exports
 * of every library is the last resort. */
static void add_imported_jumps(const struct process *process, const char *symbol,
                               struct linked_address callee, struct calls *calls)
{
    if (!symbol || is_allocator(symbol) || add_jumps_of_export(process, callee, symbol, callee, calls))
        return;

    RANGE_EACH (range, &process->mappings) {
        struct code_address code = {range->value, range->start};
        if (code.mapping->executable && !in_runtime(code) &&
            add_jumps_of_export(process, link_code(process, code), symbol, callee, calls))
            return;
    }
}

static void list_calls(const struct process *process, uint32_t chain, struct calls *calls)
{
    struct code_address returns[RETURNS_MAX];
    size_t depth = 0;
    for (; chain && depth < RETURNS_MAX; chain = call_link(&process->links, chain)->inner)
        returns[depth++] = call_link(&process->links, chain)->return_address;
    struct linked_address callee = {0};
    calls->count = 0;
    while (depth--) {
        struct code_address call = {returns[depth].mapping, returns[depth].address - 1};
        if (!call.mapping)
            break;
        struct linked_address linked = link_code(process, call);
        if (linked.binary && !in_runtime(call)) {
            add_imported_jumps(process, binary_called_import(linked.binary, linked.address), callee, calls);
            uint64_t jumps[TAIL_CALLS_MAX];
            size_t count =
                binary_tail_calls(linked.binary, linked.address + 1,
                                  callee.binary == linked.binary ? callee.address : 0, jumps, TAIL_CALLS_MAX);
            add_jumps(calls, process, jumps, count, linked.bias);
        }
        calls->jumped[calls->count] = false;
        calls->items[calls->count++] = call;
        callee = linked;
    }
}

/* Otherwise following the block would take long, and find neither a type nor a variable. */
static bool any_has_dwarf(const struct process *process, const struct calls *calls)
{
    for (size_t i = 0; i < calls->count; i++) {
        struct binary *binary = link_code(process, calls->items[i]).binary;
        if (binary && binary_has_dwarf(binary))
            return true;
    }
    return false;
}

static bool repeats_a_function(const struct frame *kept, size_t count, const struct frame *frame)
{
    for (size_t i = 0; i < count; i++)
        if (kept[i].function == frame->function && kept[i].file == frame->file)
            return true;
    return false;
}

struct site_frames {
    struct frame items[KEPT_MAX];
    size_t count;
    bool complete;
};

static void keep_frame(struct sites *sites, const struct frame *frame, struct frame *kept)
{
    kept->function = kept_text(sites->journal, frame->function);
    kept->file = kept_text(sites->journal, frame->file);
    kept->line = frame->line;
    kept->column = frame->column;
    kept->library = frame->library;
}

/* Keeps the program's own frames, up to where it recurses: each path through a tree is not a site. A wrapper
 * that comes twice has only called itself with another size, or was split by the compiler. */
static void choose_frames(struct sites *sites, const struct frames *frames, bool with_library,
                          struct site_frames *kept)
{
    memset(kept, 0, sizeof *kept); /* their padding is interned too */
    size_t wrappers = 0;
    for (const struct frame *frame = frames->items; frame < frames->items + frames->count && !kept->complete;
         frame++) {
        if (frame->library && !with_library)
            continue;
        keep_frame(sites, frame, &kept->items[kept->count]);
        bool is_wrapper = frame->allocator && wrappers == kept->count && wrappers < WRAPPERS_MAX;
        if (repeats_a_function(kept->items, kept->count, &kept->items[kept->count])) {
            kept->complete = !is_wrapper;
            continue;
        }
        wrappers += is_wrapper;
        kept->complete = ++kept->count == SITE_FRAMES + wrappers || strcmp(frame->function, "main") == 0;
    }
}

static bool is_library_pool(const char *function)
{
    return starts_with(function, "_obstack_") ||
           (starts_with(function, "std::pmr::") &&
            (strstr(function, "buffer_resource") || strstr(function, "pool_resource")));
}

static bool has_pool_word(const char *function)
{
    static const char *const words[] = {"arena", "pool", "chunk", "slab", "obstack", "region", "zone"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(function, words[i]))
            return true;
    return false;
}

static bool is_own_allocator(const struct frame *frame)
{
    return frame->allocator && !frame->library;
}

/* Whoever finds a pool empty makes it grow, which says nothing about what the new block will hold. So a
 * pool's site ends with the allocator that kept the block. `frames` from `first` on are those of `call`, and
 * `saw_word` is whether an earlier one was named like a pool. Gives how many frames to keep, or 0. */
static size_t end_of_pool_site(struct linked_address call, const struct frames *frames, size_t first,
                               bool passes_block_on, bool *saw_word)
{
    size_t end = first;
    bool has_word = *saw_word, is_named_pool = false;
    for (; end < frames->count && !is_named_pool; end++) {
        const struct frame *frame = &frames->items[end];
        has_word |= !frame->library && has_pool_word(frame->function);
        is_named_pool = has_word && is_own_allocator(frame);
    }
    *saw_word = has_word && !passes_block_on;
    if (is_named_pool)
        return !passes_block_on || binary_block_keeping(call.binary, call.address) ? end : 0;
    bool keeps_chunks = is_own_allocator(&frames->items[end - 1]) && !passes_block_on &&
                        binary_block_keeping(call.binary, call.address) == BLOCK_KEPT_AS_CHUNK;
    return keeps_chunks ? end : 0;
}

/* All of a library's pools are one site, which is named for their kind. */
static bool is_in_library_pool(const struct process *process, const struct calls *calls,
                               struct frames *frames)
{
    enum { DEPTH_MAX = 10 };
    for (size_t i = 0; i < MIN(calls->count, DEPTH_MAX); i++) {
        struct linked_address linked = link_code(process, calls->items[i]);
        const char *function = linked.binary ? binary_function(linked.binary, linked.address) : NULL;
        if (!function || !is_library_pool(function))
            continue;
        const char *kind = function[0] == '_'                  ? "obstack"
                           : strstr(function, "pool_resource") ? "std::pmr::pool_resource"
                                                               : "std::pmr::monotonic_buffer_resource";
        frames->items[0] = (struct frame){.function = kind, .library = true};
        frames->count = 1;
        return true;
    }
    return false;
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

/* Reads as many frames as the site needs, and finds its type on the way. Gives the last call that added a
 * frame. */
static size_t follow_calls(struct sites *sites, const struct process *process, const struct calls *calls,
                           struct frames *frames, struct site *site)
{
    enum type_search search = any_has_dwarf(process, calls) ? FOLLOW_RESULT : SEARCH_OVER;
    struct site_frames kept = {.complete = false};
    bool saw_pool = false;
    size_t last_needed = calls->count - !!calls->count;
    for (size_t i = 0; i < calls->count && !kept.complete; i++) {
        struct code_address call = calls->items[i];
        if (!call.mapping || in_runtime(call)) {
            /* operator new returns its block, but fopen and getline keep theirs. */
            if (search == FOLLOW_RESULT && call.mapping && starts_with(call.mapping->module->name, "libc."))
                search = SEARCH_OVER;
            continue;
        }
        size_t first = frames->count;
        frames_append_from(sites->codes, process, call,
                           i + 1 < calls->count ? calls->items[i + 1] : (struct code_address){0}, frames);
        if (search != SEARCH_OVER)
            site->type = allocated_type(process, call, frames->items[frames->count - 1].library, &search);
        size_t end =
            end_of_pool_site(link_code(process, call), frames, first, search == FOLLOW_RESULT, &saw_pool);
        if ((site->entry.pool = end)) {
            frames->count = end;
            site->type = NULL;
            return i;
        }
        size_t before = kept.count;
        choose_frames(sites, frames, false, &kept);
        last_needed = kept.count > before ? i : last_needed;
    }
    return last_needed;
}

/* How many return addresses it takes to know the calls up to `last`. A jump is known from the call after it.
 */
static size_t returns_up_to(const struct calls *calls, size_t last)
{
    size_t count = 1;
    for (size_t i = 0; i < last; i++)
        count += !calls->jumped[i];
    return count;
}

static struct holders holders_through(struct sites *sites, const struct process *process,
                                      const struct calls *calls, size_t count)
{
    if (!any_has_dwarf(process, calls))
        return (struct holders){0};
    struct allocating_call linked_calls[CALLS_FOLLOWED_MAX];
    count = MIN(count, COUNT_OF(linked_calls));
    for (size_t i = 0; i < count; i++) {
        struct linked_address linked = link_code(process, calls->items[i]);
        linked_calls[i] = (struct allocating_call){linked.binary, linked.address};
    }
    return holders_of_allocation(sites->finder, linked_calls, count);
}

/* The arrays of Fortran's `allocate(a(n), b(n))` have one line and column, so only their names differ. */
static const char *site_distinction(struct sites *sites, const struct process *process,
                                    const struct calls *calls, const char *file, const struct type *type)
{
    const char *ending = file ? strrchr(file_name_of(file), '.') : NULL;
    const char *text = ending && strncasecmp(ending, ".f", 2) == 0
                           ? holders_through(sites, process, calls, MIN(calls->count, 1)).nearest.expression
                           : NULL;
    return kept_text(sites->journal, text ?: type ? type->name : NULL);
}

static struct site describe_site(struct sites *sites, const struct process *process, uint32_t chain)
{
    struct calls calls;
    list_calls(process, chain, &calls);
    struct frames frames;
    frames.count = 0;
    struct site site = {.entry.pool = is_in_library_pool(process, &calls, &frames)};
    bool with_library = site.entry.pool;
    size_t last_needed =
        site.entry.pool ? calls.count - 1 : follow_calls(sites, process, &calls, &frames, &site);
    struct site_frames kept;
    choose_frames(sites, &frames, with_library, &kept);
    if (!kept.count) {
        frames.count = 0;
        for (size_t i = 0; i < calls.count; i++)
            frames_append(sites->codes, process, calls.items[i], &frames);
        choose_frames(sites, &frames, true, &kept);
    }
    const struct frame *interned =
        intern_bytes(&sites->journal->pool, kept.items, kept.count * sizeof *kept.items);
    struct object_entry object = {
        .kind = STALLMAP_OBJECT_HEAP,
        .named = true,
        .site = interned,
        .site_count = kept.count,
        .holds = site_distinction(sites, process, &calls, kept.count ? kept.items[0].file : NULL, site.type),
        .pool = site.entry.pool,
        .name_from = site.entry.pool ? (uint32_t)kept.count : 1};
    site.entry = object;
    if (kept.count && journal_check(sites->journal, interned))
        site.object = object_id(sites->dictionary, object, (uintptr_t)object.holds);
    note_site_origin(&sites->origins, site.object, process, chain, returns_up_to(&calls, last_needed));
    return site;
}

struct site site_of(struct sites *sites, const struct process *process, uint32_t chain)
{
    if (!call_link(&process->links, chain)->hash)
        return (struct site){0};
    bool added = false;
    struct known_site *known =
        LASTING_ROW(&sites->known, struct known_site, &call_link(&process->links, chain)->hash, &added);
    if (!journal_check(sites->journal, known))
        return (struct site){0};
    if (added)
        known->site = describe_site(sites, process, chain);
    return known->site;
}

struct holders holders_of_chain(struct sites *sites, const struct process *process, uint32_t chain)
{
    struct calls calls;
    list_calls(process, chain, &calls);
    return holders_through(sites, process, &calls, calls.count);
}
