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

enum { DRY_RUN = 256, SYSROOT };

static void take_option(int option, struct ibs_request *request)
{
    struct stallmap_ibs_recorder_options *options = &request->options;
    switch (option) {
    case 'o':
        options->op_path = optarg;
        break;
    case 'f':
        options->fetch_path = optarg;
        break;
    case 'r':
        options->op_period = (uint64_t)cli_integer("--op_sample_rate", optarg, 144, (1 << 27) - 1) / 16 * 16;
        break;
    case 's':
        options->fetch_period =
            (uint64_t)cli_integer("--fetch_sample_rate", optarg, 16, (1 << 20) - 1) / 16 * 16;
        break;
    case 'b':
        options->buffer_size = (size_t)cli_integer("--buffer_size", optarg, 1, 1 << 20) << 10;
        break;
    case 'p': /* to the library, 0 means the default */
        options->wakeup_percent = (uint32_t)cli_integer("--poll_percent", optarg, 0, 100) ?: 1;
        break;
    case 't':
        options->timeout_ms = (uint32_t)cli_integer("--poll_timeout", optarg, 1, INT_MAX);
        break;
    case 'w':
        options->directory = optarg;
        break;
    case 'l':
        request->library_map = optarg;
        break;
    case DRY_RUN:
        options->dry_run = stdout;
        break;
    default:
        request->sysroot = optarg;
    }
}

static void read_options(int argc, char **argv, struct ibs_request *request)
{
    static const struct option known[] = {
        {"op_file", required_argument, NULL, 'o'},        {"fetch_file", required_argument, NULL, 'f'},
        {"op_sample_rate", required_argument, NULL, 'r'}, {"fetch_sample_rate", required_argument, NULL, 's'},
        {"buffer_size", required_argument, NULL, 'b'},    {"poll_percent", required_argument, NULL, 'p'},
        {"poll_timeout", required_argument, NULL, 't'},   {"working_dir", required_argument, NULL, 'w'},
        {"library_map", required_argument, NULL, 'l'},    {"dry-run", no_argument, NULL, DRY_RUN},
        {"sysroot", required_argument, NULL, SYSROOT},    {0},
    };
    for (int option; (option = cli_next_option(argc, argv, "+o:f:r:s:b:p:t:w:l:", known)) != -1;)
        take_option(option, request);
    request->options.arguments = argv + optind;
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
    struct stallmap_error error;
    struct stallmap_machine *machine;
    if (stallmap_machine_open(request.sysroot, &machine, &error) < 0)
        return cli_fail(request.options.dry_run ? STATUS_FAILED : STATUS_OWN_FAILURE, &error);
    request.options.machine = machine;
    struct stallmap_command *command = NULL;
    int wait_status = 0, status = request.options.dry_run ? STATUS_OK : prepare_command(&request, &command);
    if (status == STATUS_OK)
        status = record(&request, command, &wait_status);
    stallmap_command_free(command);
    stallmap_machine_close(machine);
    return status == STATUS_OK ? cli_end_like(wait_status) : status;
}
