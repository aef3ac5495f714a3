/* Decides whose time it was when a sampled load had overwritten its own address.
 *
 * Breakpoint hits count executions, not time: a load that alternates between a huge list and a tiny one hits
 * each equally, though all its time is the huge one's. So hits stand for samples only where they agree. */
#include "analyze/tally.h"

enum {
    HITS_TO_AGREE = 8,
    /* A burst is microseconds long, so it straddles a change of phase far more rarely than this. */
    BURSTS_PER_MIXED_ONE = 50,
    NEIGHBOURS = 2,
    /* Where the object changes more often than this, phases are too short and neighbours agree by chance. */
    BURSTS_PER_CHANGE = 4,
};

struct lost_load {
    struct lost_load_key {
        struct location *location;
        struct profile_thread *thread;
    } key;
    uint64_t changes;
    VEC(struct object *) bursts; /* what each saw; NULL if several objects */
};

/* The samples between two bursts. */
struct lost_samples {
    struct lost_samples_key {
        struct call_path_key path;
        struct profile_thread *thread;
        uint64_t next_burst;
    } key;
    struct sample_sum samples;
};

void lost_loads_start(struct tally *tally)
{
    tally->lost_loads = TABLE_OF(struct lost_load, key);
    tally->lost_samples = TABLE_OF(struct lost_samples, key);
}

void lost_loads_free(struct tally *tally)
{
    TABLE_EACH (struct lost_load, load, &tally->lost_loads)
        vec_free(&load->bursts);
    table_free(&tally->lost_loads);
    table_free(&tally->lost_samples);
}

bool lost_loads_count_sample(struct tally *tally, const struct call_path_key *path,
                             const struct named_sample *sample)
{
    struct lost_load *load =
        table_get(&tally->lost_loads, &(struct lost_load_key){sample->location, sample->thread}, NULL);
    struct lost_samples *row =
        load ? TABLE_GET(&tally->lost_samples,
                         &(struct lost_samples_key){*path, sample->thread, load->bursts.count})
             : NULL;
    if (row)
        sum_add(&row->samples, sample->sum);
    return row;
}

bool lost_loads_count_burst(struct tally *tally, struct location *location, struct profile_thread *thread,
                            struct object *object, size_t hits)
{
    location->only_object = !location->bursts || location->only_object == object ? object : NULL;
    location->bursts++;
    location->mixed_bursts += !object;
    location->hits += (uint32_t)hits;
    struct lost_load *load = table_find(&tally->lost_loads, &(struct lost_load_key){location, thread});
    if (!load)
        return true;
    load->changes += load->bursts.count && load->bursts.items[load->bursts.count - 1] != object;
    return vec_push(&load->bursts, object);
}

/* The object of the samples before burst `index`, or after the last one; NULL if that is in doubt. */
static struct object *agreed_object(const struct lost_load *load, size_t index)
{
    const struct location *location = load->key.location;
    if (location->hits < HITS_TO_AGREE || location->only_object)
        return location->hits < HITS_TO_AGREE ? NULL : location->only_object;
    size_t first = index - MIN(index, NEIGHBOURS), end = MIN(index + NEIGHBOURS, load->bursts.count);
    if (end < first + NEIGHBOURS || load->changes * BURSTS_PER_CHANGE > load->bursts.count ||
        (uint64_t)location->mixed_bursts * BURSTS_PER_MIXED_ONE > location->bursts)
        return NULL;
    for (size_t i = first; i < end; i++)
        if (load->bursts.items[i] != load->bursts.items[first])
            return NULL;
    return load->bursts.items[first];
}

bool lost_loads_settle(struct stallmap_profile *profile)
{
    TABLE_EACH (struct lost_samples, row, &profile->tally->lost_samples) {
        struct call_path_key path = row->key.path;
        const struct lost_load *load =
            table_find(&profile->tally->lost_loads, &(struct lost_load_key){path.location, row->key.thread});
        path.object = agreed_object(load, row->key.next_burst);
        if (!focus_has(profile->tally->focus, &path, row->key.thread))
            continue;
        struct use *use = credit(profile, &path, row->key.thread, FINDING_OVERWRITTEN, row->samples);
        if (!use)
            return false;
        sum_add(&use->unplaced, row->samples);
        profile->by_breakpoint += path.object ? row->samples.count : 0;
    }
    lost_loads_free(profile->tally);
    return true;
}
