#include "binary/decode/plan.h"

#include "binary/decode/solver.h"

enum {
    LOOK_BACK = 32,       /* instructions searched for an overwritten value */
    CANDIDATE_LIMIT = 32, /* a place with more ways in is left in doubt */
    PART_LIMIT = 4,
};

struct planner {
    struct routine *routine;
    struct symbolic machine;
    struct solver solver;
};

/* A memory operand's value and its parts, as they were when it was used. */
struct operand_values {
    struct sum address, base, index;
};

static struct access describe_access(const struct routine *routine, uint32_t at,
                                     const struct instruction *instruction)
{
    const struct memory_operand *memory = &instruction->memory;
    return (struct access){
        .outcome = memory->size ? ACCESS_OVERWRITTEN : ACCESS_NONE,
        .instruction = routine->code.start + at,
        .size = memory->size,
        .read = memory->read,
        .write = memory->write,
        .locked = memory->locked,
        .has_destination = instruction->copies,
        .displacement = memory->address.constant,
        .unroll_count = 1,
    };
}

/* Runs the instructions from `from` up to `to`. */
static void run(struct planner *planner, uint32_t from, uint32_t to)
{
    const struct routine *routine = planner->routine;
    for (uint32_t at = from; at < to; at = routine_next(routine, at)) {
        struct instruction instruction;
        if (routine_lift(routine, at, &instruction))
            symbolic_step(&planner->machine, &instruction);
        else
            planner->machine.exhausted = true;
    }
}

/* Runs through the instruction at `at` if `finished`, else up to it, from at most `depth` before. */
static struct operand_values run_to(struct planner *planner, uint32_t at, struct instruction instruction,
                                    bool finished, unsigned depth)
{
    struct symbolic *machine = &planner->machine;
    symbolic_start(machine, planner->routine->set);
    /* The last round of a repeated instruction follows its other rounds, not the code before it. */
    run(planner, routine_look_back(planner->routine, at, instruction.repeated ? 0 : depth), at);
    instruction.repeated = false;
    struct operand_values values = {
        .address = symbolic_address(machine, &instruction.memory),
        .base = symbolic_read(machine, instruction.memory.address.base),
        .index = symbolic_read(machine, instruction.memory.address.index),
    };
    if (finished)
        symbolic_step(machine, &instruction);
    solver_start(&planner->solver, machine);
    solver_use_thread_pointer(&planner->solver);
    solver_use_stack(&planner->solver);
    return values;
}

static struct recipe recipe_for(struct planner *planner, struct sum sum, unsigned bits)
{
    if (!solver_solve(&planner->solver, &sum, bits))
        return (struct recipe){0};
    return recipe_compile(&planner->machine, &sum, &planner->routine->arena);
}

static bool reads_stack(struct recipe recipe)
{
    for (unsigned i = 0; i < recipe.count; i++)
        if (recipe.steps[i].kind == STEP_READ)
            return true;
    return false;
}

static bool may_be_pointer(const struct planner *planner, const struct sum *sum, unsigned term)
{
    return sum->factors[term] == 1 && (planner->machine.atoms[sum->atoms[term]].kind != ATOM_EXTEND ||
                                       planner->machine.atoms[sum->atoms[term]].bits > 32);
}

static bool may_hold_pointer(const struct planner *planner, const struct sum *sum)
{
    for (unsigned i = 0; i < sum->count; i++)
        if (may_be_pointer(planner, sum, i))
            return true;
    return false;
}

static void find_pointer_parts(struct planner *planner, const struct operand_values *values,
                               const struct memory_operand *memory, struct predecessor *candidate)
{
    const struct sum *address = &values->address;
    struct sum options[SUM_TERMS + 3] = {values->base, values->index};
    unsigned option_count = 2;
    for (unsigned i = 0; i < address->count; i++) {
        options[option_count] = sum_of_atom(address->atoms[i]);
        if (planner->machine.atoms[address->atoms[i]].kind == ATOM_BIAS)
            options[option_count].constant = address->constant;
        option_count += may_be_pointer(planner, address, i);
    }
    options[option_count++] = (struct sum){.constant = address->constant};

    struct pointer_part parts[PART_LIMIT];
    uint8_t count = 0;
    for (unsigned i = 0; i < option_count && count < PART_LIMIT && !memory->origin.factor && !memory->narrow;
         i++) {
        struct sum rest = *address;
        bool absolute = !options[i].count;
        if (absolute ? !options[i].constant : !may_hold_pointer(planner, &options[i]))
            continue;
        bool ambiguous = !sum_add(&rest, &options[i], UINT64_MAX) || may_hold_pointer(planner, &rest);
        parts[count] = (struct pointer_part){recipe_for(planner, options[i], 64), absolute, ambiguous};
        if (parts[count].value.count)
            count++;
    }
    candidate->parts = count ? arena_copy(&planner->routine->arena, parts, count * sizeof *parts) : NULL;
    candidate->part_count = candidate->parts ? count : 0;
}

static struct predecessor plan_access(struct planner *planner, uint32_t at,
                                      const struct instruction *instruction, bool finished)
{
    struct predecessor candidate = {.access = describe_access(planner->routine, at, instruction),
                                    .string = instruction->string && finished};
    candidate.access.repeated = instruction->repeated;
    if (!instruction->memory.size)
        return candidate;
    struct operand_values values = run_to(planner, at, *instruction, finished, 0);
    candidate.address = recipe_for(planner, values.address, 64);
    if (!candidate.address.count && finished) {
        values = run_to(planner, at, *instruction, finished, LOOK_BACK);
        candidate.address = recipe_for(planner, values.address, 64);
    }
    if (!candidate.address.count || reads_stack(candidate.address))
        find_pointer_parts(planner, &values, &instruction->memory, &candidate);
    return candidate;
}

