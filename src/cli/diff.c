#include "reporting.h"

#include <stallmap/diff.h>
#include <stdlib.h>
#include <string.h>

enum { LIMITS_MAX = 1024, LIMIT_KINDS = STALLMAP_LIMIT_TOTAL + 1 };

struct limit {
    enum stallmap_limit kind;
    double fraction;
    const char *object;
};

struct diff_request {
    struct stallmap_report_options report;
    struct stallmap_diff_options options;
    const char *output;
    char **paths;
    size_t path_count, before_count;
    struct limit limits[LIMITS_MAX];
    size_t limit_count;
};

static double parse_percent(const char *option, const char *text)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !(value >= 0 && value <= 1e9))
        cli_usage_error("%s takes a percentage, such as 20%%, not '%s'", option, text);
    return value / 100;
}

/* KIND[:OBJECT][=PERCENT] */
static struct limit parse_limit(char *text)
{
    const char *names[LIMIT_KINDS];
    for (size_t i = 0; i < LIMIT_KINDS; i++)
        names[i] = stallmap_limit_name((enum stallmap_limit)i);
    struct limit limit = {0};
    char *equals = strrchr(text, '=');
    if (equals) {
        *equals = '\0';
        limit.fraction = parse_percent("a limit of --fail-on", equals + 1);
    }
    limit.kind = (enum stallmap_limit)cli_choice("--fail-on", strsep(&text, ":"), names, LIMIT_KINDS);
    limit.object = text;
    if (text && (!*text || limit.kind == STALLMAP_LIMIT_TOTAL))
        cli_usage_error(*text ? "--fail-on total names no object" : "--fail-on lacks the object after ':'");
    return limit;
}

static void take_limits(void *context)
{
    struct diff_request *request = context;
    for (char *list = optarg; list;) {
        if (request->limit_count == LIMITS_MAX)
            cli_usage_error("--fail-on takes at most %d limits", LIMITS_MAX);
        /* An object's name can hold commas, so it runs to the end. */
        bool has_object = list[strcspn(list, ":,")] == ':';
        request->limits[request->limit_count++] = parse_limit(strsep(&list, has_object ? "" : ","));
    }
}

static void take_path(void *context)
{
    struct diff_request *request = context;
    request->paths[request->path_count++] = optarg;
}

static void take_divider(void *context)
{
    struct diff_request *request = context;
    if (request->before_count || !request->path_count)
        cli_usage_error("--vs goes once, between the earlier files and the later ones");
    request->before_count = request->path_count;
}

static void parse(struct diff_request *request, int argc, char **argv)
{
    static const char *const views[] = {"object", "sharing"};
    const char *noise = NULL;
    bool sharing = false;
    const struct cli_option known[] = {
        {NULL, EACH_OPERAND, .take = take_path, .context = request},
        {"vs", .take = take_divider, .context = request, .value = VALUE_NONE},
        {"fail-on", .take = take_limits, .context = request},
        {"noise", .text = &noise},
        {"by", CHOICE(sharing, views)},
        {"format", FORMAT(request->report.format, STALLMAP_FORMAT_CSV)},
        {"top", .take = take_rows, .context = &request->report},
        {"output", 'o', .text = &request->output},
        {0},
    };
    cli_read_options(argc, argv, false, known);
    request->report.view = sharing ? STALLMAP_VIEW_SHARING : STALLMAP_VIEW_OBJECT;
    if (noise) {
        double fraction = parse_percent("--noise", noise);
        request->options.noise = fraction > 0 ? fraction : -1; /* to the library, 0 is the default */
    }
    while (optind < argc)
        request->paths[request->path_count++] = argv[optind++];
    if (!request->before_count && request->path_count == 2)
        request->before_count = 1;
    if (!request->before_count || request->before_count == request->path_count)
        cli_usage_error("name two recordings, or put --vs between the earlier ones and the later ones");
    for (size_t i = 0; i < request->path_count; i++)
        cli_protect_input(request->paths[i], request->output);
}

static int check_and_write(struct diff_request *request, struct stallmap_diff *diff)
{
    struct stallmap_error error;
    for (const struct limit *limit = request->limits; limit < request->limits + request->limit_count; limit++)
        if (stallmap_diff_check(diff, limit->kind, limit->fraction, limit->object, &error) < 0)
            return cli_fail(STATUS_FAILED, &error);
    FILE *out = cli_open_output(request->output, stdout);
    if (!out)
        return STATUS_FAILED;
    request->report.columns = terminal_columns(out);
    int result = stallmap_diff_write(diff, &request->report, out, &error);
    if (!cli_finish_output(out, request->output, result, &error))
        return STATUS_FAILED;
    const char *message;
    for (size_t i = 0; (message = stallmap_diff_warning(diff, i)); i++)
        cli_say("%s", message);
    for (size_t i = 0; (message = stallmap_diff_failure(diff, i)); i++)
        cli_say("failed: %s", message);
    return stallmap_diff_failure(diff, 0) ? STATUS_OVER_LIMIT : STATUS_OK;
}

static int compare(int argc, char **argv)
{
    /* The operands are gathered at the front of argv, behind the word in hand. */
    struct diff_request request = {.report.struct_size = sizeof request.report,
                                   .options.struct_size = sizeof request.options,
                                   .paths = argv};
    parse(&request, argc, argv);
    size_t split = request.before_count;
    struct stallmap_profile *before =
        load_profile(request.paths, split, (struct stallmap_profile_options){0});
    struct stallmap_profile *after = before ? load_profile(request.paths + split, request.path_count - split,
                                                           (struct stallmap_profile_options){0})
                                            : NULL;
    struct stallmap_diff *diff = NULL;
    struct stallmap_error error;
    int status = STATUS_FAILED;
    if (after)
        status = stallmap_diff_new(before, after, &request.options, &diff, &error) < 0
                     ? cli_fail(STATUS_FAILED, &error)
                     : check_and_write(&request, diff);
    stallmap_diff_free(diff);
    stallmap_profile_free(before);
    stallmap_profile_free(after);
    return status;
}

CLI_COMMAND("diff", 35, "show what changed between two recordings",
            "usage: stallmap diff BEFORE AFTER [OPTION...]\n"
            "       stallmap diff BEFORE... --vs AFTER... [OPTION...]\n\n"
            "Matches objects across builds, and compares their CPU time, their share and their sharing.\n"
            "Several files, or a folder of them, are the ranks of a job or repeated runs. Three runs a side\n"
            "let the noise be measured.\n\n"
            "  --fail-on LIMIT      exit with status 3 on a change beyond the noise that passes LIMIT:\n"
            "                       false-sharing, true-sharing (new, and over a share), growth (of an\n"
            "                       object) or total, then optionally :OBJECT and =PERCENT. As in\n"
            "                       false-sharing,growth=20% or growth:load_orders=10%\n"
            "  --noise PERCENT      by how much identical runs can differ here (default 60, or measured)\n"
            "  --vs                 parts the earlier files from the later ones\n"
            "  --by VIEW            object (default) or sharing\n"
            "  --format FORMAT      text (default), json or csv\n"
            "  --top N              list N rows, or 0 for all\n"
            "  -o, --output FILE    write there instead of to stdout\n",
            compare);
