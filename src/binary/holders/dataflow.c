/* Runs the function's instructions in an order where each comes after those that lead to it, loops apart.
 * What a loop turns out to change is made unknown at its head, and the run is repeated. */
#include "binary/holders/dataflow.h"

enum { ROUNDS_MAX = 12 };

enum change { UNCHANGED, ADVANCED, REPLACED };

/* A place where paths meet. */
struct junction {
    bool reached, left; /* in this round */
    struct tracer state;
    uint8_t changes[FIRST_MEMORY_WORD];
    VEC(uint64_t) changed_addresses;
};

struct kept_state {
    uint32_t index;
    struct tracer state;
};

struct flow_solver {
    struct table *terms;
    struct function_code *code;
    bool *needed;                /* a wanted instruction can be reached from it */
    struct junction **junctions; /* by instruction; NULL within a straight run */
    VEC(uint32_t) order;         /* of the junctions, last first */
    VEC(uint32_t) cases;
    uint32_t wanted;             /* NO_OPERATION for all calls */
    VEC(struct kept_state) kept; /* at those, in this round */
    bool changed;
};

static bool falls_through(const struct function_code *code, uint32_t index)
{
    enum flow flow = code->operations[index].outline.flow;
    return flow != FLOW_JUMP && flow != FLOW_END && index + 1 < code->count;
}

/* The `which`th instruction that can follow; NO_OPERATION past the last. */
static uint32_t successor(const struct flow_solver *solver, uint32_t index, uint32_t which)
{
    const struct operation_code *operation = &solver->code->operations[index];
    if (jumps_through_pointer(operation->outline))
        return which < solver->cases.count ? solver->cases.items[which] : NO_OPERATION;
    if (operation->target != NO_OPERATION && !which--)
        return operation->target;
    return !which && falls_through(solver->code, index) ? index + 1 : NO_OPERATION;
}

static bool is_wanted(const struct flow_solver *solver, uint32_t index)
{
    const struct operation_code *operation = &solver->code->operations[index];
    enum flow flow = operation->outline.flow;
    if (solver->wanted != NO_OPERATION)
        return index == solver->wanted;
    return flow == FLOW_CALL ||
           ((flow == FLOW_JUMP || flow == FLOW_BRANCH) && operation->target == NO_OPERATION);
}

static void mark_needed(struct flow_solver *solver)
{
    enum { PASSES_MAX = 64 };
    for (uint32_t i = 0; i < solver->code->count; i++)
        solver->needed[i] = is_wanted(solver, i);
    bool grew = true;
    for (int pass = 0; grew && pass < PASSES_MAX; pass++) {
        grew = false;
        for (uint32_t i = solver->code->count; i--;)
            for (uint32_t which = 0, next;
                 !solver->needed[i] && (next = successor(solver, i, which++)) != NO_OPERATION;)
                grew |= solver->needed[i] = solver->needed[next];
    }
}

static bool starts_run(const struct function_code *code, uint32_t index)
{
    return !index || code->operations[index].is_target || code->operations[index].is_case ||
           code->operations[index - 1].outline.flow == FLOW_BRANCH;
}

/* A depth-first search, which lists each junction when it is done with it. */
static bool order_junctions(struct flow_solver *solver)
{
    struct search_step {
        uint32_t index, which;
    };
    VEC(struct search_step) stack = {0};
    AUTO_FREE bool *seen = calloc(solver->code->count, sizeof *seen);
    bool fits = seen && vec_push(&stack, (struct search_step){0}) && (seen[0] = true);
    while (fits && stack.count) {
        struct search_step *top = &stack.items[stack.count - 1];
        uint32_t index = top->index, next = successor(solver, index, top->which++);
        if (next == NO_OPERATION) {
            stack.count--;
            if (starts_run(solver->code, index))
                fits = vec_push(&solver->order, index) &&
                       (solver->junctions[index] = calloc(1, sizeof(struct junction)));
        } else if (solver->needed[next] && !seen[next]) {
            seen[next] = true;
            fits = vec_push(&stack, (struct search_step){next, 0});
        }
    }
    vec_free(&stack);
    return fits;
}

