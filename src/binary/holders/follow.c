/* Follows a block outwards through the calls that allocated it, for as long as each function hands it to its
 * caller: as its result, or stored in something that the caller passed. The outermost name is the owner's. */

#include "binary/holders/allocate_statement.h"
#include "binary/holders/dataflow.h"
#include "binary/holders/declared.h"
#include "binary/holders/paths.h"
#include "binary/types.h"

enum { CODE_BYTES_KEPT = 16 << 20, TERMS_KEPT = 1 << 18 };

/* What a function did, as its caller has to know it. */
struct handover {
    struct fate fate;
    uint32_t size_registers; /* the arguments that the block's size came from */
};

static bool returns_block(const struct fate *fate)
{
    return fate->returned.exists && !fate->returned.lead.route.count;
}

static uint32_t argument_bit(const struct binary *binary, unsigned position)
{
    return 1u << argument_register(binary->architecture, position);
}

static struct handover allocator_handover(const struct binary *binary, const char *allocator)
{
    struct handover handover = {.size_registers = argument_bit(binary, 0)};
    if (strcmp(allocator, "posix_memalign") == 0) {
        handover.fate.stored[handover.fate.stored_count++] =
            (struct escape){true, argument_register(binary->architecture, 0), {.route.count = 1}};
        handover.size_registers = argument_bit(binary, 2);
        return handover;
    }
    handover.fate.returned.exists = true;
    if (strcmp(allocator, "calloc") == 0)
        handover.size_registers |= argument_bit(binary, 1);
    else if (strstr(allocator, "realloc") || strstr(allocator, "align") || starts_with(allocator, "mmap"))
        handover.size_registers = argument_bit(binary, 1);
    return handover;
}

static uint32_t entry_registers(const struct tracer *tracer, uint32_t registers)
{
    uint32_t found = 0;
    for (; registers; registers &= registers - 1) {
        struct value_term term = term_of(tracer->terms, tracer->words[__builtin_ctz(registers)]);
        found |= term.kind == TERM_ENTRY ? 1u << term.source : 0;
    }
    return found;
}

static void return_from_call(struct tracer *tracer, const struct operation_code *call,
                             const struct escape *stored, const struct fate *fate)
{
    const struct escape *returned = &fate->returned;
    enum architecture architecture = tracer->binary->architecture;
    tracer->follows_block = true;
    tracer->context = call->ip;
    if (stored) {
        bool pushed = stored->register_number == stack_register(architecture) &&
                      architecture == ARCHITECTURE_X86_64 && call->outline.flow == FLOW_CALL;
        lead_establish(tracer, &stored->lead, tracer->words[stored->register_number] - (pushed ? WORD : 0));
    }
    uint64_t first = tracer_argument(tracer, 0);
    tracer_pass_call(tracer, call->ip);
    uint64_t *result = &tracer->words[returned->register_number];
    if (returned->exists)
        *result = lead_establish(tracer, &returned->lead, *result);
    else if (fate->returns_first_argument)
        tracer->words[RESULT_REGISTER] = first;
}

static struct handover follow_in(struct function_code *code, uint32_t index, struct allocating_call call,
                                 const struct handover *inner)
{
    struct allocating_frame frame;
    allocating_frame_read(&frame, code->finder, call);
    struct tracer tracer, *before = &frame.at_call.tracer;
    tracer_start(&frame.at_entry.tracer, &code->finder->terms, call.binary);
    state_before(code, index, before);
    frame.at_entry.ip = code->operations[0].ip;
    frame.at_call.ip = code->operations[index].ip;
    struct handover handover = {.size_registers = entry_registers(before, inner->size_registers)};
    for (size_t i = 0; i < MAX(inner->fate.stored_count, 1); i++) {
        tracer_copy(&tracer, before);
        return_from_call(&tracer, &code->operations[index],
                         inner->fate.stored_count ? &inner->fate.stored[i] : NULL, &inner->fate);
        follow_paths(&frame, code, index, &tracer, &handover.fate);
    }
    vec_free(&before->stores);
    struct fate *fate = &handover.fate;
    bool only_used = !fate->name_count || fate->names[0].penalties[PENALTY_ONLY_USES_IT];
    struct name_candidate declared = {.penalties[PENALTY_LOCAL] = 1};
    if (only_used && !fate->stored_count && !fate->returned.exists &&
        (named_in_allocate(&frame, code, index, &declared.holder) ||
         declared_at_call(&frame, returns_block(&inner->fate), &declared.holder))) {
        fate->names[0] = declared;
        fate->name_count = 1;
    }
    return handover;
}

