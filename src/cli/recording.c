#include "recording.h"

#include <errno.h>
#include <limits.h>
#include <stallmap/record.h>
#include <stdlib.h>
#include <unistd.h>

struct record_request {
    struct stallmap_record_options record;
    struct stallmap_report_options report;
    const char *output, *sysroot;
    bool then_report;
    struct stallmap_recorder *recorder;
    struct stallmap_profile *profile;
    struct stallmap_error error;
};

enum { METHOD = 256, DELAY, DURATION, LEAST_LATENCY, SYSROOT, DRY_RUN, FLAG = 1 << 16 };

static enum stallmap_method parse_method(const char *text)
{
    const char *names[STALLMAP_METHOD_SIGNAL + 1];
    for (enum stallmap_method method = STALLMAP_METHOD_AUTO; method <= STALLMAP_METHOD_SIGNAL; method++)
        names[method] = stallmap_method_name(method);
    return (enum stallmap_method)cli_choice("--method", text, names, STALLMAP_METHOD_SIGNAL + 1);
}

static void take_option(struct record_request *job, int option)
{
    struct stallmap_record_options *record = &job->record;
    switch (option) {
    case 'o':
        job->output = optarg;
        break;
    case 'p':
        record->pid = (pid_t)cli_integer("-p", optarg, 1, INT_MAX);
        break;
    case 'a':
        record->flags |= STALLMAP_RECORD_MACHINE;
        break;
    case 'F':
        record->frequency = (uint32_t)cli_integer("--frequency", optarg, 1, 100000);
        break;
    case METHOD:
        record->method = parse_method(optarg);
        break;
    case DELAY:
        record->delay_seconds = cli_seconds("--delay", optarg);
        break;
    case DURATION:
        if ((record->duration_seconds = cli_seconds("--duration", optarg)) <= 0)
            cli_usage_error("--duration must be above 0");
        break;
    case LEAST_LATENCY:
        record->least_latency = (uint32_t)cli_integer("--min-latency", optarg, 1, UINT16_MAX);
        break;
    case SYSROOT:
        job->sysroot = optarg;
        break;
    case DRY_RUN:
        record->dry_run = stdout;
        break;
    default:
        if (option & FLAG)
            record->flags |= (uint32_t)(option - FLAG);
        else if (!job->then_report || !take_report_option(option, &job->report))
            cli_usage_error("--by, --format and --top belong to `run` and `report`");
    }
}

static void parse(struct record_request *job, int argc, char **argv)
{
    static const struct option known[] = {
        {"output", required_argument, NULL, 'o'},
        {"pid", required_argument, NULL, 'p'},
        {"all", no_argument, NULL, 'a'},
        {"frequency", required_argument, NULL, 'F'},
        {"method", required_argument, NULL, METHOD},
        {"delay", required_argument, NULL, DELAY},
        {"duration", required_argument, NULL, DURATION},
        {"min-latency", required_argument, NULL, LEAST_LATENCY},
        {"sysroot", required_argument, NULL, SYSROOT},
        {"dry-run", no_argument, NULL, DRY_RUN},
        {"no-heap", no_argument, NULL, FLAG | STALLMAP_RECORD_NO_HEAP},
        {"no-stacks", no_argument, NULL, FLAG | STALLMAP_RECORD_NO_STACKS},
        {"no-watchpoints", no_argument, NULL, FLAG | STALLMAP_RECORD_NO_WATCHPOINTS},
        {"no-breakpoints", no_argument, NULL, FLAG | STALLMAP_RECORD_NO_BREAKPOINTS},
        {"fetch", no_argument, NULL, FLAG | STALLMAP_RECORD_FETCHES},
        REPORT_OPTIONS,
        {0},
    };
    for (int option; (option = cli_next_option(argc, argv, "+o:p:aF:", known)) != -1;)
        take_option(job, option);
    struct stallmap_record_options *record = &job->record;
    bool machine = record->flags & STALLMAP_RECORD_MACHINE;
    record->command = optind < argc ? argv + optind : NULL;
    if (record->pid && (machine || record->command))
        cli_usage_error("-p goes with neither -a nor a command");
    if (!record->pid && !machine && !record->command && !record->dry_run)
        cli_usage_error("name a command to profile after --, or use -p PID or -a");
    if (job->report.view == STALLMAP_VIEW_SAMPLE || job->report.format == STALLMAP_FORMAT_PPROF)
        cli_usage_error("single samples and pprof come from `stallmap report`, afterwards");
    if (job->report.format == STALLMAP_FORMAT_HTML && isatty(STDERR_FILENO))
        cli_usage_error(
            "HTML is not for a terminal: add 2>FILE, or use `stallmap report --format html -o FILE`");
}

