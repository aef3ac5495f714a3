/* Counts samples by field, or by offset where there is no type. */
#include "analyze/layout.h"
#include "analyze/tally.h"

#include <inttypes.h>

enum { SMALL_OBJECT = 1024, SAMPLES_FOR_PERIOD = 12 };

struct spot_row {
    struct spot_key {
        struct object *object;
        struct spot spot;
        uint64_t size;
    } key;
    struct sample_sum samples, writes;
    struct hardware_sums *hardware; /* NULL if it has none */
};

void fields_start(struct tally *tally)
{
    tally->spots = TABLE_OF(struct spot_row, key);
}

/* False where an offset alone would say nothing: in a large object of no known type. */
static bool has_spot(const struct named_sample *sample)
{
    const struct place *place = &sample->entry->place;
    return sample->reading || (place->extent && place->extent <= SMALL_OBJECT);
}

static struct spot spot_in_element(const struct named_sample *sample)
{
    const struct reading *reading = sample->reading;
    uint64_t offset = sample->entry->place.offset;
    if (reading)
        offset = reading->type ? offset_in_element(reading->type, offset) : 0;
    return (struct spot){reading, offset};
}

static struct spot folded(struct spot spot)
{
    const struct type *type = spot.reading ? spot.reading->type : NULL;
    return (struct spot){spot.reading, type ? fold_offset(type, spot.offset) : spot.offset};
}

