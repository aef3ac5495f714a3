#include "binary/holders/function_code.h"

#include "binary/names.h"

enum { WORD = 8, FUNCTION_BYTES_MAX = 256 << 10, ACCESSOR_OPERATIONS = 48, ACCESSOR_DEPTH = 10 };

struct function_row {
    const struct routine *routine;
    struct function_code *code;
};

uint32_t operation_index(const struct function_code *code, uint64_t address)
{
    uint32_t low = 0;
    for (uint32_t count = code->count; count > 1; count -= count / 2)
        low += code->operations[low + count / 2].ip <= address ? count / 2 : 0;
    return low;
}

static bool is_return(const struct function_code *code, const struct operation_code *operation)
{
    const uint8_t *bytes = routine_code_at(code->routine, operation->ip);
    uint8_t last = bytes[operation->outline.length - 1];
    return operation->outline.flow == FLOW_END && last == (code->routine->set->fixed_length ? 0xd6 : 0xc3);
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
        operation->returns = is_return(code, operation);
        code->can_return |= operation->returns || (jumps && !inside);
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
    *code = (struct function_code){binary, routine, operation, count,
                                   .is_fragment = symbol && strstr(symbol->raw, ".cold")};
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
    finder->lifted_count += count / 4;
    return code;
}

struct function_code *function_code_at(struct holder_finder *finder, struct binary *binary, uint64_t address)
{
    struct routine *routine = binary_routine(binary, address);
    if (!routine || routine->code.size > FUNCTION_BYTES_MAX)
        return NULL;
    if (!finder->functions.row_size)
        finder->functions = TABLE_OF(struct function_row, routine);
    bool added;
    struct function_row *row = table_get(&finder->functions, &routine, &added);
    if (row && added)
        row->code = decode_function(finder, binary, routine);
    return row ? row->code : NULL;
}

void find_callee(struct holder_finder *finder, struct function_code *code, struct operation_code *call)
{
    enum { CALLEE_BYTES_MAX = 2048 };
    struct outline outline = call->outline;
    if (call->callee_sought || (outline.target_kind != TARGET_DIRECT && outline.target_kind != TARGET_SLOT))
        return;
    call->callee_sought = true;
    call->destination = named_destination(
        code->binary, (struct transfer){call->ip, outline.target, outline.target_kind == TARGET_SLOT});
    struct span bounds;
    uint64_t address = call->destination.address;
    if (address && routine_bounds(code->binary, address, &bounds) && bounds.start == address &&
        bounds.size <= CALLEE_BYTES_MAX)
        call->callee = function_code_at(finder, code->binary, address);
}

static const struct lifted *lift(struct holder_finder *finder, const struct function_code *code, uint64_t ip)
{
    const struct routine *routine = code->routine;
    struct lifted *lifted = arena_new(&finder->code_arena, struct lifted);
    if (!lifted || !routine->set->lift(routine->code, ip - routine->code.start, &lifted->instruction))
        return NULL;
    if (!lifted->instruction.effect_count || routine->set->fixed_length)
        lifted->moves = word_moves_at(code->binary->architecture, routine->code, ip - routine->code.start);
    finder->lifted_count++;
    return lifted;
}

struct caller_state enter_callee(struct machine *machine, const struct operation_code *call)
{
    struct caller_state caller = {.context = machine->context};
    memcpy(caller.registers, machine->words, sizeof caller.registers);
    machine->context = hash_mix(machine->context + 1, call->ip);
    if (machine->binary->architecture == ARCHITECTURE_X86_64)
        machine->words[stack_register(ARCHITECTURE_X86_64)] -= WORD;
    return caller;
}

void leave_callee(struct machine *machine, const struct caller_state *caller)
{
    enum { FRAME_MAX = 1 << 24 };
    enum architecture architecture = machine->binary->architecture;
    unsigned stack = stack_register(architecture);
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (i == stack || preserved_registers(architecture) >> i & 1)
            machine->words[i] = caller->registers[i];
    machine->context = caller->context;
    machine_forget(machine, machine->words[stack] - FRAME_MAX, FRAME_MAX);
}

