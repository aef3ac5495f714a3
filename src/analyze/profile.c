/* Builds a profile from entries, one input after another. */
#include "analyze/sharing.h"
#include "analyze/tally.h"
#include "base/sized.h"
#include "format/file_set.h"
#include "record/input.h"

enum { MESSAGES_MAX = 1000 };

int stallmap_profile_new(const struct stallmap_profile_options *options, struct stallmap_profile **profile,
                         struct stallmap_error *error)
{
    struct stallmap_profile_options own;
    TRY(sized_read(&own, sizeof own, options, error));
    struct stallmap_profile *made = calloc(1, sizeof *made);
    struct tally *tally = calloc(1, sizeof *tally);
    struct sample_counter *counting = counting_new(made);
    if (!made || !tally || !counting) {
        free(counting);
        free(made);
        free(tally);
        return fail_memory(error);
    }
    made->options = own;
    made->options.struct_size = sizeof own;
    made->tally = tally;
    tally->counting = counting;
    made->routes = TABLE_OF(struct node_route, key);
    made->first_touches = TABLE_OF(struct first_touch, key);
    made->sources = TABLE_OF(struct source_version, entry.path);
    tally->lines = TABLE_OF(struct cache_line, key);
    definitions_start(tally);
    uses_start(tally);
    fields_start(tally);
    overwritten_start(tally);
    sweeps_start(tally);
    if ((own.event && !(made->options.event = intern(&made->pool, own.event))) ||
        (own.focus && !(made->options.focus = intern(&made->pool, own.focus)))) {
        stallmap_profile_free(made);
        return fail_memory(error);
    }
    *profile = made;
    return 0;
}

static void tally_free(struct tally *tally)
{
    definitions_free(&tally->defined);
    TABLE_EACH (struct use, use, &tally->uses) {
        vec_free(&use->points);
        vec_free(&use->earlier_points);
    }
    struct table *tables[] = {&tally->objects, &tally->locations,      &tally->uses,
                              &tally->spots,   &tally->thread_objects, &tally->lines,
                              &tally->paths,   &tally->sweeps,         &tally->thread_ids};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        table_free(tables[i]);
    arena_free(&tally->arena);
    overwritten_free(tally);
    sharing_free(tally->sharing);
    free(tally->counting);
    free(tally);
}

void stallmap_profile_free(struct stallmap_profile *profile)
{
    if (!profile)
        return;
    tally_free(profile->tally);
    VEC_EACH (input, &profile->inputs)
        close_pointed_to(&input->copy);
    VEC_EACH (object, &profile->objects)
        vec_free(&(*object)->fields);
    VEC_EACH (use, &profile->uses)
        vec_free(&use->points);
    void *lists[] = {profile->inputs.items,  profile->notes.items,     profile->warnings.items,
                     profile->objects.items, profile->locations.items, profile->threads.items,
                     profile->uses.items,    profile->contended.items, profile->pairs.items,
                     profile->advice.items,  profile->lines.items,     profile->samplers.items,
                     profile->groups.items,  profile->paths.items,     profile->functions.items};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        free(lists[i]);
    table_free(&profile->routes);
    table_free(&profile->first_touches);
    table_free(&profile->sources);
    intern_pool_free(&profile->pool);
    arena_free(&profile->arena);
    free(profile);
}

/* Keeps a copy, unless the list has the same text or is full. */
static bool add_once(struct stallmap_profile *profile, message_list *list, const char *message)
{
    VEC_EACH (known, list)
        if (strcmp(*known, message) == 0)
            return true;
    return list->count >= MESSAGES_MAX || add_message(list, intern(&profile->pool, message));
}

static bool take_note(struct stallmap_profile *profile, const struct note_entry *note)
{
    return add_once(profile, note->warning ? &profile->warnings : &profile->notes, note->text ?: "");
}

static int take_run(struct stallmap_profile *profile, const struct run_entry *run,
                    struct stallmap_error *error)
{
    struct tally *tally = profile->tally;
    TRY(definitions_take(profile, ENTRY_RUN, run, error));
    if (!tally->sharing && !(tally->sharing = sharing_new(profile->run.line_size)))
        return fail_memory(error);
    tally->has_run = true;
    sharing_begin_input(tally->sharing, profile->inputs.count, tally->defined.period);
    const char *mixture = "the files were sampled by different methods, whose samples mean different things";
    return run->method == profile->run.method || add_once(profile, &profile->warnings, mixture)
               ? 0
               : fail_memory(error);
}

static int take_sample(struct stallmap_profile *profile, enum entry_kind kind,
                       const struct sample_entry *entry, struct stallmap_error *error)
{
    struct named_sample sample;
    TRY(definitions_look_up(&profile->tally->defined, entry, &sample, error));
    if (kind == ENTRY_SAMPLE) {
        TRY(samplers_look_up(profile, &sample, error));
        return counting_add(profile->tally->counting, &sample) ? 0 : fail_memory(error);
    }
    profile->watch_hits += kind == ENTRY_WATCH_HIT;
    bool fits = kind == ENTRY_WATCH_HIT    ? sharing_count(profile->tally->sharing, &sample, true)
                : kind == ENTRY_PAGE_FAULT ? time_count_faults(profile, &sample)
                                           : !sample.object || nodes_count_first_touch(profile, &sample);
    return fits ? 0 : fail_memory(error);
}

