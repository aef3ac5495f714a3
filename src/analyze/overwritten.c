/* Decides whose time it was when a sampled load had overwritten its own address.
 *
 * Breakpoint hits count executions, not time: a load that alternates between a huge list and a tiny one hits
 * each equally, though all its time is the huge one's. So hits stand for samples only where they agree.
 * Failing that, the node that a load fetched stands for the one that it read, if links stay within objects.
 */
#include "analyze/layout.h"
#include "analyze/tally.h"

enum {
    HITS_TO_AGREE = 8,
    /* A burst is microseconds long, so it straddles a change of phase far more rarely than this. */
    BURSTS_PER_MIXED_ONE = 50,
    NEIGHBOURS = 2,
    /* Where the object changes more often than this, phases are too short and neighbours agree by chance. */
    BURSTS_PER_CHANGE = 4,
    /* A link may have changed by the time that the recorder reads it. */
    LINKS_PER_CROSSING = 50,
};

struct overwriting_load {
    struct load_key {
        struct location *location;
        struct profile_thread *thread; /* NULL for all together */
    } key;
    uint64_t changes, links_within, links_across, chases;
    VEC(struct object *) bursts; /* what each saw; NULL if several objects */
};

/* The samples between two bursts, whose object is decided when the input ends. */
struct pending_samples {
    struct pending_key {
        struct call_path_key path;
        struct profile_thread *thread;
        uint64_t next_burst;
        struct object *next_object;
        struct spot spot; /* by the code alone */
    } key;
    struct sample_sum samples;
};

void overwritten_start(struct tally *tally)
{
    tally->overwriting_loads = TABLE_OF(struct overwriting_load, key);
    tally->pending_samples = TABLE_OF(struct pending_samples, key);
}

void overwritten_free(struct tally *tally)
{
    TABLE_EACH (struct overwriting_load, load, &tally->overwriting_loads)
        vec_free(&load->bursts);
    table_free(&tally->overwriting_loads);
    table_free(&tally->pending_samples);
}

bool overwritten_count_sample(struct tally *tally, const struct call_path_key *path,
                              const struct named_sample *sample)
{
    struct overwriting_load *load =
        table_get(&tally->overwriting_loads, &(struct load_key){sample->location, sample->thread}, NULL);
    if (!load)
        return false;
    struct spot spot = {sample->reading, sample->reading ? sample->entry->place.offset : 0};
    struct pending_samples *row =
        TABLE_GET(&tally->pending_samples, &(struct pending_key){*path, sample->thread, load->bursts.count,
                                                                 sample->next_object, spot});
    if (row)
        sum_add(&row->samples, sample->sum);
    return row;
}

bool overwritten_count_burst(struct tally *tally, const struct named_sample *first_hit, struct object *object,
                             const struct burst_entry *burst)
{
    struct location *location = first_hit->location;
    location->only_object = !location->bursts || location->only_object == object ? object : NULL;
    location->bursts++;
    location->mixed_bursts += !object;
    location->hits += (uint32_t)burst->hit_count;
    struct overwriting_load *all =
        table_get(&tally->overwriting_loads, &(struct load_key){location, NULL}, NULL);
    if (!all)
        return false;
    ARRAY_EACH (hit, burst->hits, burst->hit_count) {
        all->links_within += hit->next_object == hit->object;
        all->links_across += hit->next_object && hit->next_object != hit->object;
    }
    all->chases += burst->follows_pointers;
    struct overwriting_load *load =
        table_find(&tally->overwriting_loads, &(struct load_key){location, first_hit->thread});
    if (!load)
        return true;
    load->changes += load->bursts.count && load->bursts.items[load->bursts.count - 1] != object;
    return vec_push(&load->bursts, object);
}

/* The object of the samples before burst `index`, or after the last one; NULL if that is in doubt. */
static struct object *agreed_object(const struct overwriting_load *load, size_t index)
{
    const struct location *location = load->key.location;
    if (location->hits < HITS_TO_AGREE)
        return NULL;
    if (location->only_object)
        return location->only_object;
    size_t first = index - MIN(index, NEIGHBOURS), end = MIN(index + NEIGHBOURS, load->bursts.count);
    if (end < first + NEIGHBOURS || load->changes * BURSTS_PER_CHANGE > load->bursts.count ||
        (uint64_t)location->mixed_bursts * BURSTS_PER_MIXED_ONE > location->bursts)
        return NULL;
    for (size_t i = first; i < end; i++)
        if (load->bursts.items[i] != load->bursts.items[first])
            return NULL;
    return load->bursts.items[first];
}

static bool links_stay_within_objects(const struct overwriting_load *all)
{
    return all && all->links_within >= HITS_TO_AGREE &&
           all->links_across * LINKS_PER_CROSSING <= all->links_within;
}

/* Stands for all data of one type whose site is not known. NULL when out of memory. */
static struct object *object_of_type(struct stallmap_profile *profile, const struct type *type)
{
    const char *name = intern_format(&profile->pool, "%s (unknown site)", type->name);
    struct object wanted = {
        .kind = STALLMAP_OBJECT_UNKNOWN, .name = name, .holds = type->name, .extent = type->size};
    return name ? definitions_add_object(profile, &wanted) : NULL;
}

/* Where breakpoints do not show it, a field that points to its own struct does. */
static bool follows_links(const struct location *location, const struct overwriting_load *all,
                          struct spot spot)
{
    if (all && all->chases * 2 > location->bursts)
        return true;
    const struct type *node = spot.reading->type;
    for (size_t i = 0; i < node->member_count; i++) {
        const char *name = node->members[i].type->name;
        if (node->members[i].offset == spot.offset && starts_with(name, node->name))
            return strcmp(name + strlen(node->name), " *") == 0;
    }
    return false;
}

static void describe_by_code(struct use *use, const struct overwriting_load *all, struct spot spot)
{
    fields_count_hit(use, &(struct named_sample){.entry = &(struct sample_entry){.place.offset = spot.offset},
                                                 .reading = spot.reading});
    use->votes[PATTERN_CHASE] += follows_links(use->key.location, all, spot);
}

bool overwritten_settle(struct stallmap_profile *profile)
{
    struct tally *tally = profile->tally;
    TABLE_EACH (struct pending_samples, row, &tally->pending_samples) {
        struct call_path_key path = row->key.path;
        const struct overwriting_load *load =
            table_find(&tally->overwriting_loads, &(struct load_key){path.location, row->key.thread});
        path.object = agreed_object(load, row->key.next_burst);
        const struct overwriting_load *all =
            table_find(&tally->overwriting_loads, &(struct load_key){path.location, NULL});
        if (!path.object && links_stay_within_objects(all))
            path.object = row->key.next_object;
        const struct reading *reading = row->key.spot.reading;
        bool by_type = !path.object && reading && reading->type && !reading->name;
        if (by_type && !(path.object = object_of_type(profile, reading->type)))
            return false;
        if (!focus_has(tally->focus, &path, row->key.thread))
            continue;
        struct use *use = uses_count(profile, &path, row->key.thread, FINDING_OVERWRITTEN, row->samples);
        if (!use)
            return false;
        sum_add(&use->unplaced, row->samples);
        if (by_type)
            describe_by_code(use, all, row->key.spot);
        profile->by_breakpoint += path.object && !by_type ? row->samples.count : 0;
    }
    overwritten_free(tally);
    return true;
}
