#include "binary/holders/paths.h"

enum {
    STEPS_MAX = 8000, /* on all paths together */
    CALLEE_STEPS_MAX = 600,
    ALL_CALLEE_STEPS_MAX = 8000,
    CALLEE_DEPTH_MAX = 8,
    FORKS_MAX = 64,
    VISITS_MAX = 4,
    PASSED_OBJECT_MAX = 128,
};

struct block_path {
    struct tracer tracer;
    struct leads leads;
    uint32_t index;
    uint64_t previous_ip, step, last_step;
    bool moved;
    struct name_candidate name;
    struct escape stored;
};

/* An instruction is run again only for a path that has the block somewhere else. */
struct visits {
    uint32_t signatures[VISITS_MAX];
};

/* Of the allocating function, or of one that it hands the block to. */
struct exploration {
    struct table *terms;
    struct function_code *code;
    const struct allocating_frame *frame; /* NULL in a callee */
    struct fate *fate;
    uint32_t allocating_index;
    unsigned depth;
    size_t *steps_left, callee_steps;
    struct visits *visits;
    VEC(struct block_path) forks;
    struct block_path *exit; /* a callee's, with the most leads */
    size_t exit_worth;
};

static unsigned own_stack_register(const struct exploration *exploration)
{
    return stack_register(exploration->code->binary->architecture);
}

static int compare_escapes(const struct escape *a, const struct escape *b)
{
    return COMPARE(!a->exists, !b->exists)
               ?: COMPARE(a->lead.aim == AIM_INSIDE, b->lead.aim == AIM_INSIDE)
               ?: COMPARE(a->lead.route.count, b->lead.route.count) ?: COMPARE(a->lead.aim, b->lead.aim);
}

static void improve_escape(struct escape *best, unsigned register_number, const struct lead *lead)
{
    struct escape escape = {true, register_number, *lead};
    if (compare_escapes(&escape, best) < 0)
        *best = escape;
}

/* As to the top of an interpreter's stack, which will hold something else soon. */
static bool steps_back(const struct route *route)
{
    for (size_t i = 1; i < route->count; i++)
        if (route->hops[i].offset < 0 && !route->hops[i].indexed)
            return true;
    return false;
}

static void note_escapes(const struct exploration *exploration, struct block_path *path)
{
    VEC_EACH (lead, &path->leads) {
        struct value_term term = term_of(exploration->terms, lead->base);
        if (term.kind != TERM_ENTRY || steps_back(&lead->route))
            continue;
        /* Above the function's own frame lie arguments. */
        if (term.source != own_stack_register(exploration) ||
            (lead->route.hops[0].offset >= 0 && lead->route.count > 1))
            improve_escape(&path->stored, (unsigned)term.source, lead);
    }
}

/* How many registers the function's result takes, if it can hold a pointer. */
static unsigned result_registers(const struct exploration *exploration)
{
    const struct allocating_frame *frame = exploration->frame;
    Dwarf_Die function = frame->scopes.dies[0];
    /* Where there are no variables, types may have been left out too. */
    if (!frame->scopes.count || (!frame->locations.count && !dwarf_hasattr_integrate(&function, DW_AT_type)))
        return 1;
    uint64_t size = layout_of_variable(frame->finder, frame->binary, &function)->size;
    return size < WORD ? 0 : size == WORD ? 1 : 2;
}

static void note_return(struct exploration *exploration, const struct block_path *path)
{
    unsigned first = argument_register(exploration->code->binary->architecture, 0);
    exploration->fate->returns_first_argument |=
        path->tracer.words[RESULT_REGISTER] == term_value(exploration->terms, TERM_ENTRY, first);
    VEC_EACH (store, &path->tracer.stores) {
        struct value_term former = term_of(exploration->terms, store->value);
        exploration->fate->is_linked |=
            value_base(store->address) == path->leads.items[0].base && former.kind == TERM_LOADED &&
            tracer_load(&path->tracer, former.source) == path->leads.items[0].base;
    }
    struct lead from;
    for (unsigned number = 0; number < result_registers(exploration); number++)
        VEC_EACH (lead, &path->leads)
            if (term_of(exploration->terms, lead->base).kind != TERM_ENTRY &&
                term_of(exploration->terms, lead->base).kind != TERM_IMAGE &&
                lead_from(exploration->terms, lead, path->tracer.words[number], &from))
                improve_escape(&exploration->fate->returned, number, &from);
}

