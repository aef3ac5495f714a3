#include "reporting.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stallmap/try.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    REQUESTS_MAX = 15,
    REMEDY_KINDS = STALLMAP_REMEDY_ALLOCATOR + 1,
    PIPE_WAIT_MS = 100,
    SECONDS_BETWEEN_LINES = 10, /* of progress, where one cannot replace another */
};

struct try_job {
    struct stallmap_try_options options;
    struct stallmap_try_request requests[REQUESTS_MAX];
    struct stallmap_report_options report;
    const char *output;
    double shown_at;
};

static volatile sig_atomic_t stopping_signal;

/* KIND[:OBJECT] */
static void take_request(void *context)
{
    struct try_job *job = context;
    char *text = optarg;
    const char *names[REMEDY_KINDS];
    for (size_t i = 0; i < REMEDY_KINDS; i++)
        names[i] = stallmap_remedy_name((enum stallmap_remedy)i);
    if (job->options.request_count == REQUESTS_MAX)
        cli_usage_error("--only can be given at most %d times", REQUESTS_MAX);
    size_t remedy = cli_choice("--only", strsep(&text, ":"), names, REMEDY_KINDS);
    if (text && !*text)
        cli_usage_error("--only lacks the object after ':'");
    job->requests[job->options.request_count++] =
        (struct stallmap_try_request){(enum stallmap_remedy)remedy, text};
}

static void parse(struct try_job *job, int argc, char **argv)
{
    static const char *const formats[] = {"text", "json", "html"};
    unsigned format = 0;
    const struct cli_option options[] = {
        {"budget", .seconds = &job->options.budget_seconds, .least = 1},
        {"only", .take = take_request, .context = job},
        {"format", CHOICE(format, formats)},
        {"output", 'o', .text = &job->output},
        {0},
    };
    job->options.command = cli_read_options(argc, argv, true, options);
    if (!*job->options.command)
        cli_usage_error("name a command to try remedies on, after --");
    job->report.format =
        (enum stallmap_format[]){STALLMAP_FORMAT_TEXT, STALLMAP_FORMAT_JSON, STALLMAP_FORMAT_HTML}[format];
    if (job->report.format == STALLMAP_FORMAT_HTML && !job->output && isatty(STDOUT_FILENO))
        cli_usage_error("HTML is not for a terminal: name a file with -o");
}

/* An idle pipe is what ssh and CI systems give every command, so only one with data in it is refused. */
static bool choose_input(struct try_job *job)
{
    struct stat input;
    if (fstat(STDIN_FILENO, &input) != 0)
        return true;
    if (S_ISREG(input.st_mode)) {
        job->options.input = stdin;
        return true;
    }
    bool is_pipe = S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode);
    int waiting = 0;
    if (is_pipe && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, PIPE_WAIT_MS) > 0)
        ioctl(STDIN_FILENO, FIONREAD, &waiting);
    if (waiting)
        cli_say("stdin is a pipe, which only one run could read: save the input to a file, and add < FILE");
    else if (is_pipe || isatty(STDIN_FILENO))
        cli_say("stdin is a %s, which cannot be replayed: the command gets no input unless you add < FILE",
                is_pipe ? "pipe" : "terminal");
    return !waiting;
}

static void note_signal(int number)
{
    if (number != SIGPIPE && number != SIGXFSZ)
        stopping_signal = number;
}

/* Each run is to start with the signals as we were given them, so none is newly ignored. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (signal(numbers[i], note_signal) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}

static bool show_progress(void *context, const struct stallmap_try_progress *progress)
{
    struct try_job *job = context;
    bool on_terminal = isatty(STDERR_FILENO);
    if (progress->seconds >= job->shown_at + (on_terminal ? 0.4 : SECONDS_BETWEEN_LINES)) {
        job->shown_at = progress->seconds;
        char line[128];
        if (progress->run <= 1)
            snprintf(line, sizeof line, "profiling, %.0f s", progress->seconds);
        else
            snprintf(line, sizeof line, "run %zu, %.0f s of at most %.0f; %zu of %zu experiments settled",
                     progress->run, progress->seconds, progress->budget_seconds, progress->settled,
                     progress->experiments);
        if (on_terminal)
            show_status("stallmap: %s; Ctrl-C stops", line);
        else
            cli_say("%s", line);
    }
    return !stopping_signal;
}

static bool write_result(struct try_job *job, const struct stallmap_trial *trial)
{
    struct stallmap_error error;
    FILE *out = cli_open_output(job->output, stdout);
    if (!out)
        return false;
    job->report.columns = terminal_columns(out);
    return cli_finish_output(out, job->output, stallmap_trial_write(trial, &job->report, out, &error),
                             &error);
}

static int try_remedies(int argc, char **argv)
{
    struct try_job job = {.options = {.struct_size = sizeof job.options,
                                      .requests = job.requests,
                                      .progress = show_progress,
                                      .context = &job},
                          .report.struct_size = sizeof job.report};
    parse(&job, argc, argv);
    if (!choose_input(&job) || !cli_can_write(job.output))
        return STATUS_OWN_FAILURE;
    cli_say("%s will be run many times, and whatever it does will be repeated. Its output is not shown.",
            job.options.command[0]);
    catch_signals();
    struct stallmap_trial *trial;
    struct stallmap_error error;
    int status = stallmap_try(&job.options, &trial, &error);
    show_status("%s", "");
    if (status < 0)
        return cli_fail(
            status == -ENOENT || status == -ENOEXEC ? cli_start_status(&error) : STATUS_OWN_FAILURE, &error);
    bool written = write_result(&job, trial);
    /* A signal's number is also the wait status of a process that it killed. */
    status = stopping_signal ? stopping_signal : stallmap_trial_wait_status(trial);
    stallmap_trial_free(trial);
    return written ? cli_end_like(status) : STATUS_OWN_FAILURE;
}

CLI_COMMAND(
    "try", 32, "apply remedies to a command's hot data, and measure each one's gain",
    "usage: stallmap try [OPTION...] -- COMMAND [ARGUMENT...]\n\n"
    "Profiles the command once, then runs it many times, with and without each remedy that the profile\n"
    "calls for. Nothing is edited or rebuilt. The command must do the same each time; its output is\n"
    "compared and not shown, and stdin is replayed if it is a file. Ctrl-C prints what is known.\n\n"
    "  --budget SECONDS     stop after this long (default: 40 runs, but from 1 to 10 minutes)\n"
    "  --only KIND[:OBJECT]  try this, whatever the profile says; can be repeated. KIND is keep,\n"
    "                       separate, pool, huge-pages, bind, interleave or allocator. OBJECT is a\n"
    "                       name, a variable, an allocating function or a shell pattern\n"
    "  --format FORMAT      text (default), json, or html: the profile with the results\n"
    "  -o, --output FILE    write there instead of to stdout\n",
    try_remedies);
