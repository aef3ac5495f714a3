/* Follows what an allocator returned to the variables, fields and return value that receive it. */
#include "binary/names.h"
#include "binary/traced_frame.h"

enum {
    LOOK_BACK = 40,  /* instructions before the call, which compute its arguments and the destination */
    STEPS_MAX = 256, /* after it, on all paths together */
    STEPS_ONCE_TYPED = 64,
    FORKS_MAX = 8,
    SIZE_ARGUMENTS = 3,
};

struct trace_path {
    struct tracer tracer;
    uint32_t at;
    uint64_t stored_at; /* where the last instruction stored a pointer into the block, or 0 */
};

struct type_query {
    struct traced_frame frame;
    struct scopes at_call;
    uint64_t block;        /* its symbolic value */
    const char *allocator; /* its raw symbol; "" if that is unknown */
    uint64_t arguments[SIZE_ARGUMENTS];
    VEC(struct trace_path) pending;
    uint32_t visited[STEPS_MAX];
    size_t steps, step_limit;

    /* What was seen. A type is declared if the allocating code itself names it. One that only a function
     * called later names may be a first member's or a base class's. */
    const struct type *type;
    const struct type *counted; /* what `new T[n]` gives if a count comes first */
    bool declared, conflict, returned, returned_inside, stored;
    size_t kept_within; /* how many of the scopes at the call stored the block or handed it to a function */
};

static void note_type(struct type_query *query, const struct type *type, bool declared)
{
    if (!type_is_informative(type) || !type->size)
        return;
    if (!query->type || type_holds(type, 0, query->type))
        query->type = type;
    else if (!type_holds(query->type, 0, type) && (declared || !query->declared))
        query->conflict = true;
    if (declared)
        query->step_limit = MIN(query->step_limit, query->steps + STEPS_ONCE_TYPED);
    query->declared |= declared;
}

static bool is_array_new(const struct type_query *query)
{
    return starts_with(query->allocator, "_Zna");
}

/* A pointer of the type `pointer` was given `value`. */
static void note_pointer(struct type_query *query, const struct type *pointer, uint64_t value, bool declared)
{
    enum { COUNT_SIZE = 8 };
    uint64_t offset = value - query->block;
    if (offset == 0) {
        note_type(query, type_pointee(query->frame.binary, pointer), declared);
    } else if (is_array_new(query) && declared && !query->counted &&
               (offset == COUNT_SIZE || offset == 2 * COUNT_SIZE)) {
        const struct type *element = type_pointee(query->frame.binary, pointer);
        if (element && element->member_count && element->size)
            query->counted = type_counted_array(query->frame.binary, element, offset);
    }
}

/* How many of the current scopes were open at the call. */
static size_t shared_scopes(const struct type_query *query)
{
    size_t count = 0;
    while (count < MIN(query->frame.scopes.count, query->at_call.count) &&
           query->frame.scopes.dies[count].addr == query->at_call.dies[count].addr)
        count++;
    return count;
}

static bool is_allocating_function(struct type_query *query, size_t scope)
{
    for (size_t i = shared_scopes(query); i <= scope && i < query->frame.scopes.count; i++)
        if (dwarf_tag(&query->frame.scopes.dies[i]) == DW_TAG_inlined_subroutine)
            return false;
    return true;
}

/* A stack slot keeps its value after its variable has gone, and another may then have the slot for its whole
 * scope. Such a variable counts only just after the store. */
static void note_variables(struct type_query *query, uint64_t stored_at)
{
    VEC_EACH (pointer, &query->frame.pointers) {
        const struct local *local = pointer->local;
        uint64_t start;
        if (local->tracked || !location_address(&query->frame.activation, local->location, &start) ||
            start + pointer->offset == stored_at)
            note_pointer(query, pointer->type, pointer->value, is_allocating_function(query, local->scope));
    }
}

