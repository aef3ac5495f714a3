#include "cli.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stallmap/stat.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { POLL_MS = 20, LIST_MAX = 4096 };

struct stat_request {
    struct stallmap_stat_options options;
    const char *events[LIST_MAX + 1], *metrics[LIST_MAX + 1], *catalogs[LIST_MAX + 1];
    const char *sysroot, *output;
    char **command; /* or NULL */
    enum stallmap_format format;
    double interval, duration;
    long long repeats;
    bool dry_run;
    int failure; /* the exit status for one of our own */
    FILE *out;
};

static void check_request(const struct stat_request *request)
{
    const struct stallmap_stat_options *options = &request->options;
    int targets = !!options->processes + !!options->threads + !!options->cpus;
    bool per_thread = options->per == STALLMAP_PER_THREAD;
    if (targets > 1)
        cli_usage_error("choose one of -p, -t, -C and -a");
    if (!targets && !request->command && !request->dry_run)
        cli_usage_error("give a command, -p, -t, -C or -a");
    if (request->repeats > 1 && (!request->command || request->interval > 0 || per_thread))
        cli_usage_error("--repeat needs a command, and goes with neither --interval nor --per thread");
    if (request->interval > 0 && per_thread && !targets && !options->no_inherit)
        cli_usage_error("a command's threads report as they exit, so --interval with --per thread needs -p");
    if (request->duration > 0 && request->command)
        cli_usage_error("--duration is for counting without a command");
    if (request->sysroot && !request->dry_run)
        cli_usage_error("a saved machine cannot be counted: add --dry-run");
}

static void read_options(int argc, char **argv, struct stat_request *request)
{
    static const char *const places[] = {"total", "thread", "cpu", "socket", "node"};
    bool all = false;
    const struct cli_option options[] = {
        {"event", 'e', .list = request->events, .most = LIST_MAX},
        {"metric", 'M', .list = request->metrics, .most = LIST_MAX},
        {"pid", 'p', .text = &request->options.processes},
        {"tid", 't', .text = &request->options.threads},
        {"cpus", 'C', .text = &request->options.cpus},
        {"all", 'a', .flag = &all},
        {"per", CHOICE(request->options.per, places)},
        /* -I would mean milliseconds to anyone who knows perf. */
        {"interval", .seconds = &request->interval, .least = 1},
        {"repeat", 'r', INTEGER(request->repeats, 1, 1000000)},
        {"duration", .seconds = &request->duration, .least = 1},
        {"output", 'o', .text = &request->output},
        {"format", FORMAT(request->format, STALLMAP_FORMAT_CSV)},
        {"catalog", .list = request->catalogs, .most = LIST_MAX},
        {"sysroot", .text = &request->sysroot},
        {"dry-run", .flag = &request->dry_run},
        {"no-inherit", .flag = &request->options.no_inherit},
        {0},
    };
    char **operands = cli_read_options(argc, argv, true, options);
    request->command = *operands ? operands : NULL;
    request->failure = request->command && !request->dry_run ? STATUS_OWN_FAILURE : STATUS_FAILED;
    if (all && !request->options.cpus)
        request->options.cpus = "all";
    check_request(request);
}

/* Returns once the command has ended, even after a failure to write. */
static int watch(const struct stat_request *request, struct stallmap_stat *stat,
                 struct stallmap_command *command, struct stallmap_command_result *ended,
                 struct stallmap_error *error)
{
    double began = seconds_now(), end = request->duration > 0 ? request->duration : INFINITY;
    double next = request->interval > 0 ? request->interval : INFINITY;
    int status = 0;
    for (double elapsed = 0;;) {
        int timeout = (int)fmax(fmin(ceil((fmin(next, end) - elapsed) * 1000), POLL_MS), 0);
        if (command && stallmap_command_wait(command, timeout, ended))
            return status;
        if (!command)
            poll(NULL, 0, timeout);
        bool alive = stallmap_stat_poll(stat);
        elapsed = seconds_now() - began;
        if (!command && (!alive || elapsed >= end || cli_was_signalled() || status))
            return status;
        if (elapsed < next)
            continue;
        next = (floor(elapsed / request->interval) + 1) * request->interval;
        if (!status && !(status = stallmap_stat_interval(stat, error)))
            status = stallmap_stat_write(stat, request->format, request->out, error);
    }
}

/* What we change in ourselves while counting, and must not hand down to the command's next run. */
struct inheritance {
    struct rlimit descriptors;
    struct sigaction actions[NSIG];
};

static void save_inheritance(struct inheritance *saved, bool with_signals)
{
    getrlimit(RLIMIT_NOFILE, &saved->descriptors);
    for (int number = 1; with_signals && number < NSIG; number++)
        sigaction(number, NULL, &saved->actions[number]);
}

static void restore_inheritance(const struct inheritance *saved)
{
    setrlimit(RLIMIT_NOFILE, &saved->descriptors);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &saved->actions[number], NULL);
}

/* Only once counting has begun, so that a failed start leaves an earlier file as it was. */
static bool open_output(struct stat_request *request)
{
    if (!request->out)
        request->out =
            cli_open_output(request->output, request->command && !request->dry_run ? stderr : stdout);
    return request->out;
}

