#include "try/runner.h"

#include "base/error.h"
#include "base/text.h"
#include "machine/command.h"
#include "record/live/setup.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { PIPE_BYTES = 1 << 20, PROGRESS_MS = 200, GRACE_MS = 200 };

/* The command's descriptors, and our ends of its output. */
struct streams {
    int theirs[STREAMS], ours[OUTPUTS];
};

static double seconds_since(uint64_t time)
{
    return (double)(monotonic_now() - time) / (double)SECOND;
}

int runner_start(struct command_runner *runner, const struct stallmap_try_options *options,
                 struct stallmap_error *error)
{
    *runner = (struct command_runner){.options = options, .began = monotonic_now()};
    runner->progress.budget_seconds = options->budget_seconds > 0 ? options->budget_seconds : NAN;
    struct stat file;
    if (options->input && (fstat(fileno(options->input), &file) != 0 || !S_ISREG(file.st_mode) ||
                           (runner->input_start = ftello(options->input)) < 0))
        return fail(error, ESPIPE, "the command's input must be a file, so that every run can read it");
    return 0;
}

void runner_finish(struct command_runner *runner)
{
    runner->progress.seconds = seconds_since(runner->began);
}

double seconds_left(const struct command_runner *runner)
{
    double budget = runner->progress.budget_seconds;
    return isnan(budget) ? INFINITY : budget - seconds_since(runner->began);
}

static bool may_go_on(struct command_runner *runner)
{
    const struct stallmap_try_options *options = runner->options;
    runner->progress.seconds = seconds_since(runner->began);
    if (options->progress && !options->progress(options->context, &runner->progress))
        runner->stopped = STOP_INTERRUPTED;
    else if (seconds_left(runner) <= 0)
        runner->stopped = STOP_BUDGET;
    return !runner->stopped;
}

static void close_all(int *descriptors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        close_pointed_to(&descriptors[i]);
        descriptors[i] = -1;
    }
}

static void close_streams(struct streams *streams)
{
    close_all(streams->theirs, STREAMS);
    close_all(streams->ours, OUTPUTS);
}

#define STREAMS_UNTIL_RETURN(name)                                                                           \
    __attribute__((cleanup(close_streams))) struct streams name = {{-1, -1, -1}, {-1, -1}}

static int open_streams(const struct command_runner *runner, struct streams *streams,
                        struct stallmap_error *error)
{
    FILE *input = runner->options->input;
    streams->theirs[0] =
        input ? fcntl(fileno(input), F_DUPFD_CLOEXEC, 0) : open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (streams->theirs[0] < 0 || (input && lseek(streams->theirs[0], runner->input_start, SEEK_SET) < 0))
        return fail_errno(error, errno, "cannot give the command its input");
    for (size_t i = 0; i < OUTPUTS; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return fail_errno(error, errno, "cannot make a pipe");
        streams->ours[i] = ends[0];
        streams->theirs[1 + i] = ends[1];
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
    }
    return 0;
}

static void note_last_error(struct command_run *run, const char *bytes, size_t size)
{
    size_t room = sizeof run->last_error - 1, taken = MIN(size, room), held = strlen(run->last_error);
    size_t kept = MIN(held, room - taken);
    memmove(run->last_error, run->last_error + held - kept, kept);
    memcpy(run->last_error + kept, bytes + size - taken, taken);
    run->last_error[kept + taken] = '\0';
}

static void keep_last_line(char *text)
{
    size_t length = strlen(text);
    while (length && text[length - 1] == '\n')
        text[--length] = '\0';
    const char *newline = strrchr(text, '\n');
    if (newline)
        memmove(text, newline + 1, strlen(newline));
}

/* Takes no more than a pipe holds, so that endless output cannot hold us. */
static int read_output(struct streams *streams, struct command_run *run, struct stallmap_error *error)
{
    char bytes[1 << 16];
    for (size_t i = 0; i < OUTPUTS; i++) {
        ssize_t size = 1;
        for (size_t taken = 0; streams->ours[i] >= 0 && size > 0 && taken < PIPE_BYTES;
             taken += (size_t)size) {
            size = read(streams->ours[i], bytes, sizeof bytes);
            if (size == 0)
                close_all(&streams->ours[i], 1);
            if (size > 0 && !transcript_add(&run->transcript, i, bytes, (size_t)size))
                return fail_memory(error);
            if (size > 0 && i + 1 == STDERR_FILENO)
                note_last_error(run, bytes, (size_t)size);
        }
    }
    return 0;
}

static int start_failure(struct stallmap_error *error, int status)
{
    int code = status == -ENOENT ? ENOENT : ENOEXEC;
    if (error)
        error->code = code;
    return -code;
}

