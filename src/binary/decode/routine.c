#include "binary/decode/routine.h"

#include "binary/decode/plan.h"

/* Far above any function; it keeps offsets within 32 bits. */
#define ROUTINE_SIZE_LIMIT (256u << 20)

static bool note_transfer(struct routine *routine, uint32_t at, const struct outline *outline)
{
    uint64_t to = outline->target - routine->code.start;
    bool inside = outline->target_kind == TARGET_DIRECT && to < routine->code.size;
    if (outline->flow == FLOW_CALL) {
        if (inside)
            routine->marks[to] |= MARK_ENTRY;
        return true;
    }
    if (inside) {
        routine->marks[to] |= MARK_TARGET;
        return vec_push(&routine->edges, (struct edge){(uint32_t)to, at});
    }
    if (outline->target_kind == TARGET_REGISTER) {
        routine->jump_registers |= 1u << outline->target;
        return true;
    }
    return vec_push(&routine->exits, transfer_of(*outline, routine->code.start + at));
}

/* After bytes that are not an instruction, only a branch target is a boundary that can be trusted. */
static uint32_t resume_after(const struct routine *routine, uint32_t at)
{
    if (routine->set->fixed_length)
        return at + routine->set->fixed_length;
    do
        at++;
    while (at < routine->code.size && !(routine->marks[at] & MARK_TARGET));
    return at;
}

static bool find_instructions(struct routine *routine)
{
    uint8_t *marks = routine->marks;
    marks[0] = MARK_ENTRY;
    for (uint32_t at = 0; at < routine->code.size;) {
        struct outline outline;
        if (!routine->set->outline(routine->code, at, &outline)) {
            at = resume_after(routine, at);
            if (at < routine->code.size)
                marks[at] |= MARK_ENTRY;
            continue;
        }
        marks[at] |= outline.flow == FLOW_LANDING ? MARK_START | MARK_ENTRY : MARK_START;
        if (outline.target_kind != TARGET_UNKNOWN && !note_transfer(routine, at, &outline))
            return false;
        routine->jumps_through_pointer |= jumps_through_pointer(outline);
        bool unreached_padding = outline.flow == FLOW_PADDING && marks[at] == MARK_START;
        at += outline.length;
        if (outline.flow != FLOW_JUMP && outline.flow != FLOW_END && !unreached_padding)
            marks[at] |= MARK_FALLEN_INTO;
        if (outline.flow == FLOW_CALL || outline.flow == FLOW_KERNEL)
            marks[at] |= MARK_RETURNED_TO;
    }
    return true;
}

/* Padding that was taken for unreachable may turn out to be the target of a later branch. */
static void mark_reachable_padding(struct routine *routine)
{
    VEC_EACH (edge, &routine->edges) {
        uint32_t at = edge->to;
        while (routine->marks[at] & MARK_START && edge->from > edge->to) {
            uint32_t next = routine_next(routine, at);
            if (routine->marks[next] & MARK_FALLEN_INTO || routine_outline(routine, at).flow != FLOW_PADDING)
                break;
            routine->marks[next] |= MARK_FALLEN_INTO;
            at = next;
        }
    }
}

static int compare_edges(const void *a, const void *b)
{
    const struct edge *left = a, *right = b;
    return left->to != right->to ? COMPARE(left->to, right->to) : COMPARE(left->from, right->from);
}

struct routine *routine_decode(enum architecture architecture, struct code code)
{
    if (architecture == ARCHITECTURE_OTHER || !code.size || code.size > ROUTINE_SIZE_LIMIT)
        return NULL;
    struct routine *routine = calloc(1, sizeof *routine + 2 * code.size + 1);
    if (!routine)
        return NULL;
    routine->set = architecture == ARCHITECTURE_ARM64 ? &a64_instructions : &x86_instructions;
    routine->plans = TABLE_OF(struct stall_plan, key);
    routine->code = code;
    routine->code.bytes = memcpy(routine->marks + code.size + 1, code.bytes, code.size);
    if (!find_instructions(routine)) {
        routine_free(routine);
        return NULL;
    }
    vec_sort(&routine->edges, compare_edges);
    mark_reachable_padding(routine);
    return routine;
}

