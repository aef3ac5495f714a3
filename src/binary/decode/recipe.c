#include "binary/decode/recipe.h"

enum { STEP_LIMIT = 64 };

struct compiler {
    const struct symbolic *machine;
    struct recipe_step steps[STEP_LIMIT];
    uint8_t count;
};

static bool emit(struct compiler *compiler, enum step_kind kind, unsigned detail, uint64_t operand)
{
    if (compiler->count == STEP_LIMIT)
        return false;
    compiler->steps[compiler->count++] = (struct recipe_step){(uint8_t)kind, (uint8_t)detail, operand};
    return true;
}

static bool emit_sum(struct compiler *compiler, const struct sum *sum);

static bool emit_term(struct compiler *compiler, const struct atom *atom, uint64_t factor)
{
    bool emitted;
    switch (atom->kind) {
    case ATOM_REGISTER:
        return emit(compiler, STEP_ADD_REGISTER, atom->number, factor);
    case ATOM_BIAS:
        return emit(compiler, STEP_ADD_BIAS, 0, factor);
    case ATOM_THREAD_POINTER:
        return emit(compiler, STEP_ADD_THREAD_POINTER, 0, factor);
    case ATOM_EXTEND:
        emitted = emit_sum(compiler, &atom->left) && emit(compiler, STEP_EXTEND, atom->bits, atom->is_signed);
        break;
    case ATOM_STACK:
        emitted = emit_sum(compiler, &atom->left) && emit(compiler, STEP_READ, atom->bits, 0);
        break;
    case ATOM_OPERATION:
        emitted = emit_sum(compiler, &atom->left) && emit_sum(compiler, &atom->right) &&
                  emit(compiler, STEP_OPERATE, atom->operation, 0);
        break;
    default:
        return false;
    }
    return emitted && emit(compiler, STEP_ADD_POPPED, 0, factor);
}

static bool emit_sum(struct compiler *compiler, const struct sum *sum)
{
    bool emitted = emit(compiler, STEP_PUSH, 0, sum->constant);
    for (unsigned i = 0; emitted && i < sum->count; i++)
        emitted = emit_term(compiler, &compiler->machine->atoms[sum->atoms[i]], sum->factors[i]);
    return emitted;
}

struct recipe recipe_compile(const struct symbolic *machine, const struct sum *sum, struct arena *arena)
{
    struct compiler compiler = {.machine = machine};
    if (machine->exhausted || !emit_sum(&compiler, sum))
        return (struct recipe){0};
    const struct recipe_step *steps = arena_copy(arena, compiler.steps, compiler.count * sizeof *steps);
    return (struct recipe){steps, steps ? compiler.count : 0};
}

// NOLINTBEGIN(clang-analyzer-core.*): compiled recipes pop only what they pushed
enum recipe_result recipe_run(struct recipe recipe, const struct thread_state *state, uint64_t bias,
                              uint64_t *value)
{
    enum recipe_result result = recipe.count ? RECIPE_DONE : RECIPE_FAILED;
    uint64_t below[STEP_LIMIT], top = 0;
    unsigned depth = 0;
    for (unsigned i = 0; i < recipe.count; i++) {
        const struct recipe_step *step = &recipe.steps[i];
        switch (step->kind) {
        case STEP_PUSH:
            below[depth++] = top;
            top = step->operand;
            break;
        case STEP_ADD_REGISTER:
            if (!register_known(state, step->detail))
                return RECIPE_FAILED;
            top += state->registers[step->detail] * step->operand;
            break;
        case STEP_ADD_BIAS:
            top += bias * step->operand;
            break;
        case STEP_ADD_THREAD_POINTER:
            if (!state->thread_pointer && (depth > 1 || step->operand != 1))
                return RECIPE_FAILED;
            if (!state->thread_pointer)
                result = RECIPE_THREAD_RELATIVE;
            top += state->thread_pointer * step->operand;
            break;
        case STEP_ADD_POPPED:
            top = below[--depth] + top * step->operand;
            break;
        case STEP_EXTEND:
            top = extend(top, step->detail, step->operand);
            break;
        case STEP_READ: {
            uint64_t contents;
            if (!thread_state_read(state, top, step->detail / 8u, &contents))
                return RECIPE_FAILED;
            top = contents;
            break;
        }
        default:
            top = operate(step->detail, below[--depth], top);
        }
    }
    *value = top;
    return result;
}
// NOLINTEND(clang-analyzer-core.*)
