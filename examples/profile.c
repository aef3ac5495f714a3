/* Profiles the command in the arguments, and prints its three hottest objects. */
#include <stallmap/profile.h>
#include <stallmap/record.h>

static int record(struct stallmap_recorder *recorder, struct stallmap_profile *profile,
                  struct stallmap_error *error)
{
    if (stallmap_profile_follow(profile, recorder, error) < 0 || stallmap_recorder_start(recorder, error) < 0)
        return -1;
    int more;
    while ((more = stallmap_recorder_step(recorder, error)) > 0)
        ;
    return more < 0 || stallmap_recorder_finish(recorder, error) < 0
               ? -1
               : stallmap_profile_finish(profile, error);
}

int main(int argc, char **argv)
{
    struct stallmap_record_options options = {.struct_size = sizeof options,
                                              .command = argc > 1 ? argv + 1 : NULL};
    struct stallmap_recorder *recorder = NULL;
    struct stallmap_profile *profile = NULL;
    struct stallmap_error error;
    bool failed = stallmap_recorder_open(&options, &recorder, &error) < 0 ||
                  stallmap_profile_new(NULL, &profile, &error) < 0 || record(recorder, profile, &error) < 0;
    if (failed)
        fprintf(stderr, "%s\n", error.message);

    struct stallmap_object object = {.struct_size = sizeof object};
    char name[256];
    for (size_t i = 0; !failed && i < 3 && stallmap_profile_object(profile, i, &object); i++)
        printf("%3.0f%% %s\n", 100 * object.share, stallmap_printable(object.name, name, sizeof name));
    stallmap_profile_free(profile);
    stallmap_recorder_close(recorder);
    return failed;
}
