/* Finds the same object in two builds of a program. Addresses change and lines shift, so objects are grouped
 * by what an edit leaves alone, and paired within each group by how alike they are. */
#include "analyze/diff/diff.h"

enum {
    /* Every pair of a group is scored, so its objects are taken this many at a time, hottest first. */
    BATCH = 256,
    USES_COMPARED = 8,
};

#define UNRELATED 0.03 /* a likeness where type, size and readers all differ */

/* Objects of one profile that nothing tells apart, such as the stacks of a pool of threads, count as one. */
struct candidate {
    uint64_t identity, group;
    const struct object *object;
    int side;
    struct sample_sum samples;
    double kernel, share, deviation;
    struct candidate *partner;
    size_t row;
};

static uint64_t with_number(uint64_t hash, uint64_t number)
{
    return hash_bytes((uint64_t[]){hash, number}, 2 * sizeof hash);
}

static uint64_t with_text(uint64_t hash, const char *text)
{
    return text ? with_number(hash, hash_bytes(text, strlen(text))) : hash;
}

/* Leaves out what a rebuild changes: ".isra.0", "+0x11e9", and the name of the program itself. */
static uint64_t with_symbol(uint64_t hash, const char *symbol, const char *program)
{
    const char *offset = strstr(symbol, "+0x");
    size_t length = offset ? (size_t)(offset - symbol) : strlen(symbol);
    static const char *const clones[] = {".isra", ".part", ".constprop", ".cold", ".lto_priv", ".llvm"};
    for (size_t i = 0; i < COUNT_OF(clones); i++) {
        const char *clone = strstr(symbol, clones[i]);
        length = clone ? MIN(length, (size_t)(clone - symbol)) : length;
    }
    /* gcc numbers the static variables of functions. */
    const char *dot = memrchr(symbol, '.', length);
    if (!offset && dot && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")])
        length = (size_t)(dot - symbol);
    if (offset && strlen(program) == length && memcmp(symbol, program, length) == 0)
        length = 0;
    return with_text(with_number(hash, hash_bytes(symbol, length)), offset ? strchr(offset, ' ') : NULL);
}

/* In a stripped program the offset in a name stands for a line. */
static uint64_t offset_in(const char *name)
{
    const char *offset = strstr(name, "+0x");
    return offset ? strtoull(offset + 1, NULL, 16) : 0;
}

static uint64_t position_of(const struct frame *frame)
{
    return frame->line ? (uint64_t)frame->line << 10 ^ frame->column : offset_in(frame->function);
}

static uint64_t identity_of(const struct object *object)
{
    uint64_t hash =
        with_text(with_text(with_text(object->kind, object->name), object->module), object->holds);
    ARRAY_EACH (frame, object->site, object->site_count)
        hash = with_number(with_text(with_text(hash, frame->function), frame->file), position_of(frame));
    return hash;
}

/* Each pass groups what is left more loosely. 0 leaves the object out. */
static uint64_t by_name_or_chain(const struct object *object, const char *program)
{
    if (!object->site_count)
        return strstr(object->name, "+0x") ? 0 : identity_of(object);
    uint64_t hash = object->kind;
    for (size_t i = 0; i < object->site_count; i++)
        hash = with_symbol(hash, object->site[i].function, program);
    return hash;
}

static uint64_t by_symbol_or_allocating_function(const struct object *object, const char *program)
{
    if (object->site_count)
        return with_symbol(object->kind, object->site[first_telling_frame(object)].function, program);
    if (object->thread && strchr(object->name, '"')) {
        bool named_after_program = *object->thread->name && starts_with(program, object->thread->name);
        return with_text(object->kind + 1, named_after_program ? "" : object->thread->name);
    }
    return with_symbol(object->kind, *object->name == '/' ? file_name_of(object->name) : object->name,
                       program);
}

/* The allocation moved to another function. */
static uint64_t by_variable(const struct object *object, const char *program)
{
    (void)program;
    return object->variable ? with_text(object->kind, object->variable) : 0;
}

/* The allocating function was renamed. */
static uint64_t by_struct(const struct object *object, const char *program)
{
    (void)program;
    bool has_struct = object->site_count && object->type && object->type->kind == TYPE_STRUCT;
    return has_struct ? with_text(object->kind, object->type->name) : 0;
}

/* Equal for pairs whose frames all moved alike; 0 if none moved. */
static uint64_t shift_between(const struct object *a, const struct object *b)
{
    uint64_t shift = a->site_count ? 0 : offset_in(b->name) - offset_in(a->name);
    for (size_t i = 0; i < MIN(a->site_count, b->site_count); i++)
        shift = shift * 1000003 + position_of(&b->site[i]) - position_of(&a->site[i]);
    return shift;
}

static bool have_common_accessor(const struct object *a, const struct object *b)
{
    for (size_t i = 0; i < MIN(a->use_count, USES_COMPARED); i++)
        for (size_t k = 0; k < MIN(b->use_count, USES_COMPARED); k++)
            if (strcmp(a->uses[i].key.location->own->function, b->uses[k].key.location->own->function) == 0)
                return true;
    return false;
}

/* From 1 down to 0. What was not seen on one side counts against nothing. */
static double likeness(const struct candidate *before, const struct candidate *after)
{
    const struct object *a = before->object, *b = after->object;
    double result = 0.7 + 0.3 * fmin(before->share, after->share) / fmax(before->share, after->share);
    if (names_differ(a->holds, b->holds) ||
        (a->type && b->type && names_differ(a->type->name, b->type->name)))
        result *= 0.1;
    if (names_differ(a->variable, b->variable))
        result *= 0.3;
    if (a->extent && b->extent && a->extent != b->extent)
        result *= 0.5;
    return have_common_accessor(a, b) ? result : result * 0.5;
}

struct pairing {
    struct candidate *before, *after;
    uint64_t shift;
    double score;
};

struct shift_votes {
    uint64_t shift;
    double votes;
};

static int by_score(const void *left, const void *right)
{
    const struct pairing *a = left, *b = right;
    int order = COMPARE(b->score, a->score) ?: COMPARE(a->before->identity, b->before->identity);
    return order ?: COMPARE(a->after->identity, b->after->identity);
}

/* An edit moves many sites by the same number of lines, so a shift that many pairs agree on is likely. */
static bool weigh_by_shift(struct pairing *pairings, size_t count)
{
    struct table shifts = TABLE_OF(struct shift_votes, shift);
    for (size_t i = 0; i < count; i++) {
        struct shift_votes *row = table_get(&shifts, &pairings[i].shift, NULL);
        if (!row) {
            table_free(&shifts);
            return false;
        }
        row->votes += pairings[i].score;
    }
    ARRAY_EACH (pairing, pairings, count) {
        const struct shift_votes *row = table_find(&shifts, &pairing->shift);
        pairing->score *= row->votes + (pairing->shift ? 0 : 0.5);
    }
    table_free(&shifts);
    return true;
}

static bool pair_up(struct candidate **before, size_t before_count, struct candidate **after,
                    size_t after_count)
{
    size_t count = before_count * after_count;
    AUTO_FREE struct pairing *pairings = calloc(count + 1, sizeof *pairings);
    if (!pairings)
        return false;
    for (size_t i = 0; i < count; i++) {
        struct candidate *a = before[i / after_count], *b = after[i % after_count];
        pairings[i] = (struct pairing){a, b, shift_between(a->object, b->object), likeness(a, b)};
    }
    if (!weigh_by_shift(pairings, count))
        return false;
    qsort(pairings, count, sizeof *pairings, by_score);
    ARRAY_EACH (pairing, pairings, count) {
        if (pairing->before->partner || pairing->after->partner ||
            (pairing->shift && likeness(pairing->before, pairing->after) < UNRELATED))
            continue;
        pairing->before->partner = pairing->after;
        pairing->after->partner = pairing->before;
    }
    return true;
}

static int by_group_side_heat(const void *left, const void *right)
{
    const struct candidate *a = *(struct candidate *const *)left, *b = *(struct candidate *const *)right;
    int order = COMPARE(a->group, b->group) ?: COMPARE(a->side, b->side);
    order = order ?: compare_heat(a->samples, b->samples);
    return order ?: COMPARE(a->identity, b->identity);
}

static bool pair_groups(struct candidate **left, size_t count, bool only_alone)
{
    qsort(left, count, sizeof *left, by_group_side_heat);
    for (size_t first = 0, end; first < count; first = end) {
        size_t middle = first;
        for (end = first; end < count && left[end]->group == left[first]->group; end++)
            middle += left[end]->side == BEFORE;
        if (only_alone && end - first > 2)
            continue;
        for (size_t a = first, b = middle; a < middle && b < end; a += BATCH, b += BATCH)
            if (!pair_up(left + a, MIN(middle - a, BATCH), left + b, MIN(end - b, BATCH)))
                return false;
    }
    return true;
}

static bool pair_all(const struct stallmap_diff *diff, const struct table *candidates)
{
    static uint64_t (*const passes[])(const struct object *, const char *) = {
        by_name_or_chain, by_symbol_or_allocating_function, by_variable, by_struct};
    const char *programs[SIDES];
    for (int side = BEFORE; side < SIDES; side++) {
        const char *command = diff->sides[side].profile->run.command;
        programs[side] = command ? file_name_of(command) : "";
    }
    AUTO_FREE struct candidate **left =
        calloc(candidates[BEFORE].count + candidates[AFTER].count + 1, sizeof *left);
    bool fits = left;
    for (size_t pass = 0; fits && pass < COUNT_OF(passes); pass++) {
        size_t count = 0;
        for (int side = BEFORE; side < SIDES; side++)
            TABLE_EACH (struct candidate, each, &candidates[side])
                if (!each->partner && (each->group = passes[pass](each->object, programs[side])))
                    left[count++] = each;
        fits = pair_groups(left, count, passes[pass] == by_struct);
    }
    return fits;
}

static bool gather(const struct stallmap_diff *diff, int side, struct table *candidates)
{
    const struct diff_side *from = &diff->sides[side];
    size_t count = diff->kernel_by_object ? from->profile->listed_objects : from->profile->sampled_objects;
    for (size_t i = 0; i < count; i++) {
        const struct object *object = from->profile->objects.items[i];
        double kernel = diff->kernel_by_object
                            ? fmax(0, fmin(object->kernel_weight, object->weight - object->samples.weight))
                            : 0;
        if (!object->samples.count && kernel == 0)
            continue;
        struct candidate *candidate = table_get(candidates, &(uint64_t){identity_of(object)}, NULL);
        if (!candidate)
            return false;
        candidate->object = candidate->object ?: object;
        candidate->side = side;
        sum_add(&candidate->samples, object->samples);
        candidate->kernel += kernel;
        candidate->share = (candidate->samples.weight + candidate->kernel) / weight_on(&diff->total, side);
        candidate->deviation +=
            deviation_over_inputs(from->profile, object->samples.weight, object->spread.squares);
    }
    return true;
}

static bool add_rows(struct stallmap_diff *diff, int side, struct table *candidates, struct table *matches)
{
    TABLE_EACH (struct candidate, each, candidates) {
        bool has_row = side == AFTER && each->partner;
        each->row = has_row ? each->partner->row : diff->objects.count;
        if (!has_row && !vec_push(&diff->objects, (struct diff_object){0}))
            return false;
        struct diff_object *row = &diff->objects.items[each->row];
        row->object[side] = each->object;
        row->cost.samples[side] = each->samples;
        row->cost.kernel[side] = each->kernel;
        diff->other_kernel.kernel[side] = fmax(0, diff->other_kernel.kernel[side] - each->kernel);
        row->cost.deviation[side] = each->deviation;
    }
    VEC_EACH (object, &diff->sides[side].profile->objects) {
        const struct candidate *candidate = table_find(candidates, &(uint64_t){identity_of(*object)});
        struct matched *matched = candidate ? table_get(matches, object, NULL) : NULL;
        if (matched)
            matched->row = candidate->row;
        else if (candidate)
            return false;
    }
    return true;
}

bool match_objects(struct stallmap_diff *diff, struct table *matches)
{
    struct table candidates[SIDES] = {TABLE_OF(struct candidate, identity),
                                      TABLE_OF(struct candidate, identity)};
    bool fits = gather(diff, BEFORE, &candidates[BEFORE]) && gather(diff, AFTER, &candidates[AFTER]) &&
                pair_all(diff, candidates) && add_rows(diff, BEFORE, &candidates[BEFORE], matches) &&
                add_rows(diff, AFTER, &candidates[AFTER], matches);
    table_free(&candidates[BEFORE]);
    table_free(&candidates[AFTER]);
    return fits;
}
