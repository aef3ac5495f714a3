/* try COMMAND...: lists the remedies that make the command faster. */
#include <stallmap/try.h>

int main(int argc, char **argv)
{
    struct stallmap_try_options options = {
        .struct_size = sizeof options, .command = argv + (argc > 0), .budget_seconds = 30};
    struct stallmap_trial *trial;
    struct stallmap_error error;
    if (stallmap_try(&options, &trial, &error) < 0) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    struct stallmap_experiment experiment = {.struct_size = sizeof experiment};
    char change[1024];
    for (size_t i = 0; stallmap_trial_experiment(trial, i, &experiment); i++)
        if (experiment.verdict == STALLMAP_TRY_FASTER)
            printf("%s: %.2f of the time. %s\n", stallmap_remedy_name(experiment.remedy), experiment.ratio,
                   stallmap_printable(experiment.change, change, sizeof change));
    stallmap_trial_free(trial);
    return 0;
}