static bool is_number(const struct flow_solver *solver, uint64_t value)
{
    return term_of(solver->terms, value).kind <= TERM_NUMBER;
}

static bool has_store(const struct tracer *tracer, const struct stored_word *wanted)
{
    VEC_EACH (store, &tracer->stores)
        if (store->address == wanted->address)
            return store->value == wanted->value;
    return false;
}

static void merge(struct flow_solver *solver, uint32_t index, const struct tracer *arriving)
{
    struct tracer *state = &solver->junctions[index]->state;
    for (unsigned i = 0; i < FIRST_MEMORY_WORD; i++)
        if (state->words[i] != arriving->words[i])
            state->words[i] = is_number(solver, state->words[i]) && is_number(solver, arriving->words[i])
                                  ? tracer_indexed(state, state->words[i])
                                  : tracer_opaque(state, index, FIRST_MEMORY_WORD + i);
    size_t kept = 0;
    VEC_EACH (store, &state->stores)
        if (has_store(arriving, store))
            state->stores.items[kept++] = *store;
    state->stores.count = kept;
}

static enum change change_of(const struct flow_solver *solver, uint64_t before, uint64_t after)
{
    if (before == after)
        return UNCHANGED;
    if (is_number(solver, before) && is_number(solver, after))
        return ADVANCED;
    for (struct value_term term; !same_base(before, after); after = term.source)
        if ((term = term_of(solver->terms, after)).kind != TERM_INDEXED)
            return REPLACED;
    return ADVANCED;
}

static void note_changes(struct flow_solver *solver, struct junction *head, const struct tracer *returning)
{
    unsigned stack = stack_register(solver->code->binary->architecture);
    for (unsigned i = 0; i < FIRST_MEMORY_WORD; i++) {
        enum change change =
            i == stack ? UNCHANGED : change_of(solver, head->state.words[i], returning->words[i]);
        solver->changed |= change > head->changes[i];
        head->changes[i] = MAX(head->changes[i], (uint8_t)change);
    }
    VEC_EACH (store, &head->state.stores)
        if (!has_store(returning, store))
            solver->changed |= vec_push(&head->changed_addresses, store->address);
}

static void arrive(struct flow_solver *solver, uint32_t index, const struct tracer *tracer)
{
    struct junction *junction = solver->junctions[index];
    unsigned stack = stack_register(solver->code->binary->architecture);
    /* A jump that ends the function looks like one through a table, but has given up the frame. */
    if (!junction || (junction->reached && junction->state.words[stack] != tracer->words[stack]))
        return;
    if (junction->left)
        note_changes(solver, junction, tracer);
    else if (junction->reached)
        merge(solver, index, tracer);
    else
        tracer_copy(&junction->state, tracer);
    junction->reached = true;
}

static void apply_changes(struct junction *junction, uint32_t index)
{
    struct tracer *state = &junction->state;
    for (unsigned i = 0; i < FIRST_MEMORY_WORD; i++)
        if (junction->changes[i] != UNCHANGED)
            state->words[i] = junction->changes[i] == ADVANCED
                                  ? tracer_indexed(state, state->words[i])
                                  : tracer_opaque(state, index, FIRST_MEMORY_WORD + i);
    VEC_EACH (address, &junction->changed_addresses)
        tracer_forget(state, *address, sizeof *address);
}

static void drop_kept(struct flow_solver *solver)
{
    VEC_EACH (kept, &solver->kept)
        vec_free(&kept->state.stores);
    solver->kept.count = 0;
}