static void note_store(struct type_query *query, struct trace_path *path, struct stored_word store)
{
    if (!same_base(store.value, query->block))
        return;
    path->stored_at = store.address;
    if (!is_on_stack(&query->frame, store.address)) {
        query->kept_within = MAX(query->kept_within, shared_scopes(query));
        query->stored = true;
    }
    if (query->frame.scopes.count)
        note_pointer(query, traced_pointer_at(&query->frame, store.address), store.value,
                     is_allocating_function(query, query->frame.scopes.count));
}

static void note_return(struct type_query *query, uint64_t value)
{
    if (!same_base(value, query->block))
        return;
    const struct type *result =
        query->at_call.count ? type_of(query->frame.binary, &query->at_call.dies[0]) : NULL;
    /* A larger struct is returned through memory. */
    const struct type *pointer =
        result && result->size <= 2 * sizeof value ? type_pointer_at(result, 0) : NULL;
    if (query->at_call.count && !pointer)
        return; /* the register only happens to hold it */
    query->returned |= value == query->block;
    query->returned_inside |= value != query->block;
    note_pointer(query, pointer, value, true);
}

/* A constructor either makes the object or, as that of a smart pointer does, is handed it. */
static void note_method(struct type_query *query, uint64_t function, uint64_t first, uint64_t second)
{
    struct binary *binary = query->frame.binary;
    struct scopes callee;
    if (!function || !scopes_at(binary, function, &callee) || type_of(binary, &callee.dies[0]))
        return;
    unsigned position = 0;
    DIE_EACH_CHILD (parameter, &callee.dies[0]) {
        if (dwarf_tag(&parameter) != DW_TAG_formal_parameter)
            continue;
        if (position++) {
            if (is_array_new(query))
                note_pointer(query, type_of(binary, &parameter), second, true);
            return;
        }
        if (!dwarf_hasattr_integrate(&parameter, DW_AT_artificial))
            return;
        note_pointer(query, type_of(binary, &parameter), first, false);
    }
}

static struct destination destination_of(struct type_query *query, struct outline outline)
{
    return has_fixed_target(outline) ? named_destination(query->frame.binary, transfer_of(outline, 0))
                                     : (struct destination){0};
}

/* False if the path ends here. */
static bool step_over_call(struct type_query *query, struct trace_path *path, struct outline outline)
{
    struct destination callee = destination_of(query, outline);
    uint64_t first = tracer_argument(&path->tracer, 0);
    uint64_t second = tracer_argument(&path->tracer, 1);
    tracer_pass_call(&path->tracer, path->at);
    if (returns_first_argument(callee.import)) {
        path->tracer.words[RESULT_REGISTER] = first;
        return true;
    }
    query->kept_within = MAX(query->kept_within, shared_scopes(query));
    if (first == query->block || same_base(second, query->block))
        note_method(query, callee.address, first, second);
    /* What follows a call that does not return is padding, or code that others jump to. */
    uint32_t next = path->at + outline.length;
    return !never_returns(callee.import) && next < query->frame.routine->code.size &&
           !(query->frame.routine->marks[next] & MARK_TARGET) &&
           routine_outline(query->frame.routine, next).flow != FLOW_PADDING;
}

/* Runs one instruction. False if the path ends with it. */
static bool step(struct type_query *query, struct trace_path *path)
{
    const struct routine *routine = query->frame.routine;
    struct tracer *tracer = &path->tracer;
    struct outline outline = routine_outline(routine, path->at);
    uint32_t next = path->at + outline.length, target = 0;
    bool inside = outline.target_kind == TARGET_DIRECT && routine_locate(routine, outline.target, &target);
    uint64_t stores_before = tracer->store_count;
    path->stored_at = 0;
    switch (outline.flow) {
    case FLOW_END:
        if (outline.returns)
            note_return(query, tracer->words[RESULT_REGISTER]);
        return false;
    case FLOW_CALL:
        if (!step_over_call(query, path, outline))
            return false;
        break;
    case FLOW_JUMP:
        if (!inside && returns_first_argument(destination_of(query, outline).import))
            note_return(query, tracer_argument(tracer, 0));
        path->at = target;
        return inside;
    case FLOW_BRANCH: {
        enum answer taken = tracer_branch_taken(tracer, routine, outline);
        if (taken == ANSWER_YES) {
            path->at = target;
            return inside;
        }
        if (taken == ANSWER_UNKNOWN && inside && query->pending.count < FORKS_MAX &&
            vec_push(&query->pending, (struct trace_path){.at = target}))
            tracer_copy(&query->pending.items[query->pending.count - 1].tracer, tracer);
        break;
    }
    default:
        if (!traced_frame_step(&query->frame, tracer, path->at))
            return false;
        for (size_t i = tracer_first_store_since(tracer, stores_before); i < tracer->stores.count; i++)
            note_store(query, path, tracer->stores.items[i]);
    }
    path->at = next;
    return true;
}

