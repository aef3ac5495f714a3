#include "reporting.h"

#include <stallmap/mesh.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Of all that `report` reads, only what `mesh` saves is JSON. */
static bool is_json(const char *path)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    char head[64] = "";
    size_t length = fread(head, 1, sizeof head - 1, file);
    fclose(file);
    return length && head[strspn(head, "\xef\xbb\xbf \t\r\n")] == '{';
}

/* Takes a saved mesh out of the list of files. NULL if there is none. */
static const char *take_mesh_file(char **paths, size_t *count)
{
    const char *mesh = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        if (!is_json(paths[i]))
            paths[kept++] = paths[i];
        else if (mesh)
            cli_usage_error("a report shows one saved mesh, but both %s and %s are JSON", mesh, paths[i]);
        else
            mesh = paths[i];
    }
    *count = kept;
    return mesh;
}

static int write_report(char *const *paths, size_t count, struct stallmap_profile_options reading,
                        struct stallmap_report_options options, const char *output)
{
    reading.view = options.view;
    struct stallmap_profile *profile = load_profile(paths, count, reading);
    FILE *out = profile ? cli_open_output(output, stdout) : NULL;
    bool written = false;
    if (out) {
        struct stallmap_error error;
        options.columns = terminal_columns(out);
        written =
            cli_finish_output(out, output, stallmap_profile_write(profile, &options, out, &error), &error);
    }
    stallmap_profile_free(profile);
    return written ? STATUS_OK : STATUS_FAILED;
}

static const char *parse(int argc, char **argv, struct stallmap_profile_options *reading,
                         struct stallmap_report_options *options)
{
    const char *output = NULL;
    const struct cli_option known[] = {
        REPORT_OPTIONS(options),
        {"output", 'o', .text = &output},
        {"focus", .text = &reading->focus},
        {"event", .text = &reading->event},
        {"source", .text = &options->source_folder},
        {"no-source", BIT(options->flags, STALLMAP_REPORT_NO_SOURCE)},
        {0},
    };
    cli_read_options(argc, argv, false, known);
    if (reading->focus && !*reading->focus)
        cli_usage_error("--focus takes the name of a function, an object or a thread");
    struct stat folder;
    if (options->source_folder && (stat(options->source_folder, &folder) != 0 || !S_ISDIR(folder.st_mode)))
        cli_usage_error("--source takes a folder, and %s is none", options->source_folder);
    if (options->source_folder && options->format != STALLMAP_FORMAT_HTML)
        cli_usage_error("--source goes with --format html");
    if ((options->format == STALLMAP_FORMAT_HTML || options->format == STALLMAP_FORMAT_PPROF) && !output &&
        isatty(STDOUT_FILENO))
        cli_usage_error("HTML and pprof are not for a terminal: name a file with -o");
    return output;
}

static int report(int argc, char **argv)
{
    struct stallmap_report_options options = {.struct_size = sizeof options};
    struct stallmap_profile_options reading = {0};
    const char *output = parse(argc, argv, &reading, &options);
    char usual[] = "stallmap.rec", *only[] = {usual};
    char **paths = optind < argc ? argv + optind : only;
    size_t count = optind < argc ? (size_t)(argc - optind) : 1;
    for (size_t i = 0; i < count; i++)
        cli_protect_input(paths[i], output);

    struct stallmap_mesh_options saved = {.struct_size = sizeof saved,
                                          .saved_file = take_mesh_file(paths, &count)};
    struct stallmap_mesh *mesh = NULL;
    struct stallmap_error error;
    if (saved.saved_file && stallmap_mesh_open(&saved, &mesh, &error) < 0)
        return cli_fail(STATUS_FAILED, &error);
    if (mesh && (!count || options.format != STALLMAP_FORMAT_HTML)) {
        stallmap_mesh_close(mesh);
        cli_usage_error(
            "%s is a saved mesh: give it beside a recording with --format html, or to `mesh --load`",
            saved.saved_file);
    }
    options.mesh = mesh;
    int status = write_report(paths, count, reading, options, output);
    stallmap_mesh_close(mesh);
    return status;
}

CLI_COMMAND(
    "report", 30, "report on recordings, perf.data files or IBS dumps",
    "usage: stallmap report [FILE...] [OPTION...]\n\n"
    "Reads recordings, perf.data files and IBS dumps, and merges them. FILE defaults to stallmap.rec.\n"
    "HTML is one page with every view, which needs no network. It also draws the mesh, if one FILE is\n"
    "from `mesh --format json`. pprof is for `go tool pprof`, with the data on top of each "
    "stack.\n\n" REPORT_HELP
    "  --focus NAME         only the samples in or below a function, at an object, or of a thread;\n"
    "                       function:NAME, object:NAME or thread:NAME says which\n"
    "  --event NAME         which event of a perf.data file to show\n"
    "  --source FOLDER      for HTML: look there for source that has moved or was not recorded\n"
    "  --no-source          leave the program's source out\n"
    "  -o, --output FILE    write there instead of to stdout\n",
    report);
