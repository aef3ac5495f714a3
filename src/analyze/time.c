/* Divides all CPU time, and charges the kernel's part to the objects whose pages it worked on. Where samples
 * do not show the kernel, that part is estimated from system time and the number of page faults. */
#include "analyze/tally.h"

/* A fault that clears a small page takes from under 1 to 3 microseconds, the more in a virtual machine.
 * System time beyond this much a fault is taken for other work. */
#define FAULT_TIME_MAX 3000.0
/* Giving a page back costs about a quarter as much as faulting it in. */
#define RELEASE_PER_FAULT 0.25
#define LISTED_SHARE_MIN 0.005
enum { REFAULTS_MIN = 64 };

enum time_part time_part_of(const struct named_sample *sample)
{
    static const enum time_part by_activity[ACTIVITIES] = {
        [ACTIVITY_ALLOCATOR] = TIME_ALLOCATOR,    [ACTIVITY_SPINNING] = TIME_SPINNING,
        [ACTIVITY_PROFILER] = TIME_PROFILER,      [ACTIVITY_PAGE_FAULT] = TIME_PAGE_FAULTS,
        [ACTIVITY_RELEASING_PAGES] = TIME_KERNEL, [ACTIVITY_READING_FILE] = TIME_KERNEL,
        [ACTIVITY_OTHER_KERNEL] = TIME_KERNEL,
    };
    const struct sample_entry *entry = sample->entry;
    if (entry->activity)
        return entry->activity < ACTIVITIES ? by_activity[entry->activity] : TIME_UNKNOWN;
    if (entry->flags & STALLMAP_SAMPLE_KERNEL)
        return (sample->stack && sample->stack->in_fault) || handles_faults(sample->location)
                   ? TIME_PAGE_FAULTS
                   : TIME_KERNEL;
    return entry->finding == FINDING_NO_ACCESS                           ? TIME_COMPUTE
           : own_object(sample) || entry->finding == FINDING_OVERWRITTEN ? TIME_DATA
                                                                         : TIME_UNKNOWN;
}

bool time_count_kernel(struct stallmap_profile *profile, const struct named_sample *sample)
{
    struct tally *tally = profile->tally;
    struct call_path_key key = {sample->stack, sample->location, sample->object, time_part_of(sample)};
    if (key.part != TIME_PAGE_FAULTS && key.part != TIME_KERNEL)
        key.object = NULL;
    tally->kernel_weight += sample->weight;
    if (!focus_has(tally->focus, &key, sample->thread))
        return true;
    profile->time.kernel_samples++;
    if (key.object) {
        key.object->extent = MAX(key.object->extent, sample->entry->place.extent);
        key.object->release_weight +=
            sample->entry->activity == ACTIVITY_RELEASING_PAGES ? sample->weight : 0;
    }
    struct call_path *path = TABLE_GET(&tally->paths, &key);
    if (path)
        path->weight += sample->weight;
    return path;
}

/* Faults can come before the first sample, so whether they have been timed is settled with the input. */
bool time_count_faults(struct stallmap_profile *profile, const struct named_sample *fault)
{
    struct tally *tally = profile->tally;
    const struct sample_entry *entry = fault->entry;
    uint64_t count = MIN(MAX(entry->weight, 1), UINT32_MAX);
    struct call_path_key key = {fault->stack, fault->location, fault->object, TIME_PAGE_FAULTS};
    if (entry->activity == ACTIVITY_PROFILER)
        key = (struct call_path_key){fault->stack, fault->location, NULL, TIME_PROFILER};
    tally->faults += count;
    profile->time.faults_located = true;
    if (!focus_has(tally->focus, &key, fault->thread))
        return true;
    profile->time.faults += key.part == TIME_PAGE_FAULTS ? count : 0;
    if (key.object) {
        key.object->extent = MAX(key.object->extent, entry->place.extent);
        key.object->faults += count;
        key.object->repeated_faults += entry->repeated ? count : 0;
    }
    struct call_path *path = TABLE_GET(&tally->paths, &key);
    if (path)
        path->new_faults += count;
    return path;
}