static void add_name(struct fate *fate, const struct name_candidate *name)
{
    int order = fate->name_count ? compare_candidates(name, fate->names, PENALTIES_OF_KIND) : -1;
    if (!name->holder.expression || order > 0)
        return;
    fate->name_count = order < 0 ? 0 : fate->name_count;
    for (size_t i = 0; i < fate->name_count; i++)
        if (fate->names[i].holder.expression == name->holder.expression)
            return;
    if (fate->name_count < COUNT_OF(fate->names))
        fate->names[fate->name_count++] = *name;
}

static void add_stored(struct fate *fate, const struct escape *stored)
{
    int order = fate->stored_count ? compare_escapes(stored, fate->stored) : -1;
    if (!stored->exists || order > 0)
        return;
    fate->stored_count = order < 0 ? 0 : fate->stored_count;
    for (size_t i = 0; i < fate->stored_count; i++)
        if (fate->stored[i].register_number == stored->register_number &&
            routes_equal(&fate->stored[i].lead.route, &stored->lead.route))
            return;
    if (fate->stored_count < COUNT_OF(fate->stored))
        fate->stored[fate->stored_count++] = *stored;
}

static uint32_t registers_with_leads(const struct exploration *exploration, const struct block_path *path)
{
    uint32_t found = 0;
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        found |= (uint32_t)leads_include(exploration->terms, &path->leads, path->tracer.words[i]) << i;
    return found;
}

static bool is_new_visit(struct exploration *exploration, const struct block_path *path)
{
    uint64_t hash = registers_with_leads(exploration, path);
    bool in_lane = false;
    for (unsigned i = FIRST_LANE; i < FIRST_MEMORY_WORD; i++)
        in_lane |= value_base(path->tracer.words[i]) == path->leads.items[0].base;
    if (!hash && !in_lane && path->leads.count == 1)
        return false;
    for (const struct lead *lead = path->leads.items + 1; lead < path->leads.items + path->leads.count;
         lead++)
        hash += hash_mix(lead->base, (uint64_t)lead->route.hops[0].offset);
    uint32_t signature = (uint32_t)hash_mix(hash, 1) | 1,
             *known = exploration->visits[path->index].signatures;
    for (size_t i = 0; i < VISITS_MAX && known[i] != signature; i++)
        if (!known[i]) {
            known[i] = signature;
            return true;
        }
    return false;
}

static void copy_path(struct block_path *copy, const struct block_path *path)
{
    *copy = *path;
    tracer_copy(&copy->tracer, &path->tracer);
}

static void fork_at(struct exploration *exploration, const struct block_path *path, uint32_t index)
{
    if (index == NO_OPERATION || exploration->forks.count == FORKS_MAX ||
        !vec_reserve(&exploration->forks, exploration->forks.count + 1))
        return;
    struct block_path *fork = &exploration->forks.items[exploration->forks.count++];
    copy_path(fork, path);
    fork->index = index;
}

static bool is_handed_over(const struct exploration *exploration, const struct block_path *path)
{
    enum { ARGUMENTS_LOOKED_AT = 4 };
    bool has_owner =
        path->stored.exists || (path->name.holder.expression && !path->name.penalties[PENALTY_NO_OWNER] &&
                                !path->name.penalties[PENALTY_INLINE_DEPTH]);
    uint64_t stack = value_base(path->tracer.words[own_stack_register(exploration)]);
    struct lead from;
    for (unsigned i = 0; i < ARGUMENTS_LOOKED_AT && !has_owner; i++) {
        uint64_t argument = tracer_argument(&path->tracer, i);
        VEC_EACH (lead, &path->leads)
            if (lead_from(exploration->terms, lead, argument, &from) &&
                (lead->base != stack || (uint64_t)from.route.hops[0].offset < PASSED_OBJECT_MAX))
                return true;
    }
    return false;
}

static void explore(struct exploration *exploration, struct block_path *path);

