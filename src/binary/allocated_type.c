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

struct inquiry {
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

static unsigned argument_register(const struct inquiry *inquiry, unsigned position)
{
    static const uint8_t x86[SIZE_ARGUMENTS] = {5, 4, 1};
    return inquiry->frame.binary->architecture == ARCHITECTURE_ARM64 ? position : x86[position];
}

enum { RESULT_REGISTER = 0 };

static void note_type(struct inquiry *inquiry, const struct type *type, bool declared)
{
    if (!type_is_telling(type) || !type->size)
        return;
    if (!inquiry->type || type_holds(type, 0, inquiry->type))
        inquiry->type = type;
    else if (!type_holds(inquiry->type, 0, type) && (declared || !inquiry->declared))
        inquiry->conflict = true;
    if (declared)
        inquiry->step_limit = MIN(inquiry->step_limit, inquiry->steps + STEPS_ONCE_TYPED);
    inquiry->declared |= declared;
}

static bool is_array_new(const struct inquiry *inquiry)
{
    return starts_with(inquiry->allocator, "_Zna");
}

/* A pointer of the type `pointer` was given `value`. */
static void note_pointer(struct inquiry *inquiry, const struct type *pointer, uint64_t value, bool declared)
{
    enum { COUNT_SIZE = 8 };
    uint64_t offset = value - inquiry->frame.origins.block;
    if (offset == 0) {
        note_type(inquiry, type_pointee(inquiry->frame.binary, pointer), declared);
    } else if (is_array_new(inquiry) && declared && !inquiry->counted &&
               (offset == COUNT_SIZE || offset == 2 * COUNT_SIZE)) {
        const struct type *element = type_pointee(inquiry->frame.binary, pointer);
        if (element && element->member_count && element->size)
            inquiry->counted = type_counted_array(inquiry->frame.binary, element, offset);
    }
}

/* How many of the current scopes were open at the call. */
static size_t shared_scopes(const struct inquiry *inquiry)
{
    size_t count = 0;
    while (count < MIN(inquiry->frame.scopes.count, inquiry->at_call.count) &&
           inquiry->frame.scopes.dies[count].addr == inquiry->at_call.dies[count].addr)
        count++;
    return count;
}

static bool is_allocating_function(struct inquiry *inquiry, size_t scope)
{
    for (size_t i = shared_scopes(inquiry); i <= scope && i < inquiry->frame.scopes.count; i++)
        if (dwarf_tag(&inquiry->frame.scopes.dies[i]) == DW_TAG_inlined_subroutine)
            return false;
    return true;
}

/* A stack slot keeps its value after its variable has gone, and another may then have the slot for its whole
 * scope. Such a variable counts only just after the store. */
static bool may_be_stale(const struct inquiry *inquiry, const struct held_pointer *pointer)
{
    uint64_t start;
    return !pointer->local->tracked &&
           location_address(&inquiry->frame.activation, pointer->local->location, &start) &&
           start + pointer->offset != inquiry->frame.tracer->stored_at;
}

static void note_variables(struct inquiry *inquiry)
{
    VEC_EACH (pointer, &inquiry->frame.pointers)
        if (!may_be_stale(inquiry, pointer))
            note_pointer(inquiry, pointer->type, pointer->value,
                         is_allocating_function(inquiry, pointer->local->scope));
}

static void note_store(struct inquiry *inquiry, uint64_t address)
{
    if (origin_of(&inquiry->frame.origins, address).kind != ORIGIN_STACK) {
        inquiry->kept_within = MAX(inquiry->kept_within, shared_scopes(inquiry));
        inquiry->stored = true;
    }
    if (inquiry->frame.scopes.count)
        note_pointer(inquiry, traced_pointer_at(&inquiry->frame, address),
                     tracer_load(inquiry->frame.tracer, address),
                     is_allocating_function(inquiry, inquiry->frame.scopes.count));
}

static void note_return(struct inquiry *inquiry, uint64_t value)
{
    if (!same_origin(value, inquiry->frame.origins.block))
        return;
    const struct type *result =
        inquiry->at_call.count ? type_of(inquiry->frame.binary, &inquiry->at_call.dies[0]) : NULL;
    /* A larger struct is returned through memory. */
    const struct type *pointer =
        result && result->size <= 2 * sizeof value ? type_pointer_at(result, 0) : NULL;
    if (inquiry->at_call.count && !pointer)
        return; /* the register only happens to hold it */
    inquiry->returned |= value == inquiry->frame.origins.block;
    inquiry->returned_inside |= value != inquiry->frame.origins.block;
    note_pointer(inquiry, pointer, value, true);
}

/* A constructor either makes the object or, as that of a smart pointer does, is handed it. */
static void note_method(struct inquiry *inquiry, uint64_t function, uint64_t first, uint64_t second)
{
    struct binary *binary = inquiry->frame.binary;
    struct scopes callee;
    if (!function || !scopes_at(binary, function, &callee) || type_of(binary, &callee.dies[0]))
        return;
    unsigned position = 0;
    DIE_EACH_CHILD(parameter, &callee.dies[0])
    {
        if (dwarf_tag(&parameter) != DW_TAG_formal_parameter)
            continue;
        if (position++) {
            if (is_array_new(inquiry))
                note_pointer(inquiry, type_of(binary, &parameter), second, true);
            return;
        }
        if (!dwarf_hasattr_integrate(&parameter, DW_AT_artificial))
            return;
        note_pointer(inquiry, type_of(binary, &parameter), first, false);
    }
}

static struct destination destination_of(struct inquiry *inquiry, struct outline outline)
{
    if (outline.target_kind != TARGET_DIRECT && outline.target_kind != TARGET_SLOT)
        return (struct destination){0};
    return named_destination(inquiry->frame.binary,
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

static void forget_across_call(const struct inquiry *inquiry, struct tracer *tracer)
{
    enum architecture architecture = inquiry->frame.binary->architecture;
    tracer_forget(tracer, ~(preserved_registers(architecture) | 1u << stack_register(architecture)));
    tracer->block_tested = false;
    tracer->stored_at = 0;
}

/* False if the path ends here. */
static bool step_over_call(struct inquiry *inquiry, struct trace_path *path, struct outline outline)
{
    struct destination callee = destination_of(inquiry, outline);
    uint64_t first = path->tracer.registers[argument_register(inquiry, 0)];
    uint64_t second = path->tracer.registers[argument_register(inquiry, 1)];
    forget_across_call(inquiry, &path->tracer);
    if (returns_first_argument(callee.import)) {
        path->tracer.registers[RESULT_REGISTER] = first;
        return true;
    }
    inquiry->kept_within = MAX(inquiry->kept_within, shared_scopes(inquiry));
    if (first == inquiry->frame.origins.block || same_origin(second, inquiry->frame.origins.block))
        note_method(inquiry, callee.address, first, second);
    /* What follows a call that does not return is padding, or code that others jump to. */
    uint32_t next = path->at + outline.length;
    return !never_returns(callee.import) && next < inquiry->frame.routine->code.size &&
           !(inquiry->frame.routine->marks[next] & MARK_TARGET) &&
           routine_outline(inquiry->frame.routine, next).flow != FLOW_PADDING;
}

/* The allocation succeeded. Where it failed, compilers use its result as any null pointer. */
static enum answer branch_taken(const struct inquiry *inquiry, const struct tracer *tracer,
                                struct outline outline)
{
    struct thread_state state = {.flags_known = tracer->block_tested};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        state.registers[number] = tracer->registers[number];
        state.known |= (uint32_t)(tracer->registers[number] == inquiry->frame.origins.block) << number;
    }
    return inquiry->frame.routine->set->branch_taken(outline.condition, &state);
}

static bool is_return(struct routine *routine, uint32_t at)
{
    char text[64];
    return routine_describe(routine, routine->code.start + at, text, sizeof text) && strstr(text, "ret");
}

/* Runs one instruction. False if the path ends with it. */
static bool step(struct inquiry *inquiry, struct trace_path *path)
{
    struct routine *routine = inquiry->frame.routine;
    struct tracer *tracer = &path->tracer;
    struct outline outline = routine_outline(routine, path->at);
    uint32_t next = path->at + outline.length, target = 0;
    bool inside = outline.target_kind == TARGET_DIRECT && routine_locate(routine, outline.target, &target);
    struct instruction instruction;
    switch (outline.flow) {
    case FLOW_END:
        if (is_return(routine, path->at))
            note_return(inquiry, tracer->registers[RESULT_REGISTER]);
        return false;
    case FLOW_CALL:
        if (!step_over_call(inquiry, path, outline))
            return false;
        break;
    case FLOW_JUMP:
        if (!inside && returns_first_argument(destination_of(inquiry, outline).import))
            note_return(inquiry, tracer->registers[argument_register(inquiry, 0)]);
        path->at = target;
        return inside;
    case FLOW_BRANCH: {
        enum answer taken = branch_taken(inquiry, tracer, outline);
        if (taken == ANSWER_YES) {
            path->at = target;
            return inside;
        }
        if (taken == ANSWER_UNKNOWN && inside && inquiry->pending.count < FORKS_MAX)
            (void)vec_push(&inquiry->pending, (struct trace_path){*tracer, target});
        break;
    }
    default:
        if (!routine->set->lift(routine->code, path->at, &instruction))
            return false;
        tracer_step(tracer, &instruction);
        if (tracer->stored_at)
            note_store(inquiry, tracer->stored_at);
    }
    path->at = next;
    return true;
}

static bool first_visit(struct inquiry *inquiry, uint32_t at)
{
    for (size_t i = 0; i < inquiry->steps; i++)
        if (inquiry->visited[i] == at)
            return false;
    if (inquiry->steps >= inquiry->step_limit)
        return false;
    inquiry->visited[inquiry->steps++] = at;
    return true;
}

static void follow(struct inquiry *inquiry, struct trace_path *path)
{
    const struct routine *routine = inquiry->frame.routine;
    while (path->at < routine->code.size && routine->marks[path->at] & MARK_START &&
           tracer_has_block(&path->tracer) && first_visit(inquiry, path->at)) {
        traced_frame_enter(&inquiry->frame, &path->tracer, routine->code.start + path->at);
        note_variables(inquiry);
        if (!step(inquiry, path))
            return;
    }
}

/* Runs the instructions that lead up to the call, and then the call. */
static void run_allocation(struct inquiry *inquiry, struct trace_path *path, uint32_t call)
{
    const struct routine *routine = inquiry->frame.routine;
    struct tracer *tracer = &path->tracer;
    uint32_t at = call;
    for (int i = 0;
         i < LOOK_BACK && (routine->marks[at] & ~MARK_RETURNED_TO) == (MARK_START | MARK_FALLEN_INTO); i++)
        at = routine_previous(routine, at);
    traced_frame_start(&inquiry->frame, tracer, routine->code.start + at);
    for (struct instruction instruction; at < call; at = routine_next(routine, at)) {
        if (routine_outline(routine, at).flow == FLOW_CALL)
            forget_across_call(inquiry, tracer);
        else if (routine->set->lift(routine->code, at, &instruction))
            tracer_step(tracer, &instruction);
    }
    for (unsigned i = 0; i < SIZE_ARGUMENTS; i++)
        inquiry->arguments[i] = tracer->registers[argument_register(inquiry, i)];
    traced_frame_enter(&inquiry->frame, tracer, routine->code.start + call);
    forget_across_call(inquiry, tracer);
    if (strcmp(inquiry->allocator, "posix_memalign") == 0) {
        tracer_store(tracer, inquiry->arguments[0], inquiry->frame.origins.block);
        note_store(inquiry, inquiry->arguments[0]);
    } else {
        tracer->registers[RESULT_REGISTER] = inquiry->frame.origins.block;
    }
    path->at = routine_next(routine, call);
}

/* An inlined function's result has no location. But if it neither stored the block nor called anything else,
 * the block can only be its result. */
static void note_inlined_result(struct inquiry *inquiry)
{
    for (size_t i = inquiry->at_call.count; !inquiry->type && i-- > MAX(inquiry->kept_within, 1);) {
        if (dwarf_tag(&inquiry->at_call.dies[i]) != DW_TAG_inlined_subroutine)
            continue;
        const struct type *result = type_of(inquiry->frame.binary, &inquiry->at_call.dies[i]);
        if (!type_is_pointer(result))
            return;
        note_type(inquiry, type_pointee(inquiry->frame.binary, result), false);
    }
}

static const struct type *conclude(const struct inquiry *inquiry)
{
    const struct type *type = inquiry->type;
    if (inquiry->counted && !inquiry->declared)
        return inquiry->counted;
    /* A function that returns the inside of the block typed only a header. */
    if (!type || inquiry->conflict || inquiry->returned_inside)
        return NULL;
    /* `new T` makes one object: a smaller type is that of a base class. */
    if (starts_with(inquiry->allocator, "_Znw") && !type_is_open_ended(type) &&
        origin_of(&inquiry->frame.origins, inquiry->arguments[0]).kind == ORIGIN_CONSTANT)
        return inquiry->arguments[0] == type->size ? type : NULL;
    bool confirmed = inquiry->declared;
    for (unsigned i = 0; i < SIZE_ARGUMENTS; i++)
        confirmed |= inquiry->arguments[i] == type->size;
    return confirmed ? type : NULL;
}

/* A merged function does not know what it returns, but its caller does. */
static void note_merged_result(struct inquiry *inquiry, uint64_t call, uint64_t callee)
{
    struct binary *binary = inquiry->frame.binary;
    Dwarf_Die called;
    if (callee && binary_is_merged(binary, callee) && called_function(binary, call, &called))
        note_type(inquiry, type_pointee(binary, type_of(binary, &called)), true);
}

static void inquire(struct inquiry *inquiry, uint64_t call)
{
    uint32_t at;
    while (!routine_locate(inquiry->frame.routine, call, &at))
        if (call-- <= inquiry->frame.routine->code.start)
            return;
    struct outline outline = routine_outline(inquiry->frame.routine, at);
    inquiry->allocator = destination_of(inquiry, outline).import ?: "";
    struct trace_path path;
    run_allocation(inquiry, &path, at);
    if (outline.flow != FLOW_CALL) {
        note_return(inquiry, inquiry->frame.origins.block);
        return;
    }
    note_merged_result(inquiry, call, destination_of(inquiry, outline).address);
    first_visit(inquiry, at);
    follow(inquiry, &path);
    while (inquiry->pending.count) {
        path = inquiry->pending.items[--inquiry->pending.count];
        follow(inquiry, &path);
    }
    note_inlined_result(inquiry);
}

struct block_fate {
    const struct type *type;
    bool passed_on, stored;
};

static struct block_fate follow_block(struct binary *binary, uint64_t call)
{
    struct routine *routine = binary_routine(binary, call);
    AUTO_FREE struct inquiry *inquiry = routine ? calloc(1, sizeof *inquiry) : NULL;
    if (!inquiry)
        return (struct block_fate){0};
    inquiry->frame.binary = binary;
    inquiry->frame.routine = routine;
    inquiry->allocator = "";
    inquiry->step_limit = STEPS_MAX;
    scopes_at(binary, call, &inquiry->at_call);
    inquire(inquiry, call);
    struct block_fate fate = {conclude(inquiry), inquiry->returned && !inquiry->type, inquiry->stored};
    traced_frame_free(&inquiry->frame);
    vec_free(&inquiry->pending);
    return fate;
}

const struct type *binary_allocated_type(struct binary *binary, uint64_t call, bool *passed_on)
{
    const struct symbol *own = symbol_at(binary, SYMBOL_CODE, call);
    *passed_on = own && is_allocator(own->raw);
    const struct type *type = *passed_on ? NULL : binary_container_type(binary, call);
    if (type || *passed_on)
        return type;
    struct block_fate fate = follow_block(binary, call);
    *passed_on = fate.passed_on;
    return fate.type;
}

bool binary_keeps_block(struct binary *binary, uint64_t call)
{
    return follow_block(binary, call).stored;
}
