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
};

struct type_query {
    struct traced_frame frame;
    struct scopes at_call;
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

static void note_type(struct type_query *type_query, const struct type *type, bool declared)
{
    if (!type_is_telling(type) || !type->size)
        return;
    if (!type_query->type || type_holds(type, 0, type_query->type))
        type_query->type = type;
    else if (!type_holds(type_query->type, 0, type) && (declared || !type_query->declared))
        type_query->conflict = true;
    if (declared)
        type_query->step_limit = MIN(type_query->step_limit, type_query->steps + STEPS_ONCE_TYPED);
    type_query->declared |= declared;
}

static bool is_array_new(const struct type_query *type_query)
{
    return starts_with(type_query->allocator, "_Zna");
}

/* A pointer of the type `pointer` was given `value`. */
static void note_pointer(struct type_query *type_query, const struct type *pointer, uint64_t value,
                         bool declared)
{
    enum { COUNT_SIZE = 8 };
    uint64_t offset = value - type_query->frame.origins.block;
    if (offset == 0) {
        note_type(type_query, type_pointee(type_query->frame.binary, pointer), declared);
    } else if (is_array_new(type_query) && declared && !type_query->counted &&
               (offset == COUNT_SIZE || offset == 2 * COUNT_SIZE)) {
        const struct type *element = type_pointee(type_query->frame.binary, pointer);
        if (element && element->member_count && element->size)
            type_query->counted = type_counted_array(type_query->frame.binary, element, offset);
    }
}

/* How many of the current scopes were open at the call. */
static size_t shared_scopes(const struct type_query *type_query)
{
    size_t count = 0;
    while (count < MIN(type_query->frame.scopes.count, type_query->at_call.count) &&
           type_query->frame.scopes.dies[count].addr == type_query->at_call.dies[count].addr)
        count++;
    return count;
}

static bool is_allocating_function(struct type_query *type_query, size_t scope)
{
    for (size_t i = shared_scopes(type_query); i <= scope && i < type_query->frame.scopes.count; i++)
        if (dwarf_tag(&type_query->frame.scopes.dies[i]) == DW_TAG_inlined_subroutine)
            return false;
    return true;
}

/* A stack slot keeps its value after its variable has gone, and another may then have the slot for its whole
 * scope. Such a variable counts only just after the store. */
static bool may_be_stale(const struct type_query *type_query, const struct held_pointer *pointer)
{
    uint64_t start;
    return !pointer->local->tracked &&
           location_address(&type_query->frame.activation, pointer->local->location, &start) &&
           start + pointer->offset != type_query->frame.tracer->stored_at;
}

static void note_variables(struct type_query *type_query)
{
    VEC_EACH (pointer, &type_query->frame.pointers)
        if (!may_be_stale(type_query, pointer))
            note_pointer(type_query, pointer->type, pointer->value,
                         is_allocating_function(type_query, pointer->local->scope));
}

static void note_store(struct type_query *type_query, uint64_t address)
{
    if (origin_of(&type_query->frame.origins, address).kind != ORIGIN_STACK) {
        type_query->kept_within = MAX(type_query->kept_within, shared_scopes(type_query));
        type_query->stored = true;
    }
    if (type_query->frame.scopes.count)
        note_pointer(type_query, traced_pointer_at(&type_query->frame, address),
                     tracer_load(type_query->frame.tracer, address),
                     is_allocating_function(type_query, type_query->frame.scopes.count));
}

static void note_return(struct type_query *type_query, uint64_t value)
{
    if (!same_origin(value, type_query->frame.origins.block))
        return;
    const struct type *result =
        type_query->at_call.count ? type_of(type_query->frame.binary, &type_query->at_call.dies[0]) : NULL;
    /* A larger struct is returned through memory. */
    const struct type *pointer =
        result && result->size <= 2 * sizeof value ? type_pointer_at(result, 0) : NULL;
    if (type_query->at_call.count && !pointer)
        return; /* the register only happens to hold it */
    type_query->returned |= value == type_query->frame.origins.block;
    type_query->returned_inside |= value != type_query->frame.origins.block;
    note_pointer(type_query, pointer, value, true);
}

/* A constructor either makes the object or, as that of a smart pointer does, is handed it. */
static void note_method(struct type_query *type_query, uint64_t function, uint64_t first, uint64_t second)
{
    struct binary *binary = type_query->frame.binary;
    struct scopes callee;
    if (!function || !scopes_at(binary, function, &callee) || type_of(binary, &callee.dies[0]))
        return;
    unsigned position = 0;
    DIE_EACH_CHILD(parameter, &callee.dies[0])
    {
        if (dwarf_tag(&parameter) != DW_TAG_formal_parameter)
            continue;
        if (position++) {
            if (is_array_new(type_query))
                note_pointer(type_query, type_of(binary, &parameter), second, true);
            return;
        }
        if (!dwarf_hasattr_integrate(&parameter, DW_AT_artificial))
            return;
        note_pointer(type_query, type_of(binary, &parameter), first, false);
    }
}

static struct destination destination_of(struct type_query *type_query, struct outline outline)
{
    if (outline.target_kind != TARGET_DIRECT && outline.target_kind != TARGET_SLOT)
        return (struct destination){0};
    return named_destination(type_query->frame.binary,
                             (struct transfer){0, outline.target, outline.target_kind == TARGET_SLOT});
}

static bool returns_first_argument(const char *symbol)
{
    static const char *const names[] = {"memset",       "memcpy",       "memmove",
                                        "__memset_chk", "__memcpy_chk", "__memmove_chk"};
    return symbol && IS_ANY(symbol, names);
}

static bool never_returns(const char *symbol)
{
    static const char *const names[] = {
        "abort",          "exit",        "_exit",        "__assert_fail", "__stack_chk_fail",
        "_Unwind_Resume", "__cxa_throw", "__cxa_rethrow"};
    return symbol && (IS_ANY(symbol, names) || strstr(symbol, "__throw_"));
}

static void forget_across_call(const struct type_query *type_query, struct tracer *tracer)
{
    enum architecture architecture = type_query->frame.binary->architecture;
    tracer_forget(tracer, ~(preserved_registers(architecture) | 1u << stack_register(architecture)));
    tracer->block_tested = false;
    tracer->stored_at = 0;
}

/* False if the path ends here. */
static bool step_over_call(struct type_query *type_query, struct trace_path *path, struct outline outline)
{
    struct destination callee = destination_of(type_query, outline);
    uint64_t first = path->tracer.registers[argument_register(type_query->frame.binary->architecture, 0)];
    uint64_t second = path->tracer.registers[argument_register(type_query->frame.binary->architecture, 1)];
    forget_across_call(type_query, &path->tracer);
    if (returns_first_argument(callee.import)) {
        path->tracer.registers[RESULT_REGISTER] = first;
        return true;
    }
    type_query->kept_within = MAX(type_query->kept_within, shared_scopes(type_query));
    if (first == type_query->frame.origins.block || same_origin(second, type_query->frame.origins.block))
        note_method(type_query, callee.address, first, second);
    /* What follows a call that does not return is padding, or code that others jump to. */
    uint32_t next = path->at + outline.length;
    return !never_returns(callee.import) && next < type_query->frame.routine->code.size &&
           !(type_query->frame.routine->marks[next] & MARK_TARGET) &&
           routine_outline(type_query->frame.routine, next).flow != FLOW_PADDING;
}

/* The allocation succeeded. Where it failed, compilers use its result as any null pointer. */
static enum answer branch_taken(const struct type_query *type_query, const struct tracer *tracer,
                                struct outline outline)
{
    struct thread_state state = {.flags_known = tracer->block_tested};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        state.registers[number] = tracer->registers[number];
        state.known |= (uint32_t)(tracer->registers[number] == type_query->frame.origins.block) << number;
    }
    return type_query->frame.routine->set->branch_taken(outline.condition, &state);
}