static int take_entry(void *context, enum entry_kind kind, const void *body, struct stallmap_error *error)
{
    struct stallmap_profile *profile = context;
    if (kind != ENTRY_SAMPLE && !counting_catch_up(profile->tally->counting))
        return fail_memory(error);
    if (kind == ENTRY_NOTE)
        return take_note(profile, body) ? 0 : fail_memory(error);
    if (profile->tally->has_run == (kind == ENTRY_RUN))
        return fail(error, EBADMSG, "the description of the run is missing or repeated");
    switch (kind) {
    case ENTRY_RUN:
        return take_run(profile, body, error);
    case ENTRY_SAMPLE:
    case ENTRY_WATCH_HIT:
    case ENTRY_FIRST_TOUCH:
    case ENTRY_PAGE_FAULT:
        return take_sample(profile, kind, body, error);
    case ENTRY_BURST:
        return bursts_take(profile, body, error);
    case ENTRY_TOTALS:
        current_input(profile)->totals = *(const struct totals_entry *)body;
        return 0;
    default:
        return definitions_take(profile, kind, body, error);
    }
}

static void add_totals(struct totals_entry *sum, const struct totals_entry *own, bool is_first)
{
    sum->elapsed = MAX(sum->elapsed, own->elapsed);
    sum->has_cpu_time = own->has_cpu_time && (sum->has_cpu_time || is_first);
    sum->user_time += own->user_time;
    sum->system_time += own->system_time;
    sum->lost += own->lost;
    sum->throttled += own->throttled;
    sum->overhead.budget_ppm = own->overhead.budget_ppm;
    sum->overhead.program += own->overhead.program;
    sum->overhead.timer += own->overhead.timer;
    sum->overhead.probes += own->overhead.probes;
    sum->overhead.tracker += own->overhead.tracker;
    sum->overhead.recorder += own->overhead.recorder;
}

static int end_input(struct stallmap_profile *profile, struct stallmap_error *error)
{
    struct tally *tally = profile->tally;
    if (profile->finished)
        return fail(error, EINVAL, "the profile is already finished");
    if (!profile->inputs.count)
        return 0;
    if (!tally->has_run)
        return fail(error, EBADMSG, "an input holds no run");
    if (!counting_end_input(tally->counting) || !overwritten_settle(profile) ||
        !sharing_end_input(tally->sharing) || !ranks_end_input(profile))
        return fail_memory(error);
    points_end_input(tally, profile->inputs.count - 1);
    uses_end_input(profile);
    time_end_input(profile);
    add_totals(&profile->totals, &current_input(profile)->totals, profile->inputs.count == 1);
    definitions_free(&tally->defined);
    tally->has_run = false;
    return 0;
}

static int begin_input(struct stallmap_profile *profile, const char *path, struct stallmap_error *error)
{
    TRY(end_input(profile, error));
    struct input input = {.path = path ? intern(&profile->pool, path) : NULL, .copy = -1};
    return (input.path || !path) && vec_push(&profile->inputs, input) ? 0 : fail_memory(error);
}

static void pass_progress(void *context, uint64_t bytes_read)
{
    const struct stallmap_profile *profile = context;
    if (profile->options.progress)
        profile->options.progress(profile->options.context, bytes_read);
}

static int read_input(struct stallmap_profile *profile, struct stallmap_error *error)
{
    const char *path = current_input(profile)->path;
    int status = input_read(path, &current_input(profile)->copy,
                            &(struct input_sink){{take_entry, profile}, pass_progress}, error);
    bool fits = counting_end_input(profile->tally->counting);
    if (status < 0 || !fits)
        return status < 0 ? status : fail_memory(error);
    return profile->tally->has_run ? 0 : fail(error, EBADMSG, "%s is damaged: it describes no run", path);
}

int stallmap_profile_add_file(struct stallmap_profile *profile, const char *path,
                              struct stallmap_error *error)
{
    struct file_set set;
    int status = file_set_find(path, &set, error);
    for (size_t i = 0; status >= 0 && i < set.paths.count; i++)
        if ((status = begin_input(profile, set.paths.items[i], error)) >= 0)
            status = read_input(profile, error);
    if (status >= 0 && set.warning && !add_once(profile, &profile->warnings, set.warning))
        status = fail_memory(error);
    file_set_free(&set);
    return status;
}

int stallmap_profile_follow(struct stallmap_profile *profile, struct stallmap_recorder *recorder,
                            struct stallmap_error *error)
{
    TRY(begin_input(profile, NULL, error));
    recorder_follow(recorder, (struct entry_sink){take_entry, profile});
    return 0;
}

