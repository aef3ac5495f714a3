/* Applies plans to samples. */
#include "binary/decode/plan.h"
#include "binary/decode/x86.h"

/* Linux maps nothing below the first. An offset into a large array can reach the second. */
#define LOWEST_POINTER UINT64_C(0x10000)
#define LOWEST_UNMISTAKABLE_POINTER (UINT64_C(1) << 36)
#define POINTER_LIMIT (UINT64_C(1) << 56)

static const struct access in_doubt = {.outcome = ACCESS_IN_DOUBT, .unroll_count = 1};
static const struct access no_access = {.outcome = ACCESS_NONE, .unroll_count = 1};
static const struct thread_state nothing_known;

static bool x86_flag(const struct routine *routine, const struct thread_state *state, uint64_t flag)
{
    return state->flags & flag && state->flags_known && routine->set == &x86_instructions;
}

static bool find_pointer(const struct predecessor *candidate, const struct thread_state *state, uint64_t bias,
                         uint64_t *pointer)
{
    for (unsigned i = 0; i < candidate->part_count; i++) {
        const struct pointer_part *part = &candidate->parts[i];
        uint64_t value;
        if ((part->absolute && bias) || recipe_run(part->value, state, bias, &value) != RECIPE_DONE)
            continue;
        if (value >= (part->ambiguous ? LOWEST_UNMISTAKABLE_POINTER : LOWEST_POINTER) &&
            value < POINTER_LIMIT) {
            *pointer = value;
            return true;
        }
    }
    return false;
}

static void finish_string(const struct routine *routine, const struct predecessor *candidate,
                          const struct thread_state *state, struct access *access)
{
    uint64_t step = candidate->string ? access->size : 0;
    if (x86_flag(routine, state, X86_DOWNWARDS)) { /* the plan undid a step upwards */
        access->address += 2 * step;
        step = -step;
    }
    access->has_destination = access->has_destination && register_known(state, X86_RDI);
    if (access->has_destination)
        access->destination = state->registers[X86_RDI] - step;
}

static struct access apply(const struct routine *routine, const struct predecessor *candidate,
                           const struct thread_state *state, uint64_t bias)
{
    struct access access = candidate->access;
    if (access.outcome != ACCESS_OVERWRITTEN)
        return access;
    enum recipe_result result = recipe_run(candidate->address, state, bias, &access.address);
    if (result == RECIPE_FAILED) {
        access.has_destination = false;
        if (find_pointer(candidate, state, bias, &access.address))
            access.outcome = ACCESS_BASE_ONLY;
        return access;
    }
    access.outcome = ACCESS_EXACT;
    access.thread_relative = result == RECIPE_THREAD_RELATIVE;
    if (candidate->string || access.has_destination)
        finish_string(routine, candidate, state, &access);
    return access;
}

static bool flags_contradict(const struct evidence *evidence, const struct thread_state *state, uint64_t bias)
{
    uint64_t left, right;
    if (!state->flags_known || recipe_run(evidence->flag_left, state, bias, &left) != RECIPE_DONE)
        return false;
    if (!evidence->flag_right.count)
        return !x86_flags_fit_result(state->flags, left, evidence->flag_bits);
    return recipe_run(evidence->flag_right, state, bias, &right) == RECIPE_DONE &&
           !x86_flags_fit_comparison(state->flags, left, right, evidence->flag_bits);
}

static bool ruled_out(const struct routine *routine, const struct evidence *evidence,
                      const struct thread_state *state, uint64_t bias)
{
    if (!evidence)
        return false;
    if (evidence->branches &&
        routine->set->branch_taken(evidence->condition, state) == (evidence->taken ? ANSWER_NO : ANSWER_YES))
        return true;
    for (unsigned i = 0; i < evidence->constraint_count; i++) {
        uint64_t value;
        if (recipe_run(evidence->constraints[i].value, state, bias, &value) == RECIPE_DONE &&
            extend(value, evidence->constraints[i].bits, false))
            return true;
    }
    return flags_contradict(evidence, state, bias);
}

/* What can be said when either of two instructions may have run. */
static struct access common_to(struct access a, struct access b)
{
    if (a.outcome == ACCESS_NONE && b.outcome == ACCESS_NONE)
        return a.instruction == b.instruction ? a : no_access;
    bool same_place = a.outcome == ACCESS_EXACT && a.address == b.address && a.size == b.size &&
                      a.write == b.write && a.thread_relative == b.thread_relative;
    return a.outcome == b.outcome && (same_place || a.instruction == b.instruction) ? a : in_doubt;
}

static struct access choose(const struct routine *routine, const struct stall_plan *plan,
                            const struct thread_state *state, uint64_t bias)
{
    if (plan->count == 1)
        return apply(routine, plan->candidates, state, bias);
    struct access agreed = in_doubt;
    bool any = false;
    for (uint32_t i = 0; i < plan->count; i++) {
        if (ruled_out(routine, plan->candidates[i].evidence, state, bias))
            continue;
        struct access access = apply(routine, &plan->candidates[i], state, bias);
        agreed = any ? common_to(agreed, access) : access;
        any = true;
    }
    return agreed;
}

/* A jump table is not in the code, but a jump through a register leaves its target there. */
static bool jumped_through_register(const struct routine *routine, uint64_t address,
                                    const struct thread_state *state)
{
    for (uint32_t left = routine->jump_registers & state->known; left; left &= left - 1)
        if (state->registers[__builtin_ctz(left)] == address)
            return true;
    return false;
}

struct access routine_access_before(struct routine *routine, uint64_t ip, const struct thread_state *state,
                                    uint64_t bias)
{
    uint32_t at;
    const struct stall_plan *plan = routine_locate(routine, ip, &at) ? plan_before(routine, at) : NULL;
    if (!plan)
        return in_doubt;
    state = state ? state : &nothing_known;
    /* The resume flag says that the instruction has been tried already, and faulted. */
    bool repeating = plan->on_repeat && register_known(state, X86_RCX) && state->registers[X86_RCX];
    if (repeating || x86_flag(routine, state, X86_RESUME))
        return routine_access_at(routine, ip, state, bias);
    if (at && jumped_through_register(routine, ip + bias, state))
        return no_access;
    return choose(routine, plan, state, bias);
}

struct access routine_access_at(struct routine *routine, uint64_t ip, const struct thread_state *state,
                                uint64_t bias)
{
    uint32_t at;
    const struct stall_plan *plan = routine_locate(routine, ip, &at) ? plan_at(routine, at) : NULL;
    if (!plan || !plan->count)
        return in_doubt;
    if (state)
        return apply(routine, plan->candidates, state, bias);
    struct access access = plan->candidates->access;
    access.has_destination = false;
    return access;
}