static bool is_return(struct routine *routine, uint32_t at)
{
    char text[64];
    return routine_describe(routine, routine->code.start + at, text, sizeof text) && strstr(text, "ret");
}

/* Runs one instruction. False if the path ends with it. */
static bool step(struct type_query *type_query, struct trace_path *path)
{
    struct routine *routine = type_query->frame.routine;
    struct tracer *tracer = &path->tracer;
    struct outline outline = routine_outline(routine, path->at);
    uint32_t next = path->at + outline.length, target = 0;
    bool inside = outline.target_kind == TARGET_DIRECT && routine_locate(routine, outline.target, &target);
    struct instruction instruction;
    switch (outline.flow) {
    case FLOW_END:
        if (is_return(routine, path->at))
            note_return(type_query, tracer->registers[RESULT_REGISTER]);
        return false;
    case FLOW_CALL:
        if (!step_over_call(type_query, path, outline))
            return false;
        break;
    case FLOW_JUMP:
        if (!inside && returns_first_argument(destination_of(type_query, outline).import))
            note_return(type_query,
                        tracer->registers[argument_register(type_query->frame.binary->architecture, 0)]);
        path->at = target;
        return inside;
    case FLOW_BRANCH: {
        enum answer taken = branch_taken(type_query, tracer, outline);
        if (taken == ANSWER_YES) {
            path->at = target;
            return inside;
        }
        if (taken == ANSWER_UNKNOWN && inside && type_query->pending.count < FORKS_MAX)
            (void)vec_push(&type_query->pending, (struct trace_path){*tracer, target});
        break;
    }
    default:
        if (!routine->set->lift(routine->code, path->at, &instruction))
            return false;
        tracer_step(tracer, &instruction);
        if (tracer->stored_at)
            note_store(type_query, tracer->stored_at);
    }
    path->at = next;
    return true;
}

