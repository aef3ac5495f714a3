#include "binary/decode/solver.h"

static uint64_t factor_of(const struct sum *sum, unsigned atom)
{
    for (unsigned i = 0; i < sum->count; i++)
        if (sum->atoms[i] == atom)
            return sum->factors[i];
    return 0;
}

static uint64_t magnitude(uint64_t factor)
{
    return (int64_t)factor < 0 ? -factor : factor;
}

static void eliminate(const struct solver *solver, struct sum *sum, unsigned bits)
{
    for (unsigned i = 0; i < solver->equation_count; i++) {
        const struct equation *equation = &solver->equations[i];
        uint64_t factor = factor_of(sum, equation->zero.atoms[equation->pivot]);
        uint64_t pivot = equation->zero.factors[equation->pivot];
        if (!factor || equation->bits < bits || magnitude(factor) % magnitude(pivot))
            continue;
        uint64_t multiple = magnitude(factor) / magnitude(pivot);
        sum_add(sum, &equation->zero, (int64_t)(factor ^ pivot) < 0 ? multiple : -multiple);
    }
}

/* The term with the smallest factor among those that are not sampled; -1 if all are. */
static int choose_pivot(const struct solver *solver, const struct sum *sum)
{
    int best = -1;
    for (int i = 0; i < sum->count; i++)
        if (!solver->machine->atoms[sum->atoms[i]].sampled &&
            (best < 0 || magnitude(sum->factors[i]) <= magnitude(sum->factors[best])))
            best = i;
    return best;
}

bool solver_solve(const struct solver *solver, struct sum *sum, unsigned bits)
{
    eliminate(solver, sum, bits);
    return choose_pivot(solver, sum) < 0;
}

static void learn(struct solver *solver, struct sum value, struct atom sampled, unsigned bits)
{
    sampled.sampled = true;
    struct sum equal = symbolic_new_atom(solver->machine, &sampled);
    if (!sum_add(&value, &equal, UINT64_MAX))
        return;
    eliminate(solver, &value, bits);
    int pivot = choose_pivot(solver, &value);
    if (pivot >= 0 && solver->equation_count < EQUATION_LIMIT)
        solver->equations[solver->equation_count++] = (struct equation){value, (uint8_t)bits, (uint8_t)pivot};
    else if (pivot < 0 && solver->constraint_count < CONSTRAINT_LIMIT)
        solver->constraints[solver->constraint_count++] = (struct equation){value, (uint8_t)bits, 0};
}

/* A narrowed value that is known gives the low bits of what was narrowed. */
static bool derive_inwards(struct solver *solver, unsigned number)
{
    const struct atom *atom = &solver->machine->atoms[number];
    struct sum value = sum_of_atom(number);
    if (atom->kind != ATOM_EXTEND || !solver_solve(solver, &value, atom->bits))
        return false;
    learn(solver, atom->left, (struct atom){.kind = ATOM_EXTEND, .bits = atom->bits, .left = value},
          atom->bits);
    return true;
}

static bool derive_outwards(struct solver *solver, unsigned number)
{
    struct atom atom = solver->machine->atoms[number];
    if (!solver_solve(solver, &atom.left, atom.kind == ATOM_EXTEND ? atom.bits : 64) ||
        !solver_solve(solver, &atom.right, 64))
        return false;
    learn(solver, sum_of_atom(number), atom, 64);
    return true;
}

static void derive_all(struct solver *solver)
{
    for (bool progress = true; progress;) {
        progress = false;
        for (unsigned i = 0; i < solver->atom_count; i++) {
            enum atom_kind kind = solver->machine->atoms[i].kind;
            if (solver->derived[i] || (kind != ATOM_EXTEND && kind != ATOM_OPERATION))
                continue;
            solver->derived[i] = derive_outwards(solver, i) || derive_inwards(solver, i);
            progress |= solver->derived[i];
        }
    }
}

void solver_start(struct solver *solver, struct symbolic *machine)
{
    solver->machine = machine;
    solver->atom_count = machine->atom_count;
    solver->equation_count = solver->constraint_count = 0;
    memset(solver->derived, 0, sizeof solver->derived);
    /* Untouched registers go first, since they make the shortest recipes. */
    for (int pass = 0; pass < 2; pass++)
        for (unsigned number = 0; number < REGISTER_COUNT; number++) {
            struct sum entry = sum_of_atom(number);
            if (sum_same_terms(&machine->registers[number], &entry) == (pass == 0))
                learn(solver, machine->registers[number],
                      (struct atom){.kind = ATOM_REGISTER, .number = (uint8_t)number}, 64);
        }
    derive_all(solver);
}

void solver_use_thread_pointer(struct solver *solver)
{
    learn(solver, solver->machine->registers[PSEUDO_THREAD_POINTER],
          (struct atom){.kind = ATOM_THREAD_POINTER}, 64);
}

void solver_use_stack(struct solver *solver)
{
    for (unsigned i = 0; i < solver->machine->slot_count; i++) {
        struct frame_slot slot = solver->machine->slots[i];
        uint8_t bits = (uint8_t)(slot.size * 8);
        if (solver_solve(solver, &slot.address, 64))
            learn(solver, slot.value, (struct atom){.kind = ATOM_STACK, .bits = bits, .left = slot.address},
                  bits);
    }
    derive_all(solver);
}