/* A function that both keeps the block and returns it may be a pool, whose caller gets only a piece. It is
 * just a wrapper that keeps a list if the caller chose the size, or gets the list's node itself. False if no
 * caller can name the block. */
static bool choose_escapes(struct handover *handover)
{
    struct fate *fate = &handover->fate;
    bool in_global = fate->name_count && !fate->names[0].penalties[PENALTY_LOCAL];
    if (returns_block(fate) &&
        (handover->size_registers || (fate->is_linked && fate->returned.lead.aim == AIM_START))) {
        fate->stored_count = 0;
        return true;
    }
    if (returns_block(fate) && (fate->stored_count || fate->returned.lead.aim == AIM_INSIDE))
        fate->returned.exists = false;
    return !in_global && fate->stored_count <= HOLDERS_MAX && (fate->stored_count || fate->returned.exists);
}

static void take_names(struct holders *holders, const struct fate *fate)
{
    if (!fate->name_count || (returns_block(fate) && fate->names[0].is_untyped) ||
        (holders->count && fate->names[0].penalties[PENALTY_IN_UNION]))
        return;
    holders->too_many = fate->name_count > HOLDERS_MAX;
    holders->count = holders->too_many ? 0 : fate->name_count;
    for (size_t i = 0; i < holders->count; i++)
        holders->items[i] = fate->names[i].holder;
    if (!holders->nearest.expression && holders->count == 1)
        holders->nearest = holders->items[0];
}

/* A function that jumped away left no frame, and what it did to the arguments is unknown. */
static bool calls_directly(const struct operation_code *call, const struct function_code *caller,
                           const struct function_code *callee)
{
    return !call->destination.address || caller->binary != callee->binary || callee->is_fragment ||
           call->destination.address == callee->routine->code.start;
}

/* What a method of a map or list allocates is that container's, however it is linked in. */
static bool keep_in_container(struct holder_finder *finder, struct binary *binary, Dwarf_Die *method,
                              struct handover *handover)
{
    const struct slot_layout *container = class_of_method(finder, binary, method);
    /* A larger result is returned through memory, whose address comes first. */
    if (!container || layout_of_variable(finder, binary, method)->size > 2 * (uint64_t)WORD)
        return false;
    if (!container->count || container->slots[0].kind != SLOT_NODES || *container->slots[0].path)
        return false;
    *handover = (struct handover){.fate.stored_count = 1};
    handover->fate.stored[0] =
        (struct escape){true,
                        argument_register(binary->architecture, 0),
                        {.route = {{{(int64_t)container->slots[0].offset, false}}, 1}}};
    return true;
}

/* One block may be carved into several arrays. A second pointer of the same type is more often a cursor,
 * except into floating-point numbers. Gives ", y, z" for `mesh->x`. */
static const char *other_parts(struct holder_finder *finder, struct binary *binary, struct fate *fate)
{
    struct name_candidate *first = fate->names;
    bool is_shared = fate->name_count == 1 && fate->sharers.count && first->element.addr;
    const struct type *element = is_shared ? type_from(binary, &first->element) : NULL;
    const char *list = "";
    uint32_t owner = first->holder.owner_length;
    for (size_t i = 0; list && type_is_informative(element) && i < fate->sharers.count; i++) {
        struct sharer *other = &fate->sharers.items[i];
        const struct type *type = other->element.addr ? type_from(binary, &other->element) : NULL;
        const char *expression = other->holder.expression;
        if (!type_is_informative(type) || other->holder.owner_length != owner ||
            expression == first->holder.expression ||
            strncmp(expression, first->holder.expression, owner) != 0 || strpbrk(expression + owner, "[("))
            continue;
        if (strcmp(type->name, element->name) != 0
                ? !type->member_count == !element->member_count && !type_contains(element, type)
                : owner && (strcmp(type->name, "double") == 0 || strcmp(type->name, "float") == 0))
            list = intern_format(&finder->texts, "%s, %s", list, expression + owner);
    }
    return list ?: "";
}