static int open_recorder(struct record_request *job)
{
    job->record.rank = stallmap_job_rank();
    int status = stallmap_recorder_open(&job->record, &job->recorder, &job->error);
    /* `run` can report without a file, so a folder that cannot take one need not stop it. */
    bool file_refused = job->error.code == EBUSY || (status < 0 && access(".", W_OK) != 0);
    if (status < 0 && file_refused && job->then_report && !job->output) {
        struct stallmap_error why = job->error;
        job->record.output = NULL;
        if ((status = stallmap_recorder_open(&job->record, &job->recorder, &job->error)) == 0)
            cli_say("%s; going on without a file", why.message);
    }
    if (status < 0 || !job->recorder || !job->then_report)
        return status;
    struct stallmap_profile_options options = {.struct_size = sizeof options, .view = job->report.view};
    status = stallmap_profile_new(&options, &job->profile, &job->error);
    return status < 0 ? status : stallmap_profile_follow(job->profile, job->recorder, &job->error);
}

static bool record_until_end(struct record_request *job)
{
    struct stallmap_record_status shown = {.struct_size = sizeof shown}, now = shown;
    int more;
    while ((more = stallmap_recorder_step(job->recorder, &job->error)) > 0 &&
           (job->record.command || !cli_was_signalled())) {
        stallmap_recorder_status(job->recorder, &now);
        if (now.seconds < shown.seconds + 0.4 || job->record.rank)
            continue;
        shown = now;
        show_status("stallmap: %.0f s, %llu samples by %s%s", now.seconds, (unsigned long long)now.samples,
                    stallmap_method_name(now.method), job->record.command ? "" : "; Ctrl-C stops");
    }
    show_status("%s", "");
    return stallmap_recorder_finish(job->recorder, more < 0 ? NULL : &job->error) == 0 && more >= 0;
}

static bool tell_result(struct record_request *job)
{
    if (!job->profile) {
        struct stallmap_record_status status = {.struct_size = sizeof status};
        stallmap_recorder_status(job->recorder, &status);
        char lost[48] = "";
        if (status.lost)
            snprintf(lost, sizeof lost, ", and %llu lost", (unsigned long long)status.lost);
        cli_say("%s: %llu samples by %s%s%s%s%s", job->record.output, (unsigned long long)status.samples,
                stallmap_method_name(status.method), *status.reason ? " (" : "", status.reason,
                *status.reason ? ")" : "", lost);
        return true;
    }
    if (stallmap_profile_finish(job->profile, &job->error) < 0)
        return false;
    /* One write keeps the reports of several ranks apart. A closed stderr must not change the exit status. */
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    job->report.columns = terminal_columns(stderr);
    bool written = stallmap_profile_write(job->profile, &job->report, out ? out : stderr, &job->error) == 0;
    if (out && fclose(out) == 0)
        fwrite(text, 1, size, stderr);
    free(text);
    return written;
}

/* Returns an exit status; or, with `*ended` set, the command's wait status. */
static int carry_out(struct record_request *job, bool *ended)
{
    int own_failure = job->record.command && !job->record.dry_run ? STATUS_OWN_FAILURE : STATUS_FAILED;
    if (open_recorder(job) < 0)
        return cli_fail(own_failure, &job->error);
    if (!job->recorder)
        return STATUS_OK;
    struct stallmap_command *command = stallmap_recorder_command(job->recorder);
    cli_catch_signals(command ? stallmap_command_pid(command) : 0);
    if (stallmap_recorder_start(job->recorder, &job->error) < 0)
        return cli_fail(cli_start_status(&job->error), &job->error);
    bool recorded = record_until_end(job);
    if (!recorded)
        cli_fail(own_failure, &job->error);
    struct stallmap_command_result result = {.struct_size = sizeof result};
    if (command)
        stallmap_command_wait(command, -1, &result);
    if (!recorded || !tell_result(job))
        return recorded ? cli_fail(own_failure, &job->error) : own_failure;
    *ended = command;
    return result.wait_status;
}

int record_command(int argc, char **argv, bool then_report)
{
    struct record_request job = {.record.struct_size = sizeof job.record,
                                 .report.struct_size = sizeof job.report,
                                 .then_report = then_report};
    parse(&job, argc, argv);
    struct stallmap_machine *machine;
    if (stallmap_machine_open(job.sysroot, &machine, &job.error) < 0)
        return cli_fail(job.record.command ? STATUS_OWN_FAILURE : STATUS_FAILED, &job.error);
    char *output = stallmap_output_name(job.output ? job.output : "stallmap.rec", stallmap_job_rank());
    job.record.machine = machine;
    job.record.output = output ? output : "";
    bool ended = false;
    int status = carry_out(&job, &ended);
    stallmap_recorder_close(job.recorder);
    stallmap_profile_free(job.profile);
    stallmap_machine_close(machine);
    free(output);
    return ended ? cli_end_like(status) : status;
}