/* A command that is cut off gets a moment to tidy up, and leaves none of its group behind. */
static int finish_run(struct stallmap_command *command, struct streams *streams, struct command_run *run,
                      struct stallmap_error *error)
{
    struct stallmap_command_result result = {.struct_size = sizeof result};
    pid_t group = stallmap_command_pid(command);
    if (!run->ended) {
        kill(-group, SIGTERM);
        if (!stallmap_command_wait(command, GRACE_MS, NULL))
            kill(group, SIGKILL);
        kill(-group, SIGKILL);
    }
    stallmap_command_wait(command, -1, &result);
    run->wait_status = result.wait_status;
    TRY(read_output(streams, run, error));
    keep_last_line(run->last_error);
    return transcript_end(&run->transcript) ? 0 : fail_memory(error);
}

static int follow_recorder(struct command_runner *runner, struct stallmap_recorder *recorder,
                           struct streams *streams, struct command_run *run, struct stallmap_error *error)
{
    uint64_t began = monotonic_now();
    int status = stallmap_recorder_start(recorder, error);
    if (status < 0)
        return start_failure(error, status);
    int more = 1;
    while (status == 0 && more && may_go_on(runner))
        status =
            (more = stallmap_recorder_step(recorder, error)) < 0 ? more : read_output(streams, run, error);
    run->ended = !more;
    run->seconds = seconds_since(began);
    int finished = stallmap_recorder_finish(recorder, status < 0 ? NULL : error);
    status = status < 0 ? status : finished;
    finished = finish_run(stallmap_recorder_command(recorder), streams, run, status < 0 ? NULL : error);
    return status < 0 ? status : finished;
}

int run_profiled(struct command_runner *runner, struct stallmap_profile *profile, struct command_run *run,
                 struct stallmap_error *error)
{
    *run = (struct command_run){0};
    runner->progress.run++;
    STREAMS_UNTIL_RETURN(streams);
    TRY(open_streams(runner, &streams, error));
    struct stallmap_record_options options = {.struct_size = sizeof options,
                                              .command = runner->options->command,
                                              .tracker = runner->options->tracker};
    /* A recorder raises the limit on open files, which the later runs would inherit. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    struct stallmap_recorder *recorder;
    int status = recorder_open(&options, streams.theirs, &recorder, error);
    close_all(streams.theirs, STREAMS);
    if (status == 0)
        status = stallmap_profile_follow(profile, recorder, error);
    if (status == 0)
        status = follow_recorder(runner, recorder, &streams, run, error);
    stallmap_recorder_close(recorder);
    setrlimit(RLIMIT_NOFILE, &files);
    return status < 0 ? status : stallmap_profile_finish(profile, error);
}

static int time_command(struct command_runner *runner, struct stallmap_command *command,
                        struct streams *streams, double most_seconds, struct command_run *run,
                        struct stallmap_error *error)
{
    uint64_t began = monotonic_now();
    int status = stallmap_command_start(command, error), exit_descriptor = command_exit_descriptor(command);
    if (status < 0)
        return start_failure(error, status);
    while (status == 0 && !run->ended && run->seconds < most_seconds && may_go_on(runner)) {
        struct pollfd events[] = {
            {exit_descriptor, POLLIN, 0}, {streams->ours[0], POLLIN, 0}, {streams->ours[1], POLLIN, 0}};
        double wait_ms = exit_descriptor < 0 ? 1 : fmin(PROGRESS_MS, 1000 * seconds_left(runner) + 1);
        poll(events, COUNT_OF(events), (int)fmax(wait_ms, 0));
        run->ended = stallmap_command_wait(command, 0, NULL);
        run->seconds = seconds_since(began);
        status = read_output(streams, run, error);
    }
    int finished = finish_run(command, streams, run, status < 0 ? NULL : error);
    /* The kernel's figure includes what the child had from us before exec. */
    struct rusage own;
    getrusage(RUSAGE_SELF, &own);
    run->peak_bytes =
        command_peak_bytes(command) > (uint64_t)own.ru_maxrss << 10 ? command_peak_bytes(command) : 0;
    return status < 0 ? status : finished;
}

int run_timed(struct command_runner *runner, char *const *environment, double most_seconds,
              struct command_run *run, struct stallmap_error *error)
{
    *run = (struct command_run){0};
    if (!may_go_on(runner))
        return 0;
    runner->progress.run++;
    STREAMS_UNTIL_RETURN(streams);
    TRY(open_streams(runner, &streams, error));
    struct stallmap_command *command;
    TRY(command_prepare(runner->options->command, environment, streams.theirs, &command, error));
    close_all(streams.theirs, STREAMS);
    int status = time_command(runner, command, &streams, most_seconds, run, error);
    stallmap_command_free(command);
    return status;
}

struct short_text ending_text(int wait_status)
{
    return WIFSIGNALED(wait_status)
               ? phrase("signal %d (%s)", WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)))
               : phrase("status %d", WEXITSTATUS(wait_status));
}