struct outward_walk {
    struct holder_finder *finder;
    struct holders holders;
    struct handover handover;
    const char *other_parts;
    const char *member; /* that the block was stored in, as in struct name_candidate */
    unsigned nameless_frames;
    bool is_listed;                    /* a list of all such objects owns it, so members only refer to it */
    const struct function_code *inner; /* the function that was followed last */
};

/* The offsets that a callee stored through hold only if nothing changed the pointers on the way. They are
 * believed while the callers' own types lead to the same member. */
static bool types_agree(struct outward_walk *walk, struct allocating_call call)
{
    enum { NAMELESS_FRAMES_MAX = 2 };
    const struct fate *fate = &walk->handover.fate;
    if (!fate->name_count) {
        walk->nameless_frames += local_roots(walk->finder, call.binary, call.address).count > 0;
        return walk->nameless_frames <= NAMELESS_FRAMES_MAX;
    }
    walk->nameless_frames = 0;
    const char *member = fate->names[0].member;
    return !walk->member || !*walk->member || (member && (!*member || strcmp(member, walk->member) == 0));
}

/* False if the block cannot be followed past this call. */
static bool follow_call(struct outward_walk *walk, struct allocating_call call)
{
    struct handover *handover = &walk->handover;
    const struct function_code *inner = walk->inner;
    struct function_code *code = function_code_at(walk->finder, call.binary, call.address);
    if (!code)
        return false;
    walk->inner = code;
    uint32_t index = operation_index(code, call.address);
    struct operation_code *operation = &code->operations[index];
    find_callee(code, operation);
    if (!inner)
        *handover = allocator_handover(call.binary, operation->destination.import ?: "");
    enum flow flow = operation->outline.flow;
    bool is_known_call = flow == FLOW_CALL || flow == FLOW_JUMP || flow == FLOW_BRANCH;
    if (!is_known_call || (inner && !calls_directly(operation, code, inner)))
        handover->fate.stored_count = handover->size_registers = 0;
    if (!is_known_call) /* it ended in one of several jumps, which passes on the result */
        return true;
    bool only_stored = !returns_block(&handover->fate);
    *handover = follow_in(code, index, call, handover);
    const struct fate *fate = &handover->fate;
    if ((only_stored && !types_agree(walk, call)) ||
        (walk->is_listed && fate->name_count && fate->names[0].member))
        return false;
    walk->is_listed |= fate->is_linked && fate->name_count && !handover->size_registers;
    walk->member = handover->fate.name_count ? handover->fate.names[0].member
                   : only_stored             ? walk->member
                                             : NULL;
    take_names(&walk->holders, &handover->fate);
    if (!*walk->other_parts)
        walk->other_parts = other_parts(walk->finder, call.binary, &handover->fate);
    return choose_escapes(handover);
}

struct holders holders_of_allocation(struct holder_finder *finder, const struct allocating_call *calls,
                                     size_t count)
{
    if (finder->code_bytes > CODE_BYTES_KEPT || finder->terms.count > TERMS_KEPT)
        holder_finder_drop_code(finder);
    struct outward_walk walk = {finder, .other_parts = ""};
    bool is_followed = true;
    for (const struct allocating_call *call = calls; call < calls + count && call->binary; call++) {
        is_followed = is_followed && follow_call(&walk, *call);
        struct scopes scopes;
        bool library =
            scopes_at(call->binary, call->address, &scopes) && is_library_entry(call->binary, scopes.dies);
        if (library && !walk.holders.count &&
            keep_in_container(finder, call->binary, scopes.dies, &walk.handover))
            is_followed = (walk.inner = function_code_at(finder, call->binary, call->address));
        if (!is_followed && !library)
            break;
    }
    struct holder *first = walk.holders.items;
    if (walk.holders.count == 1 && *walk.other_parts)
        first->expression =
            intern_format(&finder->texts, "%s%s", first->expression, walk.other_parts) ?: first->expression;
    return walk.holders;
}

void holder_finder_drop_code(struct holder_finder *finder)
{
    arena_free(&finder->code_arena);
    table_free(&finder->functions);
    table_free(&finder->terms);
    finder->code_bytes = 0;
}

void holder_finder_clear(struct holder_finder *finder)
{
    holder_finder_drop_code(finder);
    table_free(&finder->layouts);
    table_free(&finder->roots);
    arena_free(&finder->arena);
    intern_pool_free(&finder->texts);
}
