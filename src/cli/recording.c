#include "recording.h"

#include <limits.h>
#include <math.h>
#include <stallmap/record.h>
#include <stdlib.h>
#include <string.h>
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

static void take_overhead(void *options)
{
    char *end;
    double percent = strtod(optarg, &end);
    if (strcmp(optarg, "unlimited") == 0)
        percent = INFINITY;
    else if (end[*end == '%'] || !(percent >= 0.1 && percent <= 1000))
        cli_usage_error("--overhead takes a percentage from 0.1 to 1000, or unlimited, not '%s'", optarg);
    ((struct stallmap_record_options *)options)->overhead_percent = percent;
}

static void parse(struct record_request *job, int argc, char **argv)
{
    struct stallmap_record_options *record = &job->record;
    const char *methods[STALLMAP_METHOD_SIGNAL + 1];
    for (enum stallmap_method method = STALLMAP_METHOD_AUTO; method <= STALLMAP_METHOD_SIGNAL; method++)
        methods[method] = stallmap_method_name(method);
    bool dry_run = false;
    const struct cli_option known[] = {
        {"output", 'o', .text = &job->output},
        {"pid", 'p', INTEGER(record->pid, 1, INT_MAX)},
        {"all", 'a', BIT(record->flags, STALLMAP_RECORD_MACHINE)},
        {"frequency", 'F', INTEGER(record->frequency, 1, 100000)},
        {"method", CHOICE(record->method, methods)},
        {"delay", .seconds = &record->delay_seconds},
        {"duration", .seconds = &record->duration_seconds, .least = 1},
        {"min-latency", INTEGER(record->least_latency, 1, UINT16_MAX)},
        {"sysroot", .text = &job->sysroot},
        {"dry-run", .flag = &dry_run},
        {"overhead", .take = take_overhead, .context = record},
        {"no-heap", BIT(record->flags, STALLMAP_RECORD_NO_HEAP)},
        {"no-stacks", BIT(record->flags, STALLMAP_RECORD_NO_STACKS)},
        {"no-watchpoints", BIT(record->flags, STALLMAP_RECORD_NO_WATCHPOINTS)},
        {"no-breakpoints", BIT(record->flags, STALLMAP_RECORD_NO_BREAKPOINTS)},
        {"fetch", BIT(record->flags, STALLMAP_RECORD_FETCHES)},
        REPORT_OPTIONS(&job->report),
        {0},
    };
    cli_read_options(argc, argv, true, known);
    record->dry_run = dry_run ? stdout : NULL;
    record->flags |= job->output ? 0 : STALLMAP_RECORD_DEFAULT_OUTPUT;
    if (!job->then_report && (job->report.view || job->report.format || job->report.rows))
        cli_usage_error("--by, --format and --top belong to `run` and `report`");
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
    /* `run` can report without a file. If that was not the trouble, this fails in the same way. */
    if (status < 0 && job->then_report && !job->output) {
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
    say_warnings(job->profile);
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

static int carry_out(struct record_request *job, int *wait_status)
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
    *wait_status = result.wait_status;
    if (!recorded)
        return own_failure;
    return tell_result(job) ? STATUS_OK : cli_fail(own_failure, &job->error);
}

int record_command(int argc, char **argv, bool then_report)
{
    struct record_request job = {.record.struct_size = sizeof job.record,
                                 .report.struct_size = sizeof job.report,
                                 .then_report = then_report};
    parse(&job, argc, argv);
    job.record.machine = cli_machine(job.sysroot, job.record.command ? STATUS_OWN_FAILURE : STATUS_FAILED);
    char *output = stallmap_output_name(job.output ? job.output : "stallmap.rec", stallmap_job_rank());
    job.record.output = output ? output : "";
    int wait_status = 0, status = carry_out(&job, &wait_status);
    stallmap_recorder_close(job.recorder);
    stallmap_profile_free(job.profile);
    free(output);
    return status ? status : cli_end_like(wait_status);
}