static bool add_to_spot(struct tally *tally, struct spot_key key, struct sample_sum samples,
                        struct sample_sum writes)
{
    struct spot_row *row = TABLE_GET(&tally->spots, &key);
    if (!row)
        return false;
    sum_add(&row->samples, samples);
    sum_add(&row->writes, writes);
    return true;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static bool end_streak(struct tally *tally, struct use *use)
{
    struct streak streak = use->streak;
    use->streak.samples = use->streak.writes = (struct sample_sum){0};
    return !streak.samples.count ||
           add_to_spot(tally, (struct spot_key){use->key.object, folded(streak.spot), streak.size},
                       streak.samples, streak.writes);
}

/* An instruction nearly always reads the field that it read last time, which saves looking it up. */
static bool add_to_streak(struct tally *tally, struct use *use, const struct named_sample *sample)
{
    const struct sample_entry *entry = sample->entry;
    struct streak *streak = &use->streak;
    struct spot spot = spot_in_element(sample);
    bool goes_on = spot.reading == streak->spot.reading && spot.offset == streak->spot.offset &&
                   entry->size == streak->size;
    if (!goes_on && !end_streak(tally, use))
        return false;
    streak->spot = spot;
    streak->size = entry->size;
    sum_add(&streak->samples, sample->sum);
    if (is_plain_store(entry))
        sum_add(&streak->writes, sample->sum);
    return true;
}

bool fields_count_sample(struct tally *tally, struct use *use, const struct named_sample *sample)
{
    const struct sample_entry *entry = sample->entry;
    if (has_spot(sample))
        return add_to_streak(tally, use, sample);
    uint64_t offset = entry->place.offset;
    if (!entry->place.extent && !entry->place.offset)
        return true;
    if (!use->untyped.count)
        use->first_offset = offset;
    sum_add(&use->untyped, sample->sum);
    use->period = common_divisor(distance_between(offset, use->first_offset), use->period);
    return true;
}

bool fields_hardware_sums(struct tally *tally, const struct named_sample *sample, struct hardware_sums **sums)
{
    *sums = NULL;
    if (sample->entry->finding != FINDING_EXACT || !has_spot(sample))
        return true;
    struct spot_row *row =
        TABLE_GET(&tally->spots,
                  &(struct spot_key){sample->object, folded(spot_in_element(sample)), sample->entry->size});
    if (row && !row->hardware)
        row->hardware = arena_new(&tally->arena, struct hardware_sums);
    *sums = row ? row->hardware : NULL;
    return *sums;
}

void fields_count_hit(struct use *use, const struct named_sample *hit)
{
    /* A hit in a block that the tracker skipped has no offset, and so says nothing either way. */
    if (!hit->reading && !hit->entry->place.extent)
        return;
    struct spot spot = folded(spot_in_element(hit));
    use->hit_spots_differ |=
        !has_spot(hit) || (use->hit_spot_known && memcmp(&spot, &use->hit_spot, sizeof spot) != 0);
    use->hit_spot_known = true;
    use->hit_spot = spot;
}

static bool add_indirect_spots(struct tally *tally, const struct use *use)
{
    struct object *object = use->key.object;
    if (use->unplaced.count && use->hit_spot_known && !use->hit_spots_differ &&
        !add_to_spot(tally, (struct spot_key){object, use->hit_spot, use->size}, use->unplaced,
                     use->writes.count ? use->unplaced : use->writes))
        return false;
    /* An instruction that always lands on one offset of some period reads one field of an array. An unrolled
     * sweep looks the same, but its elements are not that wide. */
    bool one_field =
        !use->period || (use->period > use->size && use->behaviour.pattern != PATTERN_SEQUENTIAL &&
                         (!use->behaviour.stride || use->behaviour.stride == use->period));
    if (use->untyped.count < SAMPLES_FOR_PERIOD || !one_field)
        return true;
    struct spot spot = {NULL, use->period ? use->first_offset % use->period : use->first_offset};
    return add_to_spot(tally, (struct spot_key){object, spot, use->size}, use->untyped,
                       use->writes.count ? use->untyped : use->writes);
}

struct field_row {
    struct {
        const void *object, *reading, *name;
    } key;
    size_t index;
};

static bool add_field(struct stallmap_profile *profile, struct table *index, const struct spot_row *row)
{
    const struct reading *reading = row->key.spot.reading;
    struct object *object = row->key.object;
    struct field field = {.reading = reading, .offset = row->key.spot.offset, .size = row->key.size};
    struct leaf leaf;
    field.typed = reading && leaf_at(reading, field.offset, field.size, field.size, &leaf);
    if (field.typed && !*leaf.name)
        return true;
    if (field.typed) {
        field.offset = leaf.offset;
        field.size = leaf.size;
    }
    field.name = field.typed ? intern(&profile->pool, leaf.name)
                             : intern_format(&profile->pool, "+%" PRIu64, field.offset);
    bool added;
    struct field_row *known =
        field.name ? table_get(index, &(struct field_row){.key = {object, reading, field.name}}, &added)
                   : NULL;
    if (!known || (added && !vec_push(&object->fields, field)))
        return false;
    known->index = added ? object->fields.count - 1 : known->index;
    struct field *sums = &object->fields.items[known->index];
    sum_add(&sums->samples, row->samples);
    sum_add(&sums->writes, row->writes);
    if (!row->hardware)
        return true;
    if (!sums->hardware && !(sums->hardware = arena_new(&profile->arena, struct hardware_sums)))
        return false;
    hardware_sums_add(sums->hardware, row->hardware);
    return true;
}

/* An object has a type if nearly all of its typed samples read it the same way. */
static bool choose_types(struct stallmap_profile *profile)
{
    struct typing {
        struct typing_key {
            struct object *object;
            const struct type *type;
        } key;
        double weight;
    };
    struct table typings = TABLE_OF(struct typing, key);
    AUTO_FREE double *typed = calloc(profile->objects.count + 1, sizeof *typed);
    bool fits = typed;
    TABLE_EACH (struct spot_row, row, &profile->tally->spots) {
        const struct reading *reading = row->key.spot.reading;
        if (!fits || !reading || !reading->type || reading->name)
            continue;
        struct typing *typing = TABLE_GET(&typings, &(struct typing_key){row->key.object, reading->type});
        if ((fits = typing))
            typing->weight += row->samples.weight;
        typed[row->key.object->number] += row->samples.weight;
    }
    TABLE_EACH (struct typing, typing, &typings)
        if (typed && typing->weight > 0.75 * typed[typing->key.object->number])
            typing->key.object->type = typing->key.type;
    table_free(&typings);
    return fits;
}

static int by_field_heat(const void *left, const void *right)
{
    const struct field *a = left, *b = right;
    return compare_heat(a->samples, b->samples) ?: strcmp(a->name, b->name);
}

static int by_field_latency(const void *left, const void *right)
{
    const struct field *a = left, *b = right;
    return COMPARE(b->hardware ? b->hardware->cycles : -1, a->hardware ? a->hardware->cycles : -1)
               ?: by_field_heat(a, b);
}

static int by_field_offset(const void *a, const void *b)
{
    return COMPARE((*(const struct field *const *)a)->offset, (*(const struct field *const *)b)->offset);
}

bool is_hot_field(const struct object *object, const struct field *field)
{
    double all = object->samples.weight - object->writes.weight * (1 - STORE_WEIGHT);
    return all > 0 && field->samples.weight - field->writes.weight * (1 - STORE_WEIGHT) >= all * HOT_FIELD;
}

/* Of a struct, only its own fields count, and bytes that several of them have, as in a union, count once. */
static uint64_t count_hot_bytes(const struct object *object)
{
    enum { HOT_FIELDS_MAX = 20 }; /* 1 / HOT_FIELD */
    const struct type *element = struct_of(object);
    const struct field *hot[HOT_FIELDS_MAX];
    size_t count = 0;
    VEC_EACH (field, &object->fields)
        if (count < HOT_FIELDS_MAX && is_hot_field(object, field) &&
            (!element || is_field_within(object, field, 0, element->size)))
            hot[count++] = field;
    qsort(hot, count, sizeof(const struct field *), by_field_offset);
    uint64_t bytes = 0, counted_to = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t start = element ? MAX(hot[i]->offset, counted_to) : hot[i]->offset;
        counted_to = MAX(start, hot[i]->offset + hot[i]->size);
        bytes += counted_to - start;
    }
    return bytes;
}

bool fields_finish(struct stallmap_profile *profile)
{
    struct tally *tally = profile->tally;
    bool fits = true;
    VEC_EACH (use, &profile->uses)
        fits = fits && (!use->key.object || (end_streak(tally, use) && add_indirect_spots(tally, use)));
    struct table index = TABLE_OF(struct field_row, key);
    TABLE_EACH (struct spot_row, row, &tally->spots)
        fits = fits && add_field(profile, &index, row);
    table_free(&index);
    fits = fits && choose_types(profile);
    VEC_EACH (object, &profile->objects) {
        vec_sort(&(*object)->fields, profile->time.by_latency ? by_field_latency : by_field_heat);
        /* Leaves out those that only the second sampler saw. */
        while ((*object)->fields.count && !(*object)->fields.items[(*object)->fields.count - 1].samples.count)
            (*object)->fields.count--;
        (*object)->hot_bytes = count_hot_bytes(*object);
    }
    return fits;
}