/* Without optimisation, `owner.reset(block)` is a call. False if the callee was not followed to a return. */
static bool run_callee(struct exploration *exploration, struct block_path *path, struct operation_code *call)
{
    size_t allowed = MIN(CALLEE_STEPS_MAX, exploration->callee_steps), left = allowed;
    struct block_path inner, exit;
    struct exploration callee = {exploration->terms,
                                 call->callee,
                                 .allocating_index = NO_OPERATION,
                                 .depth = exploration->depth + 1,
                                 .steps_left = exploration->frame ? &left : exploration->steps_left,
                                 .exit = &exit};
    copy_path(&inner, path);
    struct caller_state caller = enter_callee(&inner.tracer, call);
    inner.index = 0;
    explore(&callee, &inner);
    exploration->callee_steps -= allowed - left;
    if (!callee.exit_worth)
        return false;
    vec_free(&path->tracer.stores);
    path->tracer = exit.tracer;
    leave_callee(&path->tracer, &caller);
    return true;
}

static void keep_exit(struct exploration *callee, const struct block_path *path)
{
    uint64_t stack = path->tracer.words[own_stack_register(callee)];
    size_t worth = leads_include(callee->terms, &path->leads, path->tracer.words[RESULT_REGISTER]);
    VEC_EACH (lead, &path->leads)
        worth += lead->base != value_base(stack) || lead->route.hops[0].offset >= value_offset(stack);
    if (worth <= callee->exit_worth)
        return;
    if (callee->exit_worth)
        vec_free(&callee->exit->tracer.stores);
    copy_path(callee->exit, path);
    callee->exit_worth = worth;
}

static bool frees(const char *symbol)
{
    return strcmp(symbol, "free") == 0 || starts_with(symbol, "_Zdl") || starts_with(symbol, "_Zda") ||
           strstr(symbol, "__rust_dealloc");
}

/* libstdc++ links the nodes of its maps and lists in its shared library, whose code is not at hand. */
static void link_node(struct tracer *tracer, const char *symbol)
{
    enum { LINK_OFFSET = 8 };
    bool tree = starts_with(symbol, "_ZSt29_Rb_tree_insert_and_rebalance");
    if (tree || starts_with(symbol, "_ZNSt8__detail15_List_node_base7_M_hook"))
        tracer_store(tracer, tracer_argument(tracer, tree ? 3 : 1) + LINK_OFFSET,
                     tracer_argument(tracer, tree));
}

static bool step_over_call(struct exploration *exploration, struct block_path *path,
                           struct operation_code *call)
{
    find_callee(exploration->code, call);
    uint64_t first = tracer_argument(&path->tracer, 0);
    if (value_base(first) == path->leads.items[0].base && frees(call->destination.import ?: ""))
        return false;
    link_node(&path->tracer, call->destination.import ?: "");
    if (call->callee && exploration->depth < CALLEE_DEPTH_MAX && is_handed_over(exploration, path) &&
        run_callee(exploration, path, call))
        return true;
    return run_operation(&path->tracer, exploration->code, call) &&
           (call->callee || call[1].outline.flow != FLOW_PADDING || call->outline.flow != FLOW_CALL);
}

/* Whether the instruction copied anything that leads to the block. */
static bool note_moves(const struct exploration *exploration, struct block_path *path,
                       const struct operation_code *operation, uint64_t stores_before)
{
    const struct tracer *tracer = &path->tracer;
    bool stored = false, moved = false;
    for (size_t i = tracer_first_store_since(tracer, stores_before); i < tracer->stores.count; i++)
        stored |= leads_include(exploration->terms, &path->leads, tracer->stores.items[i].value);
    for (size_t i = 0; i < path->leads.count; i++)
        path->leads.items[i].is_new = false;
    if (stored)
        leads_update(&path->leads, tracer);
    uint32_t written = operation->lifted ? operation->lifted->instruction.written : 0;
    for (written &= ~(1u << own_stack_register(exploration)); written && !moved; written &= written - 1)
        moved = leads_include(exploration->terms, &path->leads, tracer->words[__builtin_ctz(written)]);
    return stored || moved;
}

static void end_function(struct exploration *exploration, const struct block_path *path)
{
    if (exploration->frame)
        note_return(exploration, path);
    else
        keep_exit(exploration, path);
}

static bool take_jump(struct exploration *exploration, struct block_path *path, struct operation_code *jump)
{
    struct function_code *code = exploration->code;
    path->index = jump->target;
    if (jump->target != NO_OPERATION)
        return true;
    if (has_fixed_target(jump->outline)) {
        if (step_over_call(exploration, path, jump))
            end_function(exploration, path);
        return false;
    }
    for (uint32_t i = 0; i < code->count; i++)
        if (code->operations[i].is_case)
            fork_at(exploration, path, i);
    return false;
}

