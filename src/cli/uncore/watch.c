#include "watch.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

void watch_operands(struct watch *watch, char **operands)
{
    watch->command = *operands ? operands : NULL;
    if (watch->command && (watch->interval > 0 || watch->count >= 0))
        cli_usage_error("a command is measured as a whole, without --interval or --count");
    if (watch->interval <= 0)
        watch->interval = 1;
}

int watch_failure(const struct watch *watch)
{
    return watch->command && !watch->dry_run ? STATUS_OWN_FAILURE : STATUS_FAILED;
}

bool watch_is_on_terminal(const struct watch *watch)
{
    return !watch->output && watch->format == STALLMAP_FORMAT_TEXT &&
           isatty(watch->command ? STDERR_FILENO : STDOUT_FILENO);
}

bool watch_open_output(struct watch *watch)
{
    watch->out = cli_open_output(watch->output, watch->command && !watch->dry_run ? stderr : stdout);
    return watch->out;
}

int watch_finish(struct watch *watch, int result, const struct stallmap_error *error)
{
    return cli_finish_output(watch->out, watch->output, result, error) ? STATUS_OK : watch_failure(watch);
}

static int report_intervals(struct watch *watch, struct stallmap_error *error)
{
    long long count = watch->count >= 0 ? watch->count : !watch_is_on_terminal(watch);
    long long step = (long long)(watch->interval * 1e9);
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    int result = 0;
    for (long long done = 0; result == 0 && !cli_was_signalled() && (!count || done < count); done++) {
        due.tv_sec += (due.tv_nsec + step) / 1000000000;
        due.tv_nsec = (due.tv_nsec + step) % 1000000000;
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR && !cli_was_signalled())
            continue;
        result = watch->report(watch, error);
    }
    return result;
}

static int measure(struct watch *watch, struct stallmap_command *command, int *wait_status)
{
    struct stallmap_error error;
    cli_raise_descriptor_limit();
    cli_catch_signals(command ? stallmap_command_pid(command) : 0);
    if (watch->start(watch->subject, &error) < 0)
        return cli_fail(watch_failure(watch), &error);
    if (!(command ? cli_can_write(watch->output) : watch_open_output(watch)))
        return watch_failure(watch);
    if (!command)
        return watch_finish(watch, report_intervals(watch, &error), &error);
    if (stallmap_command_start(command, &error) < 0)
        return cli_fail(cli_start_status(&error), &error);
    struct stallmap_command_result ended = {.struct_size = sizeof ended};
    while (!stallmap_command_wait(command, -1, &ended))
        continue;
    *wait_status = ended.wait_status;
    if (!watch_open_output(watch))
        return watch_failure(watch);
    return watch_finish(watch, watch->report(watch, &error), &error);
}

int watch_run(struct watch *watch, int *wait_status)
{
    struct stallmap_error error;
    struct stallmap_command *command = NULL;
    /* First, so that the command keeps our caller's limits and signals. */
    if (watch->command && stallmap_command_prepare(watch->command, NULL, &command, &error) < 0)
        return cli_fail(STATUS_OWN_FAILURE, &error);
    int status = measure(watch, command, wait_status);
    stallmap_command_free(command);
    return status;
}
