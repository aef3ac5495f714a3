#include "cli.h"
#include "ibs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stallmap/ibs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct ibs_request {
    struct stallmap_ibs_recorder_options options;
    const char *sysroot, *library_map;
    char directory[PATH_MAX];
};

static void read_options(int argc, char **argv, struct ibs_request *request)
{
    struct stallmap_ibs_recorder_options *options = &request->options;
    bool dry_run = false;
    int percent = -1;
    const struct cli_option known[] = {
        {"op_file", 'o', .text = &options->op_path},
        {"fetch_file", 'f', .text = &options->fetch_path},
        {"op_sample_rate", 'r', INTEGER(options->op_period, 144, (1 << 27) - 1)},
        {"fetch_sample_rate", 's', INTEGER(options->fetch_period, 16, (1 << 20) - 1)},
        {"buffer_size", 'b', INTEGER(options->buffer_size, 1, 1 << 20)},
        {"poll_percent", 'p', INTEGER(percent, 0, 100)},
        {"poll_timeout", 't', INTEGER(options->timeout_ms, 1, INT_MAX)},
        {"working_dir", 'w', .text = &options->directory},
        {"library_map", 'l', .text = &request->library_map},
        {"dry-run", .flag = &dry_run},
        {"sysroot", .text = &request->sysroot},
        {0},
    };
    options->arguments = cli_read_options(argc, argv, true, known);
    options->op_period -= options->op_period % 16;
    options->fetch_period -= options->fetch_period % 16;
    options->buffer_size <<= 10;
    if (percent >= 0) /* to the library, 0 is the default */
        options->wakeup_percent = percent ? (uint32_t)percent : 1;
    options->dry_run = dry_run ? stdout : NULL;
    if (!request->options.op_path && !request->options.fetch_path)
        cli_usage_error("give -o FILE to sample ops, -f FILE to sample fetches, or both");
    if (optind == argc && !request->options.dry_run)
        cli_usage_error("name a program to run");
}

/* The command inherits our environment and folder, so change both while it is prepared. */
static int prepare_command(struct ibs_request *request, struct stallmap_command **command)
{
    if (request->library_map) {
        char here[PATH_MAX] = "", path[2 * PATH_MAX];
        bool relative = request->library_map[0] != '/' && getcwd(here, sizeof here);
        snprintf(path, sizeof path, "%s%s%s", here, relative ? "/" : "", request->library_map);
        setenv("LD_DEBUG", "files,libs", 1);
        setenv("LD_DEBUG_OUTPUT", path, 1);
    }
    const char *wanted = request->options.directory;
    int back = wanted ? open(".", O_PATH | O_CLOEXEC) : -1;
    if (wanted && (back < 0 || !realpath(wanted, request->directory) || chdir(wanted) != 0)) {
        cli_say("cannot run in %s: %s", wanted, strerror(errno));
        return STATUS_OWN_FAILURE;
    }
    struct stallmap_error error;
    if (stallmap_command_prepare(request->options.arguments, NULL, command, &error) < 0)
        return cli_fail(STATUS_OWN_FAILURE, &error);
    if (!wanted)
        return STATUS_OK;
    request->options.directory = request->directory;
    if (fchdir(back) == 0 && close(back) == 0)
        return STATUS_OK;
    cli_say("cannot return from %s: %s", wanted, strerror(errno));
    return STATUS_OWN_FAILURE;
}

/* The loader appends the pid to the name that it is given. */
static void rename_library_map(const char *path, pid_t pid)
{
    char written[PATH_MAX + 16];
    snprintf(written, sizeof written, "%s.%d", path, pid);
    if (rename(written, path) != 0)
        cli_say("cannot keep the loader's log as %s: %s", path, strerror(errno));
}

static void print_summary(struct stallmap_ibs_recorder *recorder)
{
    struct stallmap_ibs_recorder_status status = {.struct_size = sizeof status};
    stallmap_ibs_recorder_get_status(recorder, &status);
    if (!status.whole_machine)
        cli_say("sampled only the program%s: the whole machine needs CAP_PERFMON or "
                "kernel.perf_event_paranoid=0",
                status.kernel ? "" : ", in user mode");
    if (status.throttles)
        cli_say("the kernel paused sampling %" PRIu64 " times; a longer period would avoid that",
                status.throttles);
    printf("\nIBS sampling statistics:\nop_samples,op_samples_lost,fetch_samples,fetch_samples_lost\n"
           "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n",
           status.op_samples, status.op_lost, status.fetch_samples, status.fetch_lost);
}

static int record(const struct ibs_request *request, struct stallmap_command *command, int *wait_status)
{
    struct stallmap_error error;
    struct stallmap_ibs_recorder *recorder;
    if (stallmap_ibs_recorder_open(&request->options, command, &recorder, &error) < 0)
        return cli_fail(command ? STATUS_OWN_FAILURE : STATUS_FAILED, &error);
    int status = STATUS_OK;
    if (command) {
        cli_catch_signals(stallmap_command_pid(command));
        if (stallmap_command_start(command, &error) < 0)
            status = cli_fail(cli_start_status(&error), &error);
        else if (stallmap_ibs_recorder_run(recorder, &error) < 0)
            status = cli_fail(STATUS_OWN_FAILURE, &error);
        else
            print_summary(recorder);
    }
    stallmap_ibs_recorder_close(recorder);
    if (!command || status == STATUS_NOT_FOUND || status == STATUS_CANNOT_RUN)
        return status;
    struct stallmap_command_result result = {.struct_size = sizeof result};
    stallmap_command_wait(command, -1, &result);
    *wait_status = result.wait_status;
    if (request->library_map)
        rename_library_map(request->library_map, stallmap_command_pid(command));
    return status;
}

int ibs_record_main(int argc, char **argv)
{
    struct ibs_request request = {.options.struct_size = sizeof request.options};
    read_options(argc, argv, &request);
    request.options.machine =
        cli_machine(request.sysroot, request.options.dry_run ? STATUS_FAILED : STATUS_OWN_FAILURE);
    struct stallmap_command *command = NULL;
    int wait_status = 0, status = request.options.dry_run ? STATUS_OK : prepare_command(&request, &command);
    if (status == STATUS_OK)
        status = record(&request, command, &wait_status);
    stallmap_command_free(command);
    return status == STATUS_OK ? cli_end_like(wait_status) : status;
}