void routine_free(struct routine *routine)
{
    if (!routine)
        return;
    vec_free(&routine->edges);
    vec_free(&routine->exits);
    table_free(&routine->plans);
    arena_free(&routine->arena);
    free(routine);
}

size_t routine_footprint(const struct routine *routine)
{
    if (!routine)
        return 0;
    const struct table *plans = &routine->plans;
    /* The arena's older blocks add up to no more than its newest. */
    return sizeof *routine + 2 * routine->code.size + routine->edges.capacity * sizeof *routine->edges.items +
           plans->capacity * plans->row_size + plans->slot_count * sizeof *plans->slots +
           2 * routine->arena.size;
}

bool routine_locate(const struct routine *routine, uint64_t ip, uint32_t *at)
{
    if (!routine || ip - routine->code.start >= routine->code.size)
        return false;
    *at = (uint32_t)(ip - routine->code.start);
    return routine->marks[*at] & MARK_START;
}

uint32_t routine_previous(const struct routine *routine, uint32_t at)
{
    do
        at--;
    while (!(routine->marks[at] & MARK_START));
    return at;
}

uint32_t routine_next(const struct routine *routine, uint32_t at)
{
    do
        at++;
    while (at < routine->code.size && !(routine->marks[at] & (MARK_START | MARK_FALLEN_INTO)));
    return at;
}

const struct edge *routine_edges_to(const struct routine *routine, uint32_t at, size_t *count)
{
    size_t low = 0, high = routine->edges.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (routine->edges.items[middle].to < at)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < routine->edges.count && routine->edges.items[high].to == at)
        high++;
    *count = high - low;
    return *count ? &routine->edges.items[low] : NULL;
}

bool routine_runs_straight_into(const struct routine *routine, uint32_t at)
{
    return routine->marks[at] == (MARK_START | MARK_FALLEN_INTO);
}

uint32_t routine_look_back(const struct routine *routine, uint32_t at, unsigned limit)
{
    for (; limit && routine_runs_straight_into(routine, at); limit--)
        at = routine_previous(routine, at);
    return at;
}

struct outline routine_outline(const struct routine *routine, uint32_t at)
{
    struct outline outline = {0};
    routine->set->outline(routine->code, at, &outline);
    return outline;
}

size_t routine_describe(struct routine *routine, uint64_t ip, char *text, size_t size)
{
    uint32_t at;
    if (size)
        text[0] = '\0';
    if (!routine_locate(routine, ip, &at) || !routine->set->describe(routine->code, at, text, size))
        return 0;
    return routine_outline(routine, at).length;
}

const uint8_t *routine_code_at(const struct routine *routine, uint64_t ip)
{
    bool inside = routine && ip - routine->code.start < routine->code.size;
    return inside ? routine->code.bytes + (ip - routine->code.start) : NULL;
}

bool routine_call_before(struct routine *routine, uint64_t return_address, struct transfer *call)
{
    if (!routine)
        return false;
    uint64_t after = return_address - routine->code.start;
    if (after > routine->code.size || !(routine->marks[after] & MARK_RETURNED_TO))
        return false;
    uint32_t at = routine_previous(routine, (uint32_t)after);
    struct outline outline = routine_outline(routine, at);
    if (!has_fixed_target(outline))
        return false;
    *call = transfer_of(outline, routine->code.start + at);
    return true;
}

size_t routine_exits(struct routine *routine, struct transfer *exits, size_t capacity)
{
    if (!routine)
        return 0;
    for (size_t i = 0; i < MIN(capacity, routine->exits.count); i++)
        exits[i] = routine->exits.items[i];
    return routine->exits.count;
}
