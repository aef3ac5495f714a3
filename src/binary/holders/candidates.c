#include "binary/holders/candidates.h"

#include "binary/names.h"

enum { PIECES_MAX = 32 };

struct inspection {
    const struct allocating_frame *frame;
    const struct program_point *point;
    struct table *terms;
    struct name_candidate *best;
    struct thread_state state;
    struct activation activation; /* filled in when it is first needed */
};

void allocating_frame_read(struct allocating_frame *frame, struct holder_finder *finder,
                           struct allocating_call call)
{
    *frame = (struct allocating_frame){finder, call.binary, call.address,
                                       .locations = local_roots(finder, call.binary, call.address)};
    scopes_at(call.binary, call.address, &frame->scopes);
    if (!frame->scopes.count)
        return;
    frame->place_count = binary_frames(call.binary, call.address, frame->places, NESTING_MAX);
    frame->is_main = is_main(frame->scopes.dies);
}

int compare_candidates(const struct name_candidate *a, const struct name_candidate *b, size_t count)
{
    int order = COMPARE(!a->holder.expression, !b->holder.expression);
    /* Of two plain pointers, an outer one is usually a cursor that the new block is handed to. */
    uint64_t a_line = a->penalties[PENALTY_OTHER_LINE], b_line = b->penalties[PENALTY_OTHER_LINE];
    bool by_line = a->is_plain && b->is_plain && a_line != b_line;
    for (size_t i = 0; !order && i < count; i++)
        order = i == PENALTY_SCOPE_DEPTH && by_line ? COMPARE(a_line, b_line)
                                                    : COMPARE(a->penalties[i], b->penalties[i]);
    return order;
}

static bool made_the_call(const struct allocating_frame *frame, const struct root *root)
{
    for (size_t i = 0; i < frame->scopes.count; i++)
        if (frame->scopes.dies[i].addr == root->function.addr)
            return true;
    return !root->function.addr;
}

static bool is_temporary_name(const char *name)
{
    static const char *const names[] = {"p", "ptr", "tmp", "temp", "mem", "ret", "res", "result"};
    return IS_ANY(name, names) || starts_with(name, "new");
}

static void note_sharer(struct sharers *sharers, struct sharer sharer)
{
    for (size_t i = 0; i < sharers->count; i++)
        if (sharers->items[i].holder.expression == sharer.holder.expression)
            return;
    if (sharers->count < COUNT_OF(sharers->items))
        sharers->items[sharers->count++] = sharer;
}

static bool is_declared_at_call(const struct allocating_frame *frame, const struct root *root, uint64_t line)
{
    return root->inline_depth < frame->place_count &&
           frame->places[frame->place_count - 1 - root->inline_depth].line == line;
}

static void consider(struct inspection *inspection, const struct root *root, const struct lead *lead,
                     bool points_to_variable)
{
    struct spelling spelling;
    if (!spell_route(inspection->frame->finder, root, &lead->route, &spelling))
        return;
    Dwarf_Die variable = root->variable, function = root->function;
    const struct pointer_slot *last = spelling.last;
    bool local = function.addr, made_call = made_the_call(inspection->frame, root);
    bool plain = local && last && !last->in_container && lead->route.count == 1 && !*last->path;
    bool inside = lead->aim == AIM_INSIDE && !(last && last->in_container);
    Dwarf_Die element = last ? last->target : (Dwarf_Die){0};
    bool untyped = plain && layout_of_type(inspection->frame->finder, root->binary, element)->size <= 1;
    if (inside && made_call && last && !last->marks_end)
        note_sharer(inspection->point->sharers, (struct sharer){spelling.holder, element});
    bool in_wrapper = root->inline_depth && dwarf_hasattr_integrate(&function, DW_AT_type);
    if ((plain && inside) || (untyped && (in_wrapper || !made_call)))
        return;
    /* Members of an array's elements often just pass a pointer on, as to threads. */
    bool owned = lead->route.count > 1 && (spelling.holder.borrowed || *spelling.holder.expression != '*') &&
                 (spelling.holder.borrowed || !lead->route.hops[1].indexed || !spelling.holder.owner_length);
    uint64_t line = die_number(&variable, DW_AT_decl_line, 0);
    struct name_candidate candidate = {
        spelling.holder,
        {
            [PENALTY_IN_UNION] = last && last->in_union,
            [PENALTY_LOCAL] = local,
            [PENALTY_ONLY_USES_IT] = !made_call,
            [PENALTY_INLINE_DEPTH] = root->inline_depth,
            [PENALTY_POINTS_TO_VARIABLE] = points_to_variable,
            [PENALTY_POINTS_INSIDE] = inside,
            [PENALTY_NO_OWNER] = local && !owned,
            [PENALTY_TEMPORARY_NAME] = (plain && is_temporary_name(spelling.holder.expression)) ||
                                       *spelling.holder.expression == '*',
            [PENALTY_SCOPE_DEPTH] = root->scope_depth,
            [PENALTY_OTHER_LINE] = local && !is_declared_at_call(inspection->frame, root, line),
            [PENALTY_PAST_HEADER] = lead->aim != AIM_START,
            /* Compilers store to globals in any order. */
            [PENALTY_LATER] = local ? inspection->point->step : 0,
            [PENALTY_HOPS] = lead->route.count,
            [PENALTY_DECLARED_LATER] = line << 16 | die_number(&variable, DW_AT_decl_column, 0),
        },
        element,
        !last || last->in_container ? ""
        : *last->path               ? strrchr(last->path, '.') + 1
                                    : NULL,
        plain,
        untyped,
    };
    if (compare_candidates(&candidate, inspection->best, PENALTIES) < 0) {
        candidate.holder = holder_of(root, &spelling);
        *inspection->best = candidate;
    }
}