/* Returns 0 or the exit status. */
static int count_once(struct stat_request *request, struct stallmap_stat *stat,
                      struct stallmap_command_result *ended)
{
    struct stallmap_error error;
    struct stallmap_command *command = NULL;
    int failure = request->failure, status = STATUS_OK;
    if (request->command && stallmap_command_prepare(request->command, NULL, &command, &error) < 0)
        return cli_fail(failure, &error);
    cli_raise_descriptor_limit();
    cli_catch_signals(command ? stallmap_command_pid(command) : 0);
    bool counting = stallmap_stat_start(stat, command, &error) == 0;
    if (counting && command && stallmap_command_start(command, &error) < 0)
        status = cli_fail(cli_start_status(&error), &error);
    else if (counting && !open_output(request))
        status = failure;
    else if (!counting || watch(request, stat, command, ended, &error) < 0 ||
             stallmap_stat_stop(stat, command ? ended : NULL, &error) < 0)
        status = cli_fail(failure, &error);
    stallmap_command_free(command);
    return status;
}

static int count(struct stat_request *request, struct stallmap_stat *stat, int *wait_status)
{
    struct stallmap_command_result ended = {.struct_size = sizeof ended};
    struct inheritance inheritance;
    save_inheritance(&inheritance, request->repeats > 1);
    for (long long run = 0; run < request->repeats && !ended.wait_status && !cli_was_signalled(); run++) {
        if (run)
            restore_inheritance(&inheritance);
        int status = count_once(request, stat, &ended);
        if (status)
            return status;
        if (ended.wait_status && run + 1 < request->repeats)
            cli_say("the command failed in run %lld of %lld, so that was the last", run + 1,
                    request->repeats);
    }
    *wait_status = ended.wait_status;
    return STATUS_OK;
}

static int carry_out(struct stat_request *request, struct stallmap_stat *stat, int *wait_status)
{
    if (request->command && !request->dry_run && !request->output)
        setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    if (!cli_can_write(request->output))
        return request->failure;
    int status = request->dry_run ? STATUS_OK : count(request, stat, wait_status);
    if (status)
        return status;
    if (!open_output(request))
        return request->failure;
    struct stallmap_error error;
    int result = request->dry_run ? stallmap_stat_write_plan(stat, request->format, request->out, &error)
                                  : stallmap_stat_write(stat, request->format, request->out, &error);
    return cli_finish_output(request->out, request->output, result, &error) ? STATUS_OK : request->failure;
}

static int run_stat(int argc, char **argv)
{
    struct stat_request request = {.options = {.struct_size = sizeof request.options,
                                               .events = request.events,
                                               .metrics = request.metrics},
                                   .repeats = 1};
    read_options(argc, argv, &request);

    struct stallmap_error error;
    struct stallmap_stat *stat = NULL;
    struct stallmap_events_options names = {.struct_size = sizeof names,
                                            .machine = cli_machine(request.sysroot, request.failure),
                                            .catalogs = request.catalogs};
    int status, wait_status = 0;
    if (stallmap_events_open(&names, &request.options.names, &error) < 0 ||
        stallmap_stat_open(&request.options, &stat, &error) < 0)
        status = cli_fail(request.failure, &error);
    else
        status = carry_out(&request, stat, &wait_status);
    stallmap_stat_close(stat);
    stallmap_events_close(request.options.names);
    return status ? status : cli_end_like(wait_status);
}

CLI_COMMAND(
        .name = "stat", .rank = 50, .summary = "count events", .run = run_stat,
        .help =
            "usage: stallmap stat [OPTION...] [--] COMMAND...\n"
            "       stallmap stat [OPTION...] (-p PIDS | -t TIDS | -C CPUS | -a) [[--] COMMAND...]\n"
            "\n"
            "Counts events. The table goes to stderr if there is a command, else to stdout.\n"
            "\n"
            "  -e, --event LIST     such as cycles:u,{cache-misses,cache-references}; see `stallmap list`\n"
            "  -M, --metric LIST    metrics or their groups from a catalogue, or one NAME=EXPRESSION\n"
            "  -p, --pid PIDS       count running processes\n"
            "  -t, --tid TIDS       count running threads\n"
            "  -C, --cpus CPUS      count everything on these CPUs, such as 0-3,8\n"
            "  -a, --all            count the whole machine\n"
            "  --per PLACE          a count for each thread, cpu, socket or node\n"
            "  --no-inherit         leave out threads and processes that start later\n"
            "  --interval SECONDS   print the counts of each interval\n"
            "  --duration SECONDS   without a command, stop after this long\n"
            "  -r, --repeat N       run the command N times; show the mean and standard deviation\n"
            "  -o, --output FILE    write there\n"
            "  --format FORMAT      text, json or csv\n"
            "  --catalog DIR        read vendor events and metrics from there\n"
            "  --dry-run            print what would be opened, and stop\n"
            "  --sysroot DIR        with --dry-run: for a saved machine\n");
