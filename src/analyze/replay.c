/* Goes through a profile's samples one by one. They are not kept, so the files are read again. */
#include "analyze/tally.h"
#include "record/input.h"

struct replay {
    const struct stallmap_profile *finished;
    struct stallmap_profile *scratch; /* holds the definitions */
    struct object **objects;          /* of the finished profile, by their number */
    int (*take)(void *context, const struct named_sample *sample, struct stallmap_error *error);
    void *context;
};

static int take_entry(void *context, enum entry_kind kind, const void *body, struct stallmap_error *error)
{
    struct replay *replay = context;
    if (kind != ENTRY_SAMPLE)
        return definitions_take(replay->scratch, kind, body, error);
    struct named_sample sample;
    TRY(definitions_look_up(&replay->scratch->tally->defined, body, &sample, error));
    TRY(samplers_look_up(replay->scratch, &sample, error));
    if (!sample.sampler->shows_sharing || is_kernel_work(sample.entry))
        return 0;
    struct call_path_key path = {sample.stack, sample.location, own_object(&sample), 0};
    if (!focus_has(replay->scratch->tally->focus, &path, sample.thread))
        return 0;
    if (sample.object && sample.object->number >= replay->finished->objects.count)
        return fail(error, EBADMSG, "a file has changed since it was first read");
    /* A name depends on all the other objects, so it comes from the finished profile. */
    sample.object = sample.object ? replay->objects[sample.object->number] : NULL;
    return replay->take(replay->context, &sample, error);
}

static void ignore_progress(void *context, uint64_t bytes_read)
{
    (void)context, (void)bytes_read;
}

static int replay_inputs(struct replay *replay, struct stallmap_error *error)
{
    VEC_EACH (object, &replay->finished->objects)
        replay->objects[(*object)->number] = *object;
    VEC_EACH (input, &replay->finished->inputs) {
        if (!input->path)
            return fail(error, EINVAL, "single samples can only be listed from a file");
        definitions_free(&replay->scratch->tally->defined);
        if (!vec_push(&replay->scratch->inputs, (struct input){.copy = -1}))
            return fail_memory(error);
        TRY(input_read(input->path, &input->copy, &(struct input_sink){{take_entry, replay}, ignore_progress},
                       error));
    }
    return 0;
}

int profile_replay(const struct stallmap_profile *profile,
                   int (*take)(void *context, const struct named_sample *sample,
                               struct stallmap_error *error),
                   void *context, struct stallmap_error *error)
{
    AUTO_FREE struct object **objects = calloc(profile->objects.count + 1, sizeof(struct object *));
    if (!objects)
        return fail_memory(error);
    struct replay replay = {profile, NULL, objects, take, context};
    TRY(stallmap_profile_new(NULL, &replay.scratch, error));
    replay.scratch->tally->wanted_sampler = profile->primary;
    replay.scratch->options.event = profile->options.event;
    struct focus_filter focus = {0};
    replay.scratch->tally->focus = profile->options.focus ? &focus : NULL;
    int status = !profile->options.focus || focus_prepare(profile, &focus) ? replay_inputs(&replay, error)
                                                                           : fail_memory(error);
    free(focus.objects);
    stallmap_profile_free(replay.scratch);

    return status;
}