/* The callee's return is not in this routine, so the call stands for it. */
static struct predecessor plan_return(struct planner *planner, uint32_t call)
{
    const struct instruction_set *set = planner->routine->set;
    struct instruction popped = {0};
    if (set->return_pops)
        popped.memory =
            (struct memory_operand){.size = 8, .read = true, .address = offset_from(set->stack_register, -8)};
    struct predecessor candidate = plan_access(planner, call, &popped, false);
    candidate.access.displacement = 0;
    return candidate;
}

static struct predecessor plan_finished(struct planner *planner, uint32_t at, enum flow flow)
{
    const struct routine *routine = planner->routine;
    struct instruction instruction;
    if (flow == FLOW_CALL)
        return plan_return(planner, at);
    if (flow == FLOW_BRANCH && routine_runs_straight_into(routine, at)) {
        uint32_t before = routine_previous(routine, at);
        if (routine_lift(routine, before, &instruction) && instruction.may_fuse)
            return plan_access(planner, before, &instruction, true);
    }
    if (!routine_lift(routine, at, &instruction))
        return (struct predecessor){.access.outcome = ACCESS_IN_DOUBT};
    return plan_access(planner, at, &instruction, true);
}

static void find_flag_evidence(struct planner *planner, struct evidence *evidence)
{
    const struct flag_source *flags = &planner->machine.flags;
    evidence->flag_bits = flags->bits;
    if (flags->bits && flags->compares) {
        evidence->flag_left = recipe_for(planner, flags->left, flags->bits);
        if (evidence->flag_left.count)
            evidence->flag_right = recipe_for(planner, flags->right, flags->bits);
    }
    if (flags->bits && !evidence->flag_right.count)
        evidence->flag_left = recipe_for(planner, flags->result, flags->bits);
}

static const struct evidence *find_evidence(struct planner *planner, uint32_t at,
                                            const struct outline *outline, bool taken)
{
    struct routine *routine = planner->routine;
    struct evidence *evidence = arena_new(&routine->arena, struct evidence);
    struct instruction instruction;
    if (!evidence || outline->flow == FLOW_CALL || outline->flow == FLOW_KERNEL ||
        !routine_lift(routine, at, &instruction))
        return evidence;
    *evidence = (struct evidence){
        .branches = outline->flow == FLOW_BRANCH, .taken = taken, .condition = outline->condition};
    if (instruction.string)
        return evidence;
    run_to(planner, at, instruction, true, LOOK_BACK);
    find_flag_evidence(planner, evidence);

    const struct solver *solver = &planner->solver;
    struct constraint *constraints =
        arena_array(&routine->arena, solver->constraint_count, sizeof *constraints);
    evidence->constraints = constraints;
    for (unsigned i = 0; constraints && i < solver->constraint_count; i++)
        constraints[evidence->constraint_count++] = (struct constraint){
            recipe_compile(&planner->machine, &solver->constraints[i].zero, &routine->arena),
            solver->constraints[i].bits};
    return evidence;
}

static void find_predecessors(struct planner *planner, uint32_t at, struct stall_plan *plan)
{
    struct routine *routine = planner->routine;
    size_t jumps;
    const struct edge *edges = routine_edges_to(routine, at, &jumps);
    size_t count = jumps + !!(routine->marks[at] & MARK_FALLEN_INTO);
    if (!count || count > CANDIDATE_LIMIT || routine->marks[at] & MARK_ENTRY)
        return;
    struct predecessor *candidates = arena_array(&routine->arena, count, sizeof *candidates);
    if (!candidates)
        return;
    for (size_t i = 0; i < count; i++) {
        uint32_t from = i < jumps ? edges[i].from : routine_previous(routine, at);
        struct outline outline = routine_outline(routine, from);
        candidates[i] = plan_finished(planner, from, outline.flow);
        if (count > 1)
            candidates[i].evidence = find_evidence(planner, from, &outline, i < jumps);
    }
    plan->candidates = candidates;
    plan->count = (uint32_t)count;
}

static void find_own_access(struct planner *planner, uint32_t at, const struct instruction *instruction,
                            struct stall_plan *plan)
{
    struct predecessor candidate = plan_access(planner, at, instruction, false);
    if (instruction->memory.size)
        find_unrolling(planner->routine, at, &planner->machine, &candidate.access);
    plan->candidates = arena_copy(&planner->routine->arena, &candidate, sizeof candidate);
    plan->count = plan->candidates != NULL;
}

static const struct stall_plan *make_plan(struct routine *routine, uint32_t key)
{
    AUTO_FREE struct planner *planner = malloc(sizeof *planner);
    struct stall_plan *plan = planner ? table_get(&routine->plans, &key, NULL) : NULL;
    struct instruction instruction;
    uint32_t at = key / 2;
    if (!plan || !routine_lift(routine, at, &instruction))
        return plan;
    planner->routine = routine;
    plan->on_repeat = instruction.repeated;
    if (key % 2)
        find_own_access(planner, at, &instruction, plan);
    else
        find_predecessors(planner, at, plan);
    return plan;
}

static const struct stall_plan *plan_for(struct routine *routine, uint32_t key)
{
    const struct stall_plan *plan = table_find(&routine->plans, &key);
    return plan ? plan : make_plan(routine, key);
}

const struct stall_plan *plan_before(struct routine *routine, uint32_t at)
{
    return plan_for(routine, at * 2);
}

const struct stall_plan *plan_at(struct routine *routine, uint32_t at)
{
    return plan_for(routine, at * 2 + 1);
}