void time_end_input(struct stallmap_profile *profile)
{
    struct tally *tally = profile->tally;
    struct unseen_kernel *unseen = &tally->unseen;
    const struct input *input = current_input(profile);
    const struct totals_entry *totals = &input->totals;
    bool measured = input->primary && input->primary->sees_kernel;
    profile->time.kernel_located |= measured;
    for (size_t i = 0; i < tally->paths.count && tally->faults; i++) {
        struct call_path *path = (struct call_path *)tally->paths.rows + i;
        path->untimed_faults += measured ? 0 : path->new_faults;
        path->new_faults = 0;
    }

    if (totals->page_faults > tally->faults && !tally->focus) /* those that no sample stands for */
        profile->time.faults += totals->page_faults - tally->faults;
    unseen->peak_resident += totals->peak_resident;
    if (!measured && input->primary && samples_time(profile)) {
        /* Scaling by the samples allows for a run that was sampled only in part. */
        double scale =
            totals->user_time && tally->user_weight > 0 ? tally->user_weight / (double)totals->user_time : 1;
        unseen->weight += scale * (double)totals->system_time;
        unseen->faults += tally->faults ? tally->faults : totals->page_faults;
        unseen->unknown |= !totals->has_cpu_time;
        profile->time.estimated = true;
    }
    unseen->all_weight += tally->user_weight + tally->kernel_weight;
    tally->user_weight = tally->kernel_weight = 0;
    tally->faults = 0;
}

static double repeated_fraction(const struct object *object)
{
    return object && object->faults ? (double)object->repeated_faults / (double)object->faults : 0;
}

static bool add_unlocated(struct tally *tally, enum time_part part, double weight)
{
    static const struct frame frame = {.function = "[not sampled]", .library = true};
    static const struct location nowhere = {
        .module = "[kernel]", .frames = &frame, .frame_count = 1, .own = &frame};
    struct call_path *path =
        TABLE_GET(&tally->paths, &(struct call_path_key){NULL, (struct location *)&nowhere, NULL, part});
    if (path)
        path->weight += fmax(0, weight);
    return path;
}

static bool estimate_kernel(struct stallmap_profile *profile)
{
    struct tally *tally = profile->tally;
    const struct unseen_kernel *unseen = &tally->unseen;
    double repeated = 0, located = 0, left = unseen->weight;
    TABLE_EACH (struct call_path, path, &tally->paths) {
        located += (double)path->untimed_faults;
        repeated += (double)path->untimed_faults * repeated_fraction(path->key.object);
    }
    double faults = (double)unseen->faults,
           per_fault = fmin(FAULT_TIME_MAX, unseen->weight / fmax(1, faults + RELEASE_PER_FAULT * repeated));
    for (size_t i = 0, count = tally->paths.count; i < count; i++) {
        struct call_path *path = (struct call_path *)tally->paths.rows + i;
        struct call_path_key key = path->key;
        double weight = per_fault * (double)path->untimed_faults,
               release = weight * RELEASE_PER_FAULT * repeated_fraction(key.object);
        path->weight += weight;
        left -= weight + release;
        key.part = TIME_KERNEL;
        if (release > 0 && !(path = TABLE_GET(&tally->paths, &key)))
            return false;
        path->weight += release;
        if (key.object)
            key.object->release_weight += release;
    }
    /* The rest has no code or object, and so is outside any focus. */
    double unlocated = fmin(left, per_fault * (faults - located));
    return tally->focus || (add_unlocated(tally, TIME_PAGE_FAULTS, unlocated) &&
                            add_unlocated(tally, TIME_KERNEL, left - unlocated));
}