/* Position-independent code finds a global through the global offset table. */
static uint64_t global_behind(struct binary *binary, uint64_t slot)
{
    struct destination destination = slot_destination(binary, slot);
    VEC_EACH (symbol, &binary->symbols[SYMBOL_DATA])
        if (destination.import && strcmp(symbol->raw, destination.import) == 0)
            return symbol->span.start;
    return destination.address;
}

static void inspect_global(struct inspection *inspection, struct lead lead, bool thread_local)
{
    struct binary *binary = inspection->frame->binary;
    struct route *route = &lead.route;
    int64_t block_offset = 0;
    if (thread_local && !binary_own_tls_offset(binary, &block_offset))
        return;
    uint64_t address = (uint64_t)(route->hops[0].offset - block_offset), start;
    uint64_t behind = !thread_local && route->count > 1 ? global_behind(binary, address) : 0;
    if (behind) {
        memmove(route->hops, route->hops + 1, --route->count * sizeof *route->hops);
        address = behind + (uint64_t)route->hops[0].offset;
    }
    struct root root;
    if (!global_root(binary, address, thread_local, &root, &start))
        return;
    route->hops[0].offset = (int64_t)(address - start);
    consider(inspection, &root, &lead, false);
}

static const struct activation *activation_of(struct inspection *inspection)
{
    struct activation *activation = &inspection->activation;
    if (activation->state)
        return activation;
    const struct tracer *tracer = inspection->point->tracer;
    enum architecture architecture = tracer->binary->architecture;
    inspection->state = tracer_state(tracer);
    *activation = (struct activation){
        .ip = inspection->point->ip,
        .state = &inspection->state,
        .read = tracer_read,
        .memory = tracer,
        .has_frame_address = true,
        .frame_address = term_value(inspection->terms, TERM_ENTRY, stack_register(architecture)) +
                         (architecture == ARCHITECTURE_X86_64 ? WORD : 0),
    };
    Dwarf_Die function = inspection->frame->scopes.dies[0];
    activation_enter(activation, &function);
    return activation;
}

static bool is_in_use(const struct inspection *inspection, const struct root *root)
{
    return is_declared_by(root, inspection->point->previous_ip) ||
           is_declared_by(root, inspection->point->ip);
}

static void inspect_in_memory(struct inspection *inspection, const struct root *root, uint64_t address,
                              bool only_new)
{
    const struct leads *leads = inspection->point->leads;
    const struct slot_layout *layout = root->layout;
    if (address == leads->items[0].base && !layout->count)
        consider(inspection, root, leads->items, false);
    struct lead from;
    for (const struct lead *lead = leads->items + 1; lead < leads->items + leads->count; lead++)
        if ((lead->is_new || !only_new) && lead_from(inspection->terms, lead, address, &from) &&
            from.route.hops[0].offset >= 0 && (uint64_t)from.route.hops[0].offset < layout->size &&
            (!only_new || is_in_use(inspection, root)))
            consider(inspection, root, &from, false);
}