static bool first_visit(struct type_query *type_query, uint32_t at)
{
    for (size_t i = 0; i < type_query->steps; i++)
        if (type_query->visited[i] == at)
            return false;
    if (type_query->steps >= type_query->step_limit)
        return false;
    type_query->visited[type_query->steps++] = at;
    return true;
}

static void follow(struct type_query *type_query, struct trace_path *path)
{
    const struct routine *routine = type_query->frame.routine;
    while (path->at < routine->code.size && routine->marks[path->at] & MARK_START &&
           tracer_has_block(&path->tracer) && first_visit(type_query, path->at)) {
        traced_frame_enter(&type_query->frame, &path->tracer, routine->code.start + path->at);
        note_variables(type_query);
        if (!step(type_query, path))
            return;
    }
}

/* Runs the instructions that lead up to the call, and then the call. */
static void run_allocation(struct type_query *type_query, struct trace_path *path, uint32_t call)
{
    const struct routine *routine = type_query->frame.routine;
    struct tracer *tracer = &path->tracer;
    uint32_t at = call;
    for (int i = 0;
         i < LOOK_BACK && (routine->marks[at] & ~MARK_RETURNED_TO) == (MARK_START | MARK_FALLEN_INTO); i++)
        at = routine_previous(routine, at);
    traced_frame_start(&type_query->frame, tracer, routine->code.start + at);
    for (struct instruction instruction; at < call; at = routine_next(routine, at)) {
        if (routine_outline(routine, at).flow == FLOW_CALL)
            forget_across_call(type_query, tracer);
        else if (routine->set->lift(routine->code, at, &instruction))
            tracer_step(tracer, &instruction);
    }
    for (unsigned i = 0; i < SIZE_ARGUMENTS; i++)
        type_query->arguments[i] =
            tracer->registers[argument_register(type_query->frame.binary->architecture, i)];
    traced_frame_enter(&type_query->frame, tracer, routine->code.start + call);
    forget_across_call(type_query, tracer);
    if (strcmp(type_query->allocator, "posix_memalign") == 0) {
        tracer_store(tracer, type_query->arguments[0], type_query->frame.origins.block);
        note_store(type_query, type_query->arguments[0]);
    } else {
        tracer->registers[RESULT_REGISTER] = type_query->frame.origins.block;
    }
    path->at = routine_next(routine, call);
}

/* An inlined function's result has no location. But if it neither stored the block nor called anything else,
 * the block can only be its result. */
static void note_inlined_result(struct type_query *type_query)
{
    for (size_t i = type_query->at_call.count; !type_query->type && i-- > MAX(type_query->kept_within, 1);) {
        if (dwarf_tag(&type_query->at_call.dies[i]) != DW_TAG_inlined_subroutine)
            continue;
        const struct type *result = type_of(type_query->frame.binary, &type_query->at_call.dies[i]);
        if (!type_is_pointer(result))
            return;
        note_type(type_query, type_pointee(type_query->frame.binary, result), false);
    }
}

