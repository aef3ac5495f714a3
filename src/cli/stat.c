#include "timing.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stallmap/stat.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { POLL_MS = 20 };

struct stat_request {
    struct stallmap_stat_options options;
    const char **events, **metrics, **catalogs;
    const char *sysroot, *output;
    char **command; /* or NULL */
    enum stallmap_format format;
    double interval, duration;
    long long repeats;
    bool dry_run;
    FILE *out;
};

static void append(const char **list, const char *item)
{
    while (*list)
        list++;
    *list = item;
}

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
    enum { PER = 256, FORMAT, DURATION, CATALOG, SYSROOT, DRY_RUN, NO_INHERIT };
    static const struct option options[] = {
        {"event", required_argument, NULL, 'e'},
        {"metric", required_argument, NULL, 'M'},
        {"pid", required_argument, NULL, 'p'},
        {"tid", required_argument, NULL, 't'},
        {"cpus", required_argument, NULL, 'C'},
        {"all", no_argument, NULL, 'a'},
        {"per", required_argument, NULL, PER},
        {"interval", required_argument, NULL, 'I'},
        {"repeat", required_argument, NULL, 'r'},
        {"duration", required_argument, NULL, DURATION},
        {"output", required_argument, NULL, 'o'},
        {"format", required_argument, NULL, FORMAT},
        {"catalog", required_argument, NULL, CATALOG},
        {"sysroot", required_argument, NULL, SYSROOT},
        {"dry-run", no_argument, NULL, DRY_RUN},
        {"no-inherit", no_argument, NULL, NO_INHERIT},
        {0},
    };
    static const char *const places[] = {"total", "thread", "cpu", "socket", "node"};
    /* -I would mean milliseconds to anyone who knows perf, so only the long form exists. */
    for (int option; (option = cli_next_option(argc, argv, "+e:M:p:t:C:ar:o:", options)) != -1;) {
        switch (option) {
        case 'e':
        case 'M':
        case CATALOG:
            append(option == 'e'   ? request->events
                   : option == 'M' ? request->metrics
                                   : request->catalogs,
                   optarg);
            break;
        case 'p':
            request->options.processes = optarg;
            break;
        case 't':
            request->options.threads = optarg;
            break;
        case 'C':
            request->options.cpus = optarg;
            break;
        case 'a':
            request->options.cpus = request->options.cpus ? request->options.cpus : "all";
            break;
        case PER:
            request->options.per =
                (enum stallmap_stat_per)cli_choice("--per", optarg, places, sizeof places / sizeof *places);
            break;
        case 'I':
            request->interval = positive_seconds("--interval", optarg);
            break;
        case DURATION:
            request->duration = positive_seconds("--duration", optarg);
            break;
        case 'r':
            request->repeats = cli_integer("--repeat", optarg, 1, 1000000);
            break;
        case 'o':
            request->output = optarg;
            break;
        case FORMAT:
            request->format = cli_format(optarg, STALLMAP_FORMAT_CSV);
            break;
        case SYSROOT:
            request->sysroot = optarg;
            break;
        case DRY_RUN:
            request->dry_run = true;
            break;
        default:
            request->options.no_inherit = true;
        }
    }
    request->command = optind < argc ? argv + optind : NULL;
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
    struct sigaction actions[SIGSYS + 1];
};

static void save_inheritance(struct inheritance *saved, bool with_signals)
{
    getrlimit(RLIMIT_NOFILE, &saved->descriptors);
    for (int number = 1; with_signals && number <= SIGSYS; number++)
        sigaction(number, NULL, &saved->actions[number]);
}

static void restore_inheritance(const struct inheritance *saved)
{
    setrlimit(RLIMIT_NOFILE, &saved->descriptors);
    for (int number = 1; number <= SIGSYS; number++)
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
static int count_once(struct stat_request *request, struct stallmap_stat *stat, rlim_t descriptors,
                      struct stallmap_command_result *ended)
{
    struct stallmap_error error;
    struct stallmap_command *command = NULL;
    int failure = request->command ? STATUS_OWN_FAILURE : STATUS_FAILED, status = STATUS_OK;
    if (request->command && stallmap_command_prepare(request->command, NULL, &command, &error) < 0)
        return cli_fail(failure, &error);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors, descriptors});
    cli_catch_signals(command ? stallmap_command_pid(command) : 0);
    if (command)
        signal(SIGPIPE, SIG_IGN); /* a closed output must not part us from the command */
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
    struct stallmap_error error;
    struct stallmap_command_result ended = {.struct_size = sizeof ended};
    struct inheritance inheritance;
    save_inheritance(&inheritance, request->repeats > 1);
    for (long long run = 0; run < request->repeats && !ended.wait_status && !cli_was_signalled(); run++) {
        if (run)
            restore_inheritance(&inheritance);
        int status = count_once(request, stat, inheritance.descriptors.rlim_max, &ended);
        if (status)
            return status;
        if (ended.wait_status && run + 1 < request->repeats)
            cli_say("the command failed in run %lld of %lld, so that was the last", run + 1,
                    request->repeats);
    }
    *wait_status = ended.wait_status;
    if (!open_output(request))
        return request->command ? STATUS_OWN_FAILURE : STATUS_FAILED;
    if (stallmap_stat_write(stat, request->format, request->out, &error) < 0)
        return cli_fail(request->command ? STATUS_OWN_FAILURE : STATUS_FAILED, &error);
    return STATUS_OK;
}

static int carry_out(struct stat_request *request, struct stallmap_stat *stat, int failure, int *wait_status)
{
    struct stallmap_error error;
    bool runs_command = request->command && !request->dry_run;
    if (runs_command && !request->output)
        setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    if (!cli_can_write(request->output) || (request->dry_run && !open_output(request)))
        return failure;
    int status = STATUS_OK;
    if (!request->dry_run)
        status = count(request, stat, wait_status);
    else if (stallmap_stat_write_plan(stat, request->format, request->out, &error) < 0)
        status = cli_fail(failure, &error);
    return status ? status : cli_close_output(request->out, request->output) ? STATUS_OK : failure;
}

static int run_stat(int argc, char **argv)
{
    size_t room = (size_t)argc;
    const char **lists = calloc(3 * room, sizeof *lists);
    if (!lists) {
        cli_say("out of memory");
        return STATUS_OWN_FAILURE;
    }
    struct stat_request request = {
        .options = {.struct_size = sizeof request.options, .events = lists, .metrics = lists + room},
        .events = lists,
        .metrics = lists + room,
        .catalogs = lists + 2 * room,
        .repeats = 1};
    read_options(argc, argv, &request);

    struct stallmap_error error;
    struct stallmap_machine *machine = NULL;
    struct stallmap_stat *stat = NULL;
    int failure = request.command && !request.dry_run ? STATUS_OWN_FAILURE : STATUS_FAILED, wait_status = 0;
    int status = stallmap_machine_open(request.sysroot, &machine, &error);
    struct stallmap_events_options names = {.struct_size = sizeof names,
                                            .machine = machine,
                                            .catalogs = *request.catalogs ? request.catalogs : NULL};
    if (status < 0 || stallmap_events_open(&names, &request.options.names, &error) < 0 ||
        stallmap_stat_open(&request.options, &stat, &error) < 0)
        status = cli_fail(failure, &error);
    else
        status = carry_out(&request, stat, failure, &wait_status);
    stallmap_stat_close(stat);
    stallmap_events_close(request.options.names);
    stallmap_machine_close(machine);
    free(lists);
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