static int by_object_heat(const void *left, const void *right)
{
    const struct object *a = *(struct object *const *)left, *b = *(struct object *const *)right;
    int order = compare_heat(a->samples, b->samples);
    order = order ?: COMPARE(b->listed, a->listed);
    order = order || a->samples.count ? order : COMPARE(b->weight, a->weight);
    return order ?: strcmp(a->name, b->name);
}

static int by_object_latency(const void *left, const void *right)
{
    const struct object *a = *(struct object *const *)left, *b = *(struct object *const *)right;
    return a->samples.count && b->samples.count && a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                                                          : by_object_heat(left, right);
}

static bool draw_conclusions(struct stallmap_profile *profile)
{
    points_finish(profile->tally);
    hardware_finish(profile);
    if (!ranks_check_job(profile) || !samplers_finish(profile) || !name_objects(profile) ||
        !time_finish(profile) || !uses_finish(profile) || !label_objects(profile))
        return false;
    vec_sort(&profile->objects, profile->time.by_latency ? by_object_latency : by_object_heat);
    VEC_EACH (object, &profile->objects) {
        (*object)->position = (size_t)(object - profile->objects.items);
        profile->listed_objects += (*object)->listed;
        profile->sampled_objects += (*object)->samples.count > 0;
        patterns_finish(*object);
        if (!footprints_finish(*object, profile->run.line_size))
            return false;
    }
    nodes_finish(profile);
    sweeps_finish(profile);
    return fields_finish(profile) && name_parts(profile) && lines_finish(profile) &&
           sharing_finish(profile->tally->sharing, profile) && threads_finish(profile) &&
           group_objects(profile) && hardware_compare_with_timer(profile) && find_queued_stores(profile) &&
           give_advice(profile);
}

static int read_inputs_of(struct stallmap_profile *again, struct stallmap_profile *first,
                          struct stallmap_error *error)
{
    VEC_EACH (input, &first->inputs) {
        TRY(begin_input(again, input->path, error));
        current_input(again)->copy = input->copy;
        input->copy = -1;
        TRY(read_input(again, error));
    }
    TRY(end_input(again, error));
    bool fits = draw_conclusions(again);
    VEC_EACH (warning, &first->warnings)
        fits = fits && add_once(again, &again->warnings, *warning);
    return fits ? 0 : fail_memory(error);
}

/* Samples are not kept, so counting them in another way means reading the files again. */
static int read_again(struct stallmap_profile *profile, const struct sampler *sampler,
                      const struct focus_filter *focus, struct stallmap_error *error)
{
    struct stallmap_profile *again;
    TRY(stallmap_profile_new(&profile->options, &again, error));
    again->tally->wanted_sampler = sampler;
    again->tally->focus = focus;
    int status = read_inputs_of(again, profile, error);
    again->tally->wanted_sampler = NULL;
    again->tally->focus = NULL;
    struct stallmap_profile first = *profile;
    *profile = *again;
    *again = first;
    stallmap_profile_free(again);
    return status;
}

static int narrow_to_focus(struct stallmap_profile *profile, struct stallmap_error *error)
{
    struct focus_filter focus;
    int status = focus_prepare(profile, &focus) ? read_again(profile, profile->primary, &focus, error)
                                                : fail_memory(error);
    free(focus.objects);
    if (status >= 0 && !profile->paths.count)
        return fail(error, ENOENT, "no sample involves a function, object or thread called %s",
                    profile->options.focus);
    return status;
}

static bool has_live_input(const struct stallmap_profile *profile)
{
    VEC_EACH (input, &profile->inputs)
        if (!input->path)
            return true;
    return false;
}

int stallmap_profile_finish(struct stallmap_profile *profile, struct stallmap_error *error)
{
    if (!profile->inputs.count)
        return fail(error, EINVAL, "nothing was added to the profile");
    TRY(end_input(profile, error));
    if (profile->options.event && !profile->primary)
        return fail(error, ENOENT, "no sample is of the event %s", profile->options.event);
    if (profile->options.focus && has_live_input(profile))
        return fail(error, EINVAL, "only a profile of files can be narrowed");
    const struct sampler *better = has_live_input(profile) ? NULL : samplers_find_better(profile);
    if (better)
        TRY(read_again(profile, better, NULL, error));
    else if (!draw_conclusions(profile))
        return fail_memory(error);
    if (profile->options.focus)
        TRY(narrow_to_focus(profile, error));
    profile->finished = true;
    return 0;
}

const char *stallmap_profile_warning(const struct stallmap_profile *profile, size_t index)
{
    return index < profile->warnings.count ? profile->warnings.items[index] : NULL;
}

bool stallmap_profile_object(const struct stallmap_profile *profile, size_t index,
                             struct stallmap_object *object)
{
    if (index >= profile->sampled_objects)
        return false;
    const struct object *own = profile->objects.items[index];
    struct stallmap_object described = {
        .name = own->name,
        .type = own->type ? own->type->name : NULL,
        .samples = own->samples.count,
        .share = share_of(profile, own->samples),
        .kind = own->kind,
    };
    sized_write(object, &described, sizeof described);
    return true;
}