static const struct type *conclude(const struct type_query *type_query)
{
    const struct type *type = type_query->type;
    if (type_query->counted && !type_query->declared)
        return type_query->counted;
    /* A function that returns the inside of the block typed only a header. */
    if (!type || type_query->conflict || type_query->returned_inside)
        return NULL;
    /* `new T` makes one object: a smaller type is that of a base class. */
    if (starts_with(type_query->allocator, "_Znw") && !type_is_open_ended(type) &&
        origin_of(&type_query->frame.origins, type_query->arguments[0]).kind == ORIGIN_CONSTANT)
        return type_query->arguments[0] == type->size ? type : NULL;
    bool confirmed = type_query->declared;
    for (unsigned i = 0; i < SIZE_ARGUMENTS; i++)
        confirmed |= type_query->arguments[i] == type->size;
    return confirmed ? type : NULL;
}

/* A merged function does not know what it returns, but its caller does. */
static void note_merged_result(struct type_query *type_query, uint64_t call, uint64_t callee)
{
    struct binary *binary = type_query->frame.binary;
    Dwarf_Die called;
    if (callee && binary_is_merged(binary, callee) && called_function(binary, call, &called))
        note_type(type_query, type_pointee(binary, type_of(binary, &called)), true);
}

static void query_type(struct type_query *type_query, uint64_t call)
{
    uint32_t at;
    while (!routine_locate(type_query->frame.routine, call, &at))
        if (call-- <= type_query->frame.routine->code.start)
            return;
    struct outline outline = routine_outline(type_query->frame.routine, at);
    type_query->allocator = destination_of(type_query, outline).import ?: "";
    struct trace_path path;
    run_allocation(type_query, &path, at);
    if (outline.flow != FLOW_CALL) {
        note_return(type_query, type_query->frame.origins.block);
        return;
    }
    note_merged_result(type_query, call, destination_of(type_query, outline).address);
    first_visit(type_query, at);
    follow(type_query, &path);
    while (type_query->pending.count) {
        path = type_query->pending.items[--type_query->pending.count];
        follow(type_query, &path);
    }
    note_inlined_result(type_query);
}

static enum block_keeping keeping_of(const struct type_query *type_query)
{
    enum { CHUNK_SIZE_MIN = 1024 };
    uint64_t size = type_query->arguments[0];
    bool fixed =
        size >= CHUNK_SIZE_MIN && origin_of(&type_query->frame.origins, size).kind == ORIGIN_CONSTANT;
    return !type_query->stored              ? BLOCK_NOT_KEPT
           : fixed && !type_query->returned ? BLOCK_KEPT_AS_CHUNK
                                            : BLOCK_KEPT;
}

struct block_fate {
    const struct type *type;
    bool passed_on;
    enum block_keeping keeping;
};

static struct block_fate follow_block(struct binary *binary, uint64_t call)
{
    struct routine *routine = binary_routine(binary, call);
    AUTO_FREE struct type_query *type_query = routine ? calloc(1, sizeof *type_query) : NULL;
    if (!type_query)
        return (struct block_fate){0};
    type_query->frame.binary = binary;
    type_query->frame.routine = routine;
    type_query->allocator = "";
    type_query->step_limit = STEPS_MAX;
    scopes_at(binary, call, &type_query->at_call);
    query_type(type_query, call);
    struct block_fate fate = {conclude(type_query), type_query->returned && !type_query->type,
                              keeping_of(type_query)};
    traced_frame_free(&type_query->frame);
    vec_free(&type_query->pending);
    return fate;
}

struct fate_row {
    uint64_t call;
    struct block_fate fate;
};

/* Thousands of chains may go through one wrapper. */
static struct block_fate fate_of_block(struct binary *binary, uint64_t call)
{
    if (!binary->block_fates.row_size)
        binary->block_fates = TABLE_OF(struct fate_row, call);
    bool added;
    struct fate_row *row = table_get(&binary->block_fates, &call, &added);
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
    struct block_fate fate = fate_of_block(binary, call);
    *passed_on = fate.passed_on;
    return debug_index(binary) ? fate.type : NULL; /* the file may have been rewritten since */
}

enum block_keeping binary_block_keeping(struct binary *binary, uint64_t call)
{
    return fate_of_block(binary, call).keeping;
}