static bool first_visit(struct type_query *query, uint32_t at)
{
    for (size_t i = 0; i < query->steps; i++)
        if (query->visited[i] == at)
            return false;
    if (query->steps >= query->step_limit)
        return false;
    query->visited[query->steps++] = at;
    return true;
}

static bool has_block(const struct type_query *query, const struct tracer *tracer)
{
    for (unsigned i = 0; i < COUNT_OF(tracer->words); i++)
        if (same_base(tracer->words[i], query->block))
            return true;
    VEC_EACH (store, &tracer->stores)
        if (same_base(store->value, query->block))
            return true;
    return false;
}

/* Uses up `path`. */
static void follow(struct type_query *query, struct trace_path *path)
{
    const struct routine *routine = query->frame.routine;
    while (path->at < routine->code.size && routine->marks[path->at] & MARK_START &&
           has_block(query, &path->tracer) && first_visit(query, path->at)) {
        traced_frame_enter(&query->frame, &path->tracer, path->at);
        note_variables(query, path->stored_at);
        if (!step(query, path))
            break;
    }
    vec_free(&path->tracer.stores);
}

/* Runs the instructions that lead up to the call, and then the call. */
static void run_allocation(struct type_query *query, struct trace_path *path, uint32_t call)
{
    const struct routine *routine = query->frame.routine;
    struct tracer *tracer = &path->tracer;
    uint32_t at = call;
    for (int i = 0;
         i < LOOK_BACK && (routine->marks[at] & ~MARK_RETURNED_TO) == (MARK_START | MARK_FALLEN_INTO); i++)
        at = routine_previous(routine, at);
    traced_frame_start(&query->frame, tracer, at);
    for (; at < call; at = routine_next(routine, at)) {
        if (routine_outline(routine, at).flow == FLOW_CALL)
            tracer_pass_call(tracer, at);
        else
            traced_frame_step(&query->frame, tracer, at);
    }
    for (unsigned i = 0; i < SIZE_ARGUMENTS; i++)
        query->arguments[i] = tracer_argument(tracer, i);
    traced_frame_enter(&query->frame, tracer, call);
    tracer_pass_call(tracer, call);
    if (strcmp(query->allocator, "posix_memalign") == 0) {
        tracer_store(tracer, query->arguments[0], query->block);
        note_store(query, path, (struct stored_word){query->arguments[0], query->block});
    } else {
        tracer->words[RESULT_REGISTER] = query->block;
    }
    path->at = routine_next(routine, call);
}

/* An inlined function's result has no location. But if it neither stored the block nor called anything else,
 * the block can only be its result. */
static void note_inlined_result(struct type_query *query)
{
    for (size_t i = query->at_call.count; !query->type && i-- > MAX(query->kept_within, 1);) {
        if (dwarf_tag(&query->at_call.dies[i]) != DW_TAG_inlined_subroutine)
            continue;
        const struct type *result = type_of(query->frame.binary, &query->at_call.dies[i]);
        if (!type_is_pointer(result))
            return;
        note_type(query, type_pointee(query->frame.binary, result), false);
    }
}