/* Runs one instruction. False if the path ends with it. */
static bool take_step(struct exploration *exploration, struct block_path *path)
{
    struct operation_code *operation = &exploration->code->operations[path->index++];
    uint64_t stores_before = path->tracer.store_count;
    bool goes_on = true;
    path->previous_ip = operation->ip;
    path->moved = false;
    if (operation->outline.returns) {
        end_function(exploration, path);
        return false;
    }
    if (operation->outline.flow == FLOW_BRANCH) {
        enum answer taken =
            tracer_branch_taken(&path->tracer, exploration->code->routine, operation->outline);
        if (taken == ANSWER_UNKNOWN)
            fork_at(exploration, path, operation->target);
        path->index = taken == ANSWER_YES ? operation->target : path->index;
    } else if (operation->outline.flow == FLOW_JUMP) {
        goes_on = take_jump(exploration, path, operation);
    } else {
        goes_on = operation->outline.flow == FLOW_CALL
                      ? step_over_call(exploration, path, operation)
                      : run_operation(&path->tracer, exploration->code, operation);
        path->moved = note_moves(exploration, path, operation, stores_before);
    }
    return goes_on;
}

/* How much further a path is worth following. Once the block has an owner, only a return can follow. */
static uint64_t steps_worth_taking(const struct exploration *exploration, const struct block_path *path)
{
    enum { ONCE_OWNED = 150, ONCE_NAMED = 600 };
    const struct name_candidate *name = &path->name;
    if (path->stored.exists || (name->holder.expression && !name->penalties[PENALTY_LOCAL]))
        return ONCE_OWNED;
    if (!name->holder.expression || !exploration->frame->is_main)
        return STEPS_MAX;
    return name->penalties[PENALTY_INLINE_DEPTH] ? ONCE_NAMED : ONCE_OWNED;
}

static void inspect_point(struct exploration *exploration, struct block_path *path, uint64_t ip)
{
    if (!exploration->frame)
        return;
    struct program_point point = {&path->tracer,     &path->leads, ip,
                                  path->previous_ip, path->step++, &exploration->fate->sharers,
                                  path->moved};
    improve_candidate(exploration->frame, &point, &path->name);
    if (path->moved)
        note_escapes(exploration, path);
    path->last_step = MIN(path->last_step, path->step + steps_worth_taking(exploration, path));
}

static void run_path(struct exploration *exploration, struct block_path *path)
{
    const struct function_code *code = exploration->code;
    while (path->index < code->count) {
        const struct operation_code *operation = &code->operations[path->index];
        inspect_point(exploration, path, operation->ip);
        if (!*exploration->steps_left || path->step > path->last_step ||
            path->index == exploration->allocating_index ||
            ((operation->is_target || operation->is_case) && !is_new_visit(exploration, path)))
            break;
        --*exploration->steps_left;
        if (!take_step(exploration, path))
            break;
    }
    if (exploration->frame) {
        add_name(exploration->fate, &path->name);
        add_stored(exploration->fate, &path->stored);
    }
    vec_free(&path->tracer.stores);
}

/* Uses up `path`. */
static void explore(struct exploration *exploration, struct block_path *path)
{
    AUTO_FREE struct visits *visits = exploration->visits = calloc(exploration->code->count, sizeof *visits);
    if (!visits)
        path->index = NO_OPERATION;
    run_path(exploration, path);
    while (exploration->forks.count) {
        *path = exploration->forks.items[--exploration->forks.count];
        run_path(exploration, path);
    }
    vec_free(&exploration->forks);
}

void follow_paths(const struct allocating_frame *frame, struct function_code *code, uint32_t index,
                  struct tracer *tracer, struct fate *fate)
{
    size_t steps_left = STEPS_MAX;
    struct exploration exploration = {tracer->terms,
                                      code,
                                      frame,
                                      fate,
                                      index,
                                      .steps_left = &steps_left,
                                      .callee_steps = ALL_CALLEE_STEPS_MAX};
    const struct operation_code *call = &code->operations[index];
    struct block_path path = {*tracer, .index = index + 1, .previous_ip = call->ip, .last_step = STEPS_MAX,
                              .moved = true};
    leads_update(&path.leads, tracer);
    if (call->outline.flow != FLOW_CALL) {
        inspect_point(&exploration, &path, call->ip);
        note_return(&exploration, &path);
        path.index = NO_OPERATION;
    }
    explore(&exploration, &path);
}
