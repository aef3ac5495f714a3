/* Goes through a profile's samples again, one by one. They are not kept, so the files are read a second time.
 */
#include "analyze/tally.h"
#include "base/error.h"
#include "record/input.h"

struct replay {
    const struct stallmap_profile *finished;
    struct stallmap_profile *scratch; /* holds the definitions */
    struct table names;
    int (*take)(void *context, const struct named_sample *sample, struct stallmap_error *error);
    void *context;
};

/* A site's name depends on all the others, so it comes from the finished profile. */
struct site_name {
    uint64_t hash;
    const char *name;
};

static uint64_t hash_site(const struct object *object)
{
    uint64_t hash = 0;
    for (const struct frame *frame = object->site; frame < object->site + object->site_count; frame++) {
        uint64_t parts[] = {hash, hash_bytes(frame->function, strlen(frame->function)), frame->line,
                            frame->column, frame->file ? hash_bytes(frame->file, strlen(frame->file)) : 0};
        hash = hash_bytes(parts, sizeof parts);
    }
    return hash;
}

static int take_entry(void *context, enum entry_kind kind, const void *body, struct stallmap_error *error)
{
    struct replay *replay = context;
    if (kind != ENTRY_SAMPLE)
        return definitions_take(replay->scratch, kind, body, error);
    struct named_sample sample;
    TRY(definitions_look_up(&replay->scratch->tally->defined, body, &sample, error));
    if (sample.object && !sample.object->name) {
        const struct site_name *known =
            sample.object->site_count ? table_find(&replay->names, &(uint64_t){hash_site(sample.object)})
                                      : NULL;
        if (!(sample.object->name = known ? known->name : plain_name(replay->scratch, sample.object)))
            return fail_memory(error);
    }
    return replay->take(replay->context, &sample, error);
}

static void ignore_progress(void *context, uint64_t bytes_read)
{
    (void)context, (void)bytes_read;
}

static int replay_inputs(struct replay *replay, struct stallmap_error *error)
{
    VEC_EACH (object, &replay->finished->objects) {
        struct site_name *row = table_get(&replay->names, &(uint64_t){hash_site(*object)}, NULL);
        if (!row)
            return fail_memory(error);
        row->name = (*object)->name;
    }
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
    struct replay replay = {profile, NULL, TABLE_OF(struct site_name, hash), take, context};
    TRY(stallmap_profile_new(NULL, &replay.scratch, error));
    int status = replay_inputs(&replay, error);
    stallmap_profile_free(replay.scratch);
    table_free(&replay.names);
    return status;
}