static bool starts_in_variable(const struct inspection *inspection, const struct lead *lead)
{
    struct value_term term = term_of(inspection->terms, lead->base);
    return term.kind == TERM_IMAGE || term.kind == TERM_THREAD ||
           (term.kind == TERM_ENTRY &&
            term.source == stack_register(inspection->frame->binary->architecture));
}

static void inspect_pointer(struct inspection *inspection, const struct root *root,
                            const struct pointer_slot *slot, uint64_t value)
{
    const struct leads *leads = inspection->point->leads;
    struct lead from;
    VEC_EACH (lead, leads) {
        if (!lead_from(inspection->terms, lead, value, &from))
            continue;
        /* Many variables lie on the stack and in the image, and a pointer to one says nothing of the next. */
        bool to_variable = starts_in_variable(inspection, &from);
        if ((!to_variable ||
             (uint64_t)from.route.hops[0].offset <
                 layout_of_type(inspection->frame->finder, root->binary, slot->target)->size) &&
            lead_prepend(&from, (int64_t)slot->offset))
            consider(inspection, root, &from, to_variable);
    }
}

static bool cannot_improve(const struct name_candidate *best, const struct root *root)
{
    return best->holder.expression && !best->penalties[PENALTY_IN_UNION] &&
           !best->penalties[PENALTY_ONLY_USES_IT] &&
           root->inline_depth > best->penalties[PENALTY_INLINE_DEPTH];
}

static void inspect_local(struct inspection *inspection, const struct root_location *location, bool only_new)
{
    const struct root *root = location->root;
    uint64_t value;
    if (cannot_improve(inspection->best, root))
        return;
    if (location_address(activation_of(inspection), location->expression, &value))
        return inspect_in_memory(inspection, root, value, only_new);
    const struct pointer_slot *slots = root->layout->slots;
    for (size_t i = 0; i < MIN(root->layout->count, PIECES_MAX); i++)
        if (location_read(activation_of(inspection), location->expression, slots[i].offset, &value))
            inspect_pointer(inspection, root, &slots[i], value);
}

/* A stack slot keeps its value after its variable has gone, and another may then have the slot for its whole
 * scope. So such a variable counts only when it is stored to.
 */
static void inspect_locals(struct inspection *inspection)
{
    const struct program_point *point = inspection->point;
    struct root_locations all = inspection->frame->locations;
    size_t end = SPANS_UP_TO(&all, point->moved ? MAX(point->ip, point->previous_ip) : point->ip);
    size_t first = point->moved ? 0 : SPANS_UP_TO(&all, point->ip - 1);
    for (const struct root_location *location = all.items + first; location < all.items + end; location++) {
        if (location->code.start == point->ip && (location->tracked || location->root->starts_set))
            inspect_local(inspection, location, false);
        else if (point->moved && (span_holds(location->code, point->ip) ||
                                  (!location->tracked && span_holds(location->code, point->previous_ip))))
            inspect_local(inspection, location, !location->tracked);
    }
}

static void inspect_earlier(const struct allocating_frame *frame, struct program_point point,
                            const struct earlier_state *earlier, struct name_candidate *best)
{
    point.tracer = &earlier->tracer;
    point.ip = earlier->ip;
    struct inspection inspection = {frame, &point, point.tracer->terms, .best = best};
    const struct root_location *end = frame->locations.items + frame->locations.count;
    for (const struct root_location *location = frame->locations.items;
         location < end && location->code.start <= point.ip; location++)
        if (location->tracked && span_holds(location->code, point.ip))
            inspect_local(&inspection, location, true);
}

void improve_candidate(const struct allocating_frame *frame, const struct program_point *point,
                       struct name_candidate *best)
{
    struct inspection inspection = {frame, point, point->tracer->terms, .best = best};
    const struct leads *leads = point->leads;
    bool has_new = false;
    for (const struct lead *lead = leads->items; point->moved && lead < leads->items + leads->count; lead++) {
        uint64_t kind = term_of(inspection.terms, lead->base).kind;
        has_new |= lead->is_new && lead->route.count;
        if (lead->is_new && (kind == TERM_IMAGE || kind == TERM_THREAD))
            inspect_global(&inspection, *lead, kind == TERM_THREAD);
    }
    if (!frame->locations.count)
        return;
    inspect_locals(&inspection);
    if (has_new) {
        inspect_earlier(frame, *point, &frame->at_call, best);
        inspect_earlier(frame, *point, &frame->at_entry, best);
    }
}