static const struct tracer *lasting_copy(struct holder_finder *finder, const struct tracer *tracer)
{
    struct tracer *copy = arena_copy(&finder->code_arena, tracer, sizeof *tracer);
    size_t size = tracer->stores.count * sizeof *tracer->stores.items;
    finder->code_bytes += sizeof *tracer + size;
    if (copy && size && !(copy->stores.items = arena_copy(&finder->code_arena, tracer->stores.items, size)))
        return NULL;
    return copy;
}

/* Runs from a junction to the next ones. */
static void run_from(struct flow_solver *solver, uint32_t index)
{
    struct function_code *code = solver->code;
    struct junction *junction = solver->junctions[index];
    apply_changes(junction, index);
    junction->left = true;
    struct tracer tracer;
    tracer_copy(&tracer, &junction->state);
    for (bool goes_on = true; goes_on && solver->needed[index]; index++) {
        struct operation_code *operation = &code->operations[index];
        if (is_wanted(solver, index) && vec_push(&solver->kept, (struct kept_state){.index = index}))
            tracer_copy(&solver->kept.items[solver->kept.count - 1].state, &tracer);
        if (operation->outline.flow != FLOW_JUMP && !run_operation(&tracer, code, operation))
            break;
        goes_on = falls_through(code, index) && !starts_run(code, index + 1);
        for (uint32_t which = 0, next;
             !goes_on && (next = successor(solver, index, which++)) != NO_OPERATION;)
            arrive(solver, next, &tracer);
    }
    vec_free(&tracer.stores);
}

static void run_round(struct flow_solver *solver)
{
    drop_kept(solver);
    VEC_EACH (index, &solver->order) {
        struct junction *junction = solver->junctions[*index];
        junction->reached = junction->left = false;
        vec_free(&junction->state.stores);
    }
    tracer_start(&solver->junctions[0]->state, solver->terms, solver->code->binary);
    solver->junctions[0]->reached = true;
    solver->changed = false;
    for (size_t i = solver->order.count; i--;)
        if (solver->junctions[solver->order.items[i]]->reached)
            run_from(solver, solver->order.items[i]);
}

static void solve(struct flow_solver *solver)
{
    for (uint32_t i = 0; i < solver->code->count; i++)
        if (solver->code->operations[i].is_case && !vec_push(&solver->cases, i))
            return;
    mark_needed(solver);
    if (!solver->needed[0] || !order_junctions(solver))
        return;
    solver->changed = true;
    for (int round = 0; round < ROUNDS_MAX && solver->changed; round++)
        run_round(solver);
    VEC_EACH (kept, &solver->kept)
        if (!solver->changed)
            solver->code->operations[kept->index].before = lasting_copy(solver->code->finder, &kept->state);
}

static void solve_for(struct function_code *code, uint32_t wanted)
{
    AUTO_FREE bool *needed = calloc(code->count, sizeof *needed);
    AUTO_FREE struct junction **junctions = calloc(code->count, sizeof *junctions);
    struct flow_solver solver = {&code->finder->terms, code, needed, junctions, .wanted = wanted};
    if (needed && junctions)
        solve(&solver);
    VEC_EACH (each, &solver.order) {
        if (junctions[*each]) {
            vec_free(&junctions[*each]->state.stores);
            vec_free(&junctions[*each]->changed_addresses);
        }
        free(junctions[*each]);
    }
    drop_kept(&solver);
    vec_free(&solver.kept);
    vec_free(&solver.order);
    vec_free(&solver.cases);
}

/* A function that is asked about twice probably allocates many blocks, so then all its calls are done. */
void state_before(struct function_code *code, uint32_t index, struct tracer *tracer)
{
    const struct operation_code *operation = &code->operations[index];
    if (!operation->before && !code->is_fragment && code->solutions < 2)
        solve_for(code, code->solutions++ ? NO_OPERATION : index);
    if (operation->before)
        return tracer_copy(tracer, operation->before);
    tracer_start(tracer, &code->finder->terms, code->binary);
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        tracer->words[i] = tracer_opaque(tracer, 0, i);
}
