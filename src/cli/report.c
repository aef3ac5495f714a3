#include "reporting.h"

#include <unistd.h>

static int write_report(const struct stallmap_profile *profile, struct stallmap_report_options options,
                        const char *output)
{
    FILE *out = cli_open_output(output, stdout);
    if (!out)
        return STATUS_FAILED;
    options.columns = terminal_columns(out);
    struct stallmap_error error;
    if (stallmap_profile_write(profile, &options, out, &error) < 0 && !ferror(out))
        return cli_fail(STATUS_FAILED, &error);
    return cli_close_output(out, output) ? STATUS_OK : STATUS_FAILED;
}

static int report(int argc, char **argv)
{
    static const struct option known[] = {REPORT_OPTIONS, {"output", required_argument, NULL, 'o'}, {0}};
    struct stallmap_report_options options = {.struct_size = sizeof options};
    const char *output = NULL;
    for (int option; (option = cli_next_option(argc, argv, "o:", known)) != -1;)
        if (!take_report_option(option, &options))
            output = optarg;
    if (options.format == STALLMAP_FORMAT_PPROF && !output && isatty(STDOUT_FILENO))
        cli_usage_error("pprof is a binary format: name a file with -o");
    char usual[] = "stallmap.rec", *only[] = {usual};
    char *const *paths = optind < argc ? argv + optind : only;
    size_t count = optind < argc ? (size_t)(argc - optind) : 1;
    refuse_to_overwrite(output, paths, count);

    struct stallmap_profile *profile = load_profile(paths, count, options.view);
    int status = profile ? write_report(profile, options, output) : STATUS_FAILED;
    stallmap_profile_free(profile);
    return status;
}

CLI_COMMAND("report", 30, "report on recordings, perf.data files or IBS dumps",
            "usage: stallmap report [FILE...] [OPTION...]\n\n"
            "Reads recordings, perf.data files and IBS dumps, and merges them. FILE defaults to "
            "stallmap.rec.\n\n" REPORT_HELP "  -o, --output FILE    write there instead of to stdout\n",
            report);