static bool never_returns(const char *symbol)
{
    static const char *const names[] = {
        "abort",          "exit",          "_exit",
        "__assert_fail",  "__cxa_throw",   "__stack_chk_fail",
        "_Unwind_Resume", "__cxa_rethrow", "err",
        "errx",           "longjmp",       "__cxa_throw_bad_array_new_length"};
    static const char *const prefixes[] = {"_gfortran_os_error", "_gfortran_runtime_error", "_gfortran_stop",
                                           "_gfortran_error_stop", "_ZN4core9panicking"};
    return IS_ANY(symbol, names) || STARTS_WITH_ANY(symbol, prefixes) || strstr(symbol, "__throw_");
}

static bool run_at_depth(struct machine *machine, struct function_code *code,
                         struct operation_code *operation, unsigned depth);

static bool run_accessor(struct machine *machine, struct operation_code *call, unsigned depth)
{
    struct caller_state caller = enter_callee(machine, call);
    bool goes_on = true;
    for (struct operation_code *operation = call->callee->operations;
         goes_on && operation < call->callee->operations + call->callee->count && !operation->returns;
         operation++)
        goes_on = run_at_depth(machine, call->callee, operation, depth + 1);
    leave_callee(machine, &caller);
    return goes_on;
}

static bool run_call(struct machine *machine, struct function_code *code, struct operation_code *call,
                     unsigned depth)
{
    static const char *const copying[] = {"memcpy", "memmove", "__memcpy_chk", "__memmove_chk"};
    static const char *const returning_target[] = {"memset", "__memset_chk", "strcpy", "strncpy"};
    find_callee(machine->finder, code, call);
    const char *symbol = call->destination.import ?: "";
    const struct function_code *callee = call->callee;
    if (callee ? !callee->can_return : never_returns(symbol))
        return false;
    uint64_t arguments[ARGUMENT_REGISTERS];
    for (unsigned i = 0; i < ARGUMENT_REGISTERS; i++)
        arguments[i] = machine->words[argument_register(code->binary->architecture, i)];
    if (IS_ANY(symbol, copying) || IS_ANY(symbol, returning_target)) {
        if (IS_ANY(symbol, copying))
            machine_copy_memory(machine, arguments[0], arguments[1], arguments[2]);
        machine_pass_call(machine, call->ip);
        machine->words[0] = arguments[0];
        return true;
    }
    if (callee && callee->is_straight && callee->count <= ACCESSOR_OPERATIONS && depth < ACCESSOR_DEPTH &&
        callee != code && machine->finder->accessor_allowance) {
        machine->finder->accessor_allowance--;
        return run_accessor(machine, call, depth);
    }
    /* It may set a local pointer whose address it is given. */
    uint64_t stack = value_base(machine->words[stack_register(code->binary->architecture)]);
    for (unsigned i = 0; i < ARGUMENT_REGISTERS; i++)
        if (value_base(arguments[i]) == stack && !machine->follows_block)
            machine_forget(machine, arguments[i], WORD);
    machine_pass_call(machine, call->ip);
    return true;
}

static bool run_at_depth(struct machine *machine, struct function_code *code,
                         struct operation_code *operation, unsigned depth)
{
    switch (operation->outline.flow) {
    case FLOW_END:
        return false;
    case FLOW_CALL:
        return run_call(machine, code, operation, depth);
    case FLOW_JUMP:
        return operation->target != NO_OPERATION || run_call(machine, code, operation, depth);
    case FLOW_ON:
    case FLOW_KERNEL:
        operation->lifted = operation->lifted ?: lift(machine->finder, code, operation->ip);
        if (operation->lifted)
            machine_step(machine, operation->lifted, operation->ip);
        return operation->lifted;
    default:
        return true;
    }
}

bool run_operation(struct machine *machine, struct function_code *code, struct operation_code *operation)
{
    enum { ACCESSORS_PER_CALL = 48 };
    machine->finder->accessor_allowance = ACCESSORS_PER_CALL;
    return run_at_depth(machine, code, operation, 0);
}
