#include "binary/holders/function_code.h"

#include "binary/names.h"

enum { FUNCTION_BYTES_MAX = 256 << 10, ACCESSOR_OPERATIONS = 48, ACCESSOR_DEPTH = 10 };

struct function_row {
    const struct routine *key; /* its routine */
    struct function_code *code;
};

uint32_t operation_index(const struct function_code *code, uint64_t address)
{
    uint32_t low = 0;
    for (uint32_t count = code->count; count > 1; count -= count / 2)
        low += code->operations[low + count / 2].ip <= address ? count / 2 : 0;
    return low;
}

static void link_operations(struct function_code *code)
{
    code->is_straight = true;
    for (struct operation_code *operation = code->operations; operation < code->operations + code->count;
         operation++) {
        struct outline outline = operation->outline;
        bool jumps = outline.flow == FLOW_JUMP || outline.flow == FLOW_BRANCH;
        uint32_t at;
        bool inside = jumps && outline.target_kind == TARGET_DIRECT &&
                      routine_locate(code->routine, outline.target, &at);
        operation->target = inside ? operation_index(code, outline.target) : NO_OPERATION;

        code->can_return |= outline.returns || (jumps && !inside);
        /* clang's unoptimised code has jumps to the next instruction. */
        code->is_straight &= outline.flow != FLOW_BRANCH && (!jumps || outline.target == operation[1].ip);
    }
}

static struct function_code *decode_function(struct holder_finder *finder, struct binary *binary,
                                             struct routine *routine)
{
    uint32_t count = 0;
    for (size_t at = 0; at < routine->code.size; at++)
        count += routine->marks[at] & MARK_START;
    struct function_code *code = arena_new(&finder->code_arena, struct function_code);
    struct operation_code *operation = arena_array(&finder->code_arena, count + 1, sizeof *operation);
    if (!code || !operation || !count)
        return NULL;
    const struct symbol *symbol = symbol_starting_at(binary, routine->code.start);
    *code = (struct function_code){finder,    binary, routine,
                                   operation, count,  .is_fragment = symbol && strstr(symbol->raw, ".cold")};
    for (uint32_t at = 0; at < routine->code.size; at++) {
        uint8_t marks = routine->marks[at];
        if (!(marks & MARK_START))
            continue;
        *operation = (struct operation_code){routine->code.start + at, routine_outline(routine, at),
                                             .is_target = marks & MARK_TARGET};
        operation->is_case =
            at && !(marks & (MARK_TARGET | MARK_FALLEN_INTO)) && operation->outline.flow != FLOW_PADDING;
        operation++;
    }
    link_operations(code);
    finder->code_bytes += count * sizeof *operation;
    return code;
}

struct function_code *function_code_at(struct holder_finder *finder, struct binary *binary, uint64_t address)
{
    struct routine *routine = binary_routine(binary, address);
    if (!routine || routine->code.size > FUNCTION_BYTES_MAX)
        return NULL;
    bool added;
    struct function_row *row = LASTING_ROW(&finder->functions, struct function_row, &routine, &added);
    if (row && added)
        row->code = decode_function(finder, binary, routine);
    return row ? row->code : NULL;
}

void find_callee(struct function_code *code, struct operation_code *call)
{
    enum { CALLEE_BYTES_MAX = 2048 };
    struct outline outline = call->outline;
    if (call->callee_sought || !has_fixed_target(outline))
        return;
    call->callee_sought = true;
    call->destination = named_destination(code->binary, transfer_of(outline, call->ip));
    struct span bounds;
    uint64_t address = call->destination.address;
    if (address && routine_bounds(code->binary, address, &bounds) && bounds.start == address &&
        bounds.size <= CALLEE_BYTES_MAX)
        call->callee = function_code_at(code->finder, code->binary, address);
}

static const struct lifted *lift(const struct function_code *code, uint64_t ip)
{
    struct lifted *lifted = arena_new(&code->finder->code_arena, struct lifted);
    code->finder->code_bytes += sizeof *lifted;
    return lifted && lift_for_tracer(code->routine, (uint32_t)(ip - code->routine->code.start), lifted)
               ? lifted
               : NULL;
}

