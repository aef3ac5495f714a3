/* How fast an object is swept, from how far the address moves between a thread's samples. */
#include "analyze/tally.h"

enum { BLOCK_MIN = 1 << 20, MOVES_KEPT = 128, MOVES_MIN = 16, SAMPLES_APART_MAX = 3 };
#define SPEED_MAX 64.0     /* bytes a nanosecond: more than memory gives one thread */
#define UNSTEADINESS 0.005 /* no real sweep keeps its speed more exactly than this */

struct sweep {
    struct sweep_key {
        struct object *object;
        const struct profile_thread *thread;
    } key;
    uint64_t block, address, sample, moves;
    double cpu_time;
    double lap;    /* the speed that would hide one whole pass over the block between two samples */
    float *speeds; /* of some moves, in bytes a nanosecond */
};

void sweeps_start(struct tally *tally)
{
    tally->sweeps = TABLE_OF(struct sweep, key);
}

bool sweeps_count(struct tally *tally, const struct named_sample *sample)
{
    const struct place *place = &sample->entry->place;
    if (place->extent < BLOCK_MIN || sample->sampler->unit != STALLMAP_UNIT_CPU_TIME)
        return true;
    struct sweep *sweep = TABLE_GET(&tally->sweeps, &(struct sweep_key){sample->object, sample->thread});
    if (!sweep)
        return false;
    const struct sample_sum *own = &sample->thread->samples;
    double elapsed = own->weight - sweep->cpu_time;
    if (sweep->block == place->address - place->offset && own->count - sweep->sample <= SAMPLES_APART_MAX &&
        elapsed > 0) {
        if (!sweep->speeds && !(sweep->speeds = arena_array(&tally->arena, MOVES_KEPT, sizeof(float))))
            return false;
        /* Each move has the same chance to be among those kept. */
        uint64_t slot =
            sweep->moves < MOVES_KEPT ? sweep->moves : hash_mix(sweep->moves, 1) % (sweep->moves + 1);
        if (slot < MOVES_KEPT)
            sweep->speeds[slot] = (float)((double)(int64_t)(place->address - sweep->address) / elapsed);
        sweep->lap += ((double)place->extent / elapsed - sweep->lap) / (double)++sweep->moves;
    }
    sweep->block = place->address - place->offset;
    sweep->address = place->address;
    sweep->sample = own->count;
    sweep->cpu_time = own->weight;
    return true;
}

static int by_speed(const void *a, const void *b)
{
    return COMPARE(*(const float *)a, *(const float *)b);
}

/* In bytes a nanosecond of the lines that it touches; 0 unless the moves agree and cannot be a faster
 * sweep's. */
static double speed_of(const struct sweep *sweep, double line_size)
{
    size_t count = MIN(sweep->moves, MOVES_KEPT);
    if (count < MOVES_MIN)
        return 0;
    qsort(sweep->speeds, count, sizeof *sweep->speeds, by_speed);
    /* The moves that start a new pass go the other way, and are left out. */
    bool upwards = sweep->speeds[count / 2] > 0;
    size_t along = 0;
    while (along < count && (upwards ? sweep->speeds[count - 1 - along] > 0 : sweep->speeds[along] < 0))
        along++;
    if (along * 3 < count * 2)
        return 0;
    const float *speeds = upwards ? sweep->speeds + count - along : sweep->speeds;
    double speed = fabsf(speeds[along / 2]), spread = speeds[along * 3 / 4] - speeds[along / 4];
    double touched = fmin(1, line_size / fmax(1, (double)sweep->key.object->behaviour.stride)),
           faster = speed + sweep->lap;
    bool unambiguous =
        faster * touched > SPEED_MAX || (spread < UNSTEADINESS * faster && speed < sweep->lap / 4);
    return spread < speed / 2 && unambiguous ? speed * touched : 0;
}

void sweeps_finish(struct stallmap_profile *profile)
{
    /* Threads that take turns, or ranks on other machines, do not add up. */
    double busy = profile->time.seconds / (double)profile->inputs.count /
                  fmax(seconds_in(profile->totals.elapsed), 1e-9);
    TABLE_EACH (struct sweep, sweep, &profile->tally->sweeps) {
        struct object *object = sweep->key.object;
        enum pattern pattern = object->behaviour.pattern;
        bool swept = is_sweep(pattern) && !is_refaulted(object);
        double speed = swept ? speed_of(sweep, (double)profile->run.line_size) : 0;
        object->bytes_per_second += speed * (double)SECOND;
        object->sweepers += speed > 0;
    }
    VEC_EACH (each, &profile->objects) {
        struct object *object = *each;
        uint32_t at_once = (uint32_t)fmax(1, fmin(round(busy), object->sweepers));
        if (object->sweepers)
            object->bytes_per_second *= (double)at_once / object->sweepers;
        object->sweepers = MIN(object->sweepers, at_once);
    }
}
