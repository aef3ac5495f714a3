#include "binary/holders/candidates.h"

#include "binary/names.h"

enum { WORD = 8, PIECES_MAX = 32 };

struct inspection {
    const struct allocating_frame *frame;
    const struct moment *moment;
    struct holder_finder *finder;
    struct name_candidate *best;
    struct thread_state state;
    struct activation activation; /* filled in when it is first needed */
};

void allocating_frame_read(struct allocating_frame *frame, struct holder_finder *finder,
                           struct allocating_call call)
{
    *frame = (struct allocating_frame){call.binary, call.address,
                                       .locations = local_roots(finder, call.binary, call.address)};
    scopes_at(call.binary, call.address, &frame->scopes);
    struct frame places[NESTING_MAX];
    size_t count = frame->locations.count ? binary_frames(call.binary, call.address, places, NESTING_MAX) : 0;
    for (size_t i = 0; i < count; i++)
        frame->lines[i] = places[count - 1 - i].line;
}

int compare_candidates(const struct name_candidate *a, const struct name_candidate *b, size_t count)
{
    int order = COMPARE(!a->holder.expression, !b->holder.expression);
    for (size_t i = 0; !order && i < count; i++)
        order = COMPARE(a->demerits[i], b->demerits[i]);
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

static void consider(struct inspection *inspection, const struct root *root, const struct lead *lead)
{
    struct spelling spelling;
    if (!spell_route(inspection->finder, root, &lead->route, &spelling))
        return;
    Dwarf_Die variable = root->variable, function = root->function;
    const struct pointer_slot *last = spelling.last;
    bool local = function.addr, made_call = made_the_call(inspection->frame, root);
    bool plain = local && last && !last->in_container && lead->route.count == 1 && !*last->path;
    bool inside = lead->aim == AIM_INSIDE && !(last && last->in_container);
    bool untyped = plain && layout_of_type(inspection->finder, root->binary, last->target)->size <= 1;
    bool in_wrapper = root->inline_depth && dwarf_hasattr_integrate(&function, DW_AT_type);
    if ((plain && inside) || (untyped && (in_wrapper || !made_call)))
        return;
    bool owned = lead->route.count > 1 && (spelling.holder.borrowed || !lead->route.hops[1].indexed);
    uint64_t line = die_number(&variable, DW_AT_decl_line, 0);
    struct name_candidate candidate = {
        spelling.holder,
        {
            [DEMERIT_LOCAL] = local,
            [DEMERIT_ONLY_USES_IT] = !made_call,
            [DEMERIT_INLINE_DEPTH] = root->inline_depth,
            [DEMERIT_POINTS_INSIDE] = inside,
            [DEMERIT_NO_OWNER] = local && !owned,
            [DEMERIT_TEMPORARY_NAME] = plain && is_temporary_name(spelling.holder.expression),
            [DEMERIT_SCOPE_DEPTH] = root->scope_depth,
            [DEMERIT_OTHER_LINE] =
                local && line != inspection->frame->lines[root->inline_depth % NESTING_MAX],
            [DEMERIT_PAST_HEADER] = lead->aim != AIM_START,
            /* Compilers store to globals in any order. */
            [DEMERIT_LATER] = local ? inspection->moment->step : 0,
            [DEMERIT_HOPS] = lead->route.count,
            [DEMERIT_DECLARED_LATER] = line << 16 | die_number(&variable, DW_AT_decl_column, 0),
        },
        untyped,
    };
    if (compare_candidates(&candidate, inspection->best, DEMERITS) < 0)
        *inspection->best = candidate;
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
    consider(inspection, &root, &lead);
}

static bool read_symbolic(void *machine, uint64_t address, uint64_t *value)
{
    *value = machine_load(machine, address);
    return true;
}

static const struct activation *activation_of(struct inspection *inspection)
{
    struct activation *activation = &inspection->activation;
    if (activation->state)
        return activation;
    const struct machine *machine = inspection->moment->machine;
    enum architecture architecture = machine->binary->architecture;
    inspection->state.known = UINT32_MAX;
    memcpy(inspection->state.registers, machine->words, sizeof inspection->state.registers);
    *activation = (struct activation){
        .ip = inspection->moment->ip,
        .state = &inspection->state,
        .read = read_symbolic,
        .memory = (void *)machine,
        .has_frame_address = true,
        .frame_address = term_value(inspection->finder, TERM_ENTRY, stack_register(architecture)) +
                         (architecture == ARCHITECTURE_X86_64 ? WORD : 0),
    };
    Dwarf_Die function = inspection->frame->scopes.dies[0];
    activation_enter(activation, &function);
    return activation;
}

static void inspect_in_memory(struct inspection *inspection, const struct root *root, uint64_t address,
                              bool only_new)
{
    Dwarf_Die variable = root->variable;
    const struct leads *leads = inspection->moment->leads;
    const struct slot_layout *layout = layout_of_variable(inspection->finder, root->binary, &variable);
    if (address == leads->items[0].base && !layout->count)
        consider(inspection, root, leads->items);
    struct lead from;
    for (const struct lead *lead = leads->items + 1; lead < leads->items + leads->count; lead++)
        if ((lead->is_new || !only_new) && lead_from(inspection->finder, lead, address, &from) &&
            from.route.hops[0].offset >= 0 && (uint64_t)from.route.hops[0].offset < layout->size)
            consider(inspection, root, &from);
}

/* Many variables lie on the stack and in the image, and a pointer to one says nothing of the next. */
static bool stays_within_target(const struct inspection *inspection, const struct pointer_slot *slot,
                                const struct lead *lead)
{
    struct binary *binary = inspection->frame->binary;
    struct value_term term = term_of(inspection->finder, lead->base);
    bool shared = term.kind == TERM_IMAGE || term.kind == TERM_THREAD ||
                  (term.kind == TERM_ENTRY && term.source == stack_register(binary->architecture));
    return !shared || (uint64_t)lead->route.hops[0].offset <
                          layout_of_type(inspection->finder, binary, slot->target)->size;
}

static void inspect_local(struct inspection *inspection, const struct root_location *location, bool only_new)
{
    const struct root *root = location->root;
    const struct leads *leads = inspection->moment->leads;
    uint64_t value;
    if (location_address(activation_of(inspection), location->expression, &value))
        return inspect_in_memory(inspection, root, value, only_new);
    Dwarf_Die variable = root->variable;
    const struct slot_layout *layout = layout_of_variable(inspection->finder, root->binary, &variable);
    for (const struct pointer_slot *slot = layout->slots;
         slot < layout->slots + MIN(layout->count, PIECES_MAX); slot++) {
        if (!location_read(activation_of(inspection), location->expression, slot->offset, &value))
            continue;
        struct lead from;
        for (const struct lead *lead = leads->items; lead < leads->items + leads->count; lead++)
            if (lead_from(inspection->finder, lead, value, &from) &&
                stays_within_target(inspection, slot, &from) && lead_prepend(&from, (int64_t)slot->offset))
                consider(inspection, root, &from);
    }
}

/* A stack slot keeps its value after its variable has gone, and another may then have the slot for its whole
 * scope. So such a variable counts only when it is stored to, except in Rust, whose scopes begin after that.
 */
static void inspect_locals(struct inspection *inspection)
{
    const struct moment *moment = inspection->moment;
    struct root_locations all = inspection->frame->locations;
    size_t end = spans_up_to(all.items, all.count, sizeof *all.items, MAX(moment->ip, moment->previous_ip));
    size_t first = moment->moved ? 0 : spans_up_to(all.items, all.count, sizeof *all.items, moment->ip - 1);
    for (const struct root_location *location = all.items + first; location < all.items + end; location++) {
        Dwarf_Die variable = location->root->variable;
        if (location->code.start == moment->ip &&
            (location->tracked || die_language(&variable) == LANGUAGE_RUST))
            inspect_local(inspection, location, false);
        else if (!moment->moved && location->code.start > moment->ip)
            break;
        else if (moment->moved && (span_holds(location->code, moment->ip) ||
                                   (!location->tracked && span_holds(location->code, moment->previous_ip))))
            inspect_local(inspection, location, !location->tracked);
    }
}

static void inspect_earlier(const struct allocating_frame *frame, struct moment moment,
                            const struct earlier_state *earlier, struct name_candidate *best)
{
    moment.machine = &earlier->machine;
    moment.ip = earlier->ip;
    struct inspection inspection = {frame, &moment, moment.machine->finder, .best = best};
    const struct root_location *end = frame->locations.items + frame->locations.count;
    for (const struct root_location *location = frame->locations.items;
         location < end && location->code.start <= moment.ip; location++)
        if (location->tracked && span_holds(location->code, moment.ip))
            inspect_local(&inspection, location, true);
}

void improve_candidate(const struct allocating_frame *frame, const struct moment *moment,
                       struct name_candidate *best)
{
    struct inspection inspection = {frame, moment, moment->machine->finder, .best = best};
    const struct leads *leads = moment->leads;
    bool has_new = false;
    for (const struct lead *lead = leads->items; moment->moved && lead < leads->items + leads->count;
         lead++) {
        enum value_kind kind = term_of(inspection.finder, lead->base).kind;
        has_new |= lead->is_new && lead->route.count;
        if (lead->is_new && (kind == TERM_IMAGE || kind == TERM_THREAD))
            inspect_global(&inspection, *lead, kind == TERM_THREAD);
    }
    if (!frame->locations.count)
        return;
    inspect_locals(&inspection);
    if (has_new) {
        inspect_earlier(frame, *moment, &frame->at_call, best);
        inspect_earlier(frame, *moment, &frame->at_entry, best);
    }
}