struct caller_state enter_callee(struct tracer *tracer, const struct operation_code *call)
{
    struct caller_state caller = {.context = tracer->context};
    memcpy(caller.registers, tracer->words, sizeof caller.registers);
    tracer->context = hash_mix(tracer->context + 1, call->ip);
    if (tracer->binary->architecture == ARCHITECTURE_X86_64)
        tracer->words[stack_register(ARCHITECTURE_X86_64)] -= WORD;
    return caller;
}

void leave_callee(struct tracer *tracer, const struct caller_state *caller)
{
    enum { FRAME_MAX = 1 << 24 };
    enum architecture architecture = tracer->binary->architecture;
    unsigned stack = stack_register(architecture);
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (i == stack || preserved_registers(architecture) >> i & 1)
            tracer->words[i] = caller->registers[i];
    tracer->context = caller->context;
    tracer_forget(tracer, tracer->words[stack] - FRAME_MAX, FRAME_MAX);
}

static bool run_at_depth(struct tracer *tracer, struct function_code *code, struct operation_code *operation,
                         unsigned depth);

static bool run_accessor(struct tracer *tracer, struct operation_code *call, unsigned depth)
{
    struct caller_state caller = enter_callee(tracer, call);
    bool goes_on = true;
    for (struct operation_code *operation = call->callee->operations;
         goes_on && operation < call->callee->operations + call->callee->count && !operation->outline.returns;
         operation++)
        goes_on = run_at_depth(tracer, call->callee, operation, depth + 1);
    leave_callee(tracer, &caller);
    return goes_on;
}

static bool run_call(struct tracer *tracer, struct function_code *code, struct operation_code *call,
                     unsigned depth)
{
    find_callee(code, call);
    const char *symbol = call->destination.import;
    const struct function_code *callee = call->callee;
    if (callee ? !callee->can_return : never_returns(symbol))
        return false;
    uint64_t arguments[ARGUMENT_REGISTERS];
    for (unsigned i = 0; i < ARGUMENT_REGISTERS; i++)
        arguments[i] = tracer_argument(tracer, i);
    if (returns_first_argument(symbol)) {
        if (copies_memory(symbol))
            tracer_copy_memory(tracer, arguments[0], arguments[1], arguments[2]);
        tracer_pass_call(tracer, call->ip);
        tracer->words[RESULT_REGISTER] = arguments[0];
        return true;
    }
    if (callee && callee->is_straight && callee->count <= ACCESSOR_OPERATIONS && depth < ACCESSOR_DEPTH &&
        callee != code && code->finder->accessor_allowance) {
        code->finder->accessor_allowance--;
        return run_accessor(tracer, call, depth);
    }
    /* It may set a local pointer whose address it is given. */
    uint64_t stack = value_base(tracer->words[stack_register(code->binary->architecture)]);
    for (unsigned i = 0; i < ARGUMENT_REGISTERS; i++)
        if (value_base(arguments[i]) == stack && !tracer->follows_block)
            tracer_forget(tracer, arguments[i], WORD);
    tracer_pass_call(tracer, call->ip);
    return true;
}

static bool run_at_depth(struct tracer *tracer, struct function_code *code, struct operation_code *operation,
                         unsigned depth)
{
    switch (operation->outline.flow) {
    case FLOW_END:
        return false;
    case FLOW_CALL:
        return run_call(tracer, code, operation, depth);
    case FLOW_JUMP:
        return operation->target != NO_OPERATION || run_call(tracer, code, operation, depth);
    case FLOW_ON:
    case FLOW_KERNEL:
        operation->lifted = operation->lifted ?: lift(code, operation->ip);
        if (operation->lifted)
            tracer_step(tracer, operation->lifted, operation->ip);
        return operation->lifted;
    default:
        return true;
    }
}

bool run_operation(struct tracer *tracer, struct function_code *code, struct operation_code *operation)
{
    enum { ACCESSORS_PER_CALL = 48 };
    code->finder->accessor_allowance = ACCESSORS_PER_CALL;
    return run_at_depth(tracer, code, operation, 0);
}