/* By signal no single fault is seen, but those beyond the program's peak of pages must be repeats. */
static void find_repeats(struct stallmap_profile *profile)
{
    const struct time_division *time = &profile->time;
    double pages = (double)profile->tally->unseen.peak_resident / (double)profile->run.page_size;
    double overall =
        pages > 0 && time->faults >= REFAULTS_MIN ? fmax(0, 1 - pages / (double)time->faults) : 0;
    VEC_EACH (each, &profile->objects) {
        struct object *object = *each;
        if (time->faults_located)
            object->repeated_share = object->repeated_faults >= REFAULTS_MIN ? repeated_fraction(object) : 0;
        else if (object->site_count &&
                 object->fault_weight > (1 - overall) * time->parts[TIME_PAGE_FAULTS] / 8)
            object->repeated_share = overall;
    }
}

static bool charge_objects(struct stallmap_profile *profile)
{
    struct access_weight {
        struct use_key key;
        double weight;
    };
    struct table accesses = TABLE_OF(struct access_weight, key);
    AUTO_FREE double *most = calloc(profile->objects.count + 1, sizeof *most);
    bool fits = most;
    VEC_EACH (path, &profile->paths) {
        struct object *object = path->key.object;
        if (!fits || !is_objects_time(path))
            continue;
        object->weight += path->weight;
        object->kernel_weight += path->key.part == TIME_DATA ? 0 : path->weight;
        object->fault_weight += path->key.part == TIME_PAGE_FAULTS ? path->weight : 0;
        struct access_weight *access = TABLE_GET(&accesses, &(struct use_key){object, path->key.location});
        if ((fits = access) && (access->weight += path->weight) > most[object->number]) {
            most[object->number] = access->weight;
            object->hottest = path->key.location;
        }
    }
    table_free(&accesses);
    return fits;
}

static int by_path_heat(const void *left, const void *right)
{
    const struct call_path *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->key.location->offset, b->key.location->offset);
}

static bool gather_paths(struct stallmap_profile *profile)
{
    struct tally *tally = profile->tally;
    TABLE_EACH (struct use, use, &tally->uses) {
        if (!use->without_stack.count)
            continue;
        struct call_path *path = TABLE_GET(
            &tally->paths, &(struct call_path_key){NULL, use->key.location, use->key.object, TIME_DATA});
        if (!path)
            return false;
        sum_add(&path->samples, use->without_stack);
        path->weight += use->without_stack.weight;
    }
    if (profile->time.estimated && !estimate_kernel(profile))
        return false;
    hardware_weigh_paths(profile);
    TABLE_EACH (struct call_path, path, &tally->paths)
        if ((path->weight > 0 || path->samples.count) && !vec_push(&profile->paths, *path))
            return false;
    table_free(&tally->paths);
    vec_sort(&profile->paths, by_path_heat);
    return true;
}

bool time_finish(struct stallmap_profile *profile)
{
    struct time_division *time = &profile->time;
    const struct totals_entry *totals = &profile->totals;
    const struct unseen_kernel *unseen = &profile->tally->unseen;
    if (!gather_paths(profile) || !charge_objects(profile))
        return false;
    VEC_EACH (path, &profile->paths)
        time->parts[path->key.part] += path->weight;
    for (enum time_part part = 0; part < TIME_PARTS; part++)
        time->total += time->parts[part];
    find_repeats(profile);
    time->known = samples_time(profile) && time->total > 0;
    time->without_kernel = unseen->unknown;
    time->estimated &= !unseen->unknown;
    time->focus_share =
        profile->tally->focus ? fmin(1, time->total / (unseen->all_weight + unseen->weight)) : 1;
    if (totals->has_cpu_time)
        time->seconds =
            time->focus_share * (double)(totals->user_time + totals->system_time) / (double)SECOND;
    else
        time->seconds = time->known ? time->total / (double)SECOND : NAN;
    VEC_EACH (object, &profile->objects)
        (*object)->listed =
            (*object)->samples.count || time_share(profile, (*object)->weight) >= LISTED_SHARE_MIN ||
            (double)(*object)->faults >= fmax(REFAULTS_MIN, LISTED_SHARE_MIN * (double)time->faults);
    unsigned estimated = time->estimated ? 1u << TIME_KERNEL | 1u << TIME_PAGE_FAULTS : 0;
    return rank_functions(profile, ~(1u << TIME_PROFILER | estimated), &profile->functions);
}