static const struct type *conclude(const struct type_query *query)
{
    const struct type *type = query->type;
    if (query->counted && !query->declared)
        return query->counted;
    /* A function that returns the inside of the block typed only a header. */
    if (!type || query->conflict || query->returned_inside)
        return NULL;
    /* `new T` makes one object: a smaller type is that of a base class. */
    if (starts_with(query->allocator, "_Znw") && !type_is_open_ended(type) &&
        term_of(&query->frame.terms, query->arguments[0]).kind == TERM_CONSTANT)
        return query->arguments[0] == type->size ? type : NULL;
    bool confirmed = query->declared;
    for (unsigned i = 0; i < SIZE_ARGUMENTS; i++)
        confirmed |= query->arguments[i] == type->size;
    return confirmed ? type : NULL;
}

/* A merged function does not know what it returns, but its caller does. */
static void note_merged_result(struct type_query *query, uint64_t call, uint64_t callee)
{
    struct binary *binary = query->frame.binary;
    Dwarf_Die called;
    if (callee && binary_is_merged(binary, callee) && called_function(binary, call, &called))
        note_type(query, type_pointee(binary, type_of(binary, &called)), true);
}

static void query_type(struct type_query *query, uint64_t call)
{
    uint32_t at;
    while (!routine_locate(query->frame.routine, call, &at))
        if (call-- <= query->frame.routine->code.start)
            return;
    struct outline outline = routine_outline(query->frame.routine, at);
    struct destination allocator = destination_of(query, outline);
    query->allocator = allocator.import ?: "";
    struct trace_path path = {0};
    run_allocation(query, &path, at);
    if (outline.flow != FLOW_CALL) {
        note_return(query, query->block);
        vec_free(&path.tracer.stores);
        return;
    }
    note_merged_result(query, call, allocator.address);
    first_visit(query, at);
    follow(query, &path);
    while (query->pending.count) {
        path = query->pending.items[--query->pending.count];
        follow(query, &path);
    }
    note_inlined_result(query);
}

static enum block_keeping keeping_of(const struct type_query *query)
{
    enum { CHUNK_SIZE_MIN = 1024 };
    uint64_t size = query->arguments[0];
    bool fixed = size >= CHUNK_SIZE_MIN && term_of(&query->frame.terms, size).kind == TERM_CONSTANT;
    return !query->stored ? BLOCK_NOT_KEPT : fixed && !query->returned ? BLOCK_KEPT_AS_CHUNK : BLOCK_KEPT;
}

struct block_fate {
    const struct type *type;
    bool passed_on;
    enum block_keeping keeping;
};

static struct block_fate follow_block(struct binary *binary, uint64_t call)
{
    struct routine *routine = binary_routine(binary, call);
    if (!routine)
        return (struct block_fate){0};
    struct type_query query = {
        .frame = {.binary = binary, .routine = routine}, .allocator = "", .step_limit = STEPS_MAX};
    query.block = term_value(&query.frame.terms, TERM_BLOCK, 0);
    scopes_at(binary, call, &query.at_call);
    query_type(&query, call);
    struct block_fate fate = {conclude(&query), query.returned && !query.type, keeping_of(&query)};
    traced_frame_free(&query.frame);
    vec_free(&query.pending);
    return fate;
}

struct fate_row {
    uint64_t key; /* the call */
    struct block_fate fate;
};

/* Thousands of chains may go through one wrapper. */
static struct block_fate cached_fate(struct binary *binary, uint64_t call)
{
    bool added;
    struct fate_row *row = CACHE_ROW(&binary->block_fates, struct fate_row, &call, &added);
    if (row && added)
        row->fate = follow_block(binary, call);
    return row ? row->fate : (struct block_fate){0};
}

const struct type *binary_allocated_type(struct binary *binary, uint64_t call, bool *passed_on)
{
    const struct symbol *own = symbol_at(binary, SYMBOL_CODE, call);
    *passed_on = own && is_allocator(own->raw);
    const struct type *type = *passed_on ? NULL : binary_container_type(binary, call);
    if (type || *passed_on)
        return type;
    struct block_fate fate = cached_fate(binary, call);
    *passed_on = fate.passed_on;
    return debug_index(binary) ? fate.type : NULL; /* the file may have been rewritten since */
}

enum block_keeping binary_block_keeping(struct binary *binary, uint64_t call)
{
    return cached_fate(binary, call).keeping;
}
