#include "watch.h"

#include <stallmap/bandwidth.h>

static const char help[] =
    "usage: stallmap bandwidth [OPTION...] [-- COMMAND...]\n"
    "\n"
    "Shows reads and writes for each DRAM channel and socket, and the traffic on socket\n"
    "links. It measures the whole machine: each interval, or while COMMAND runs.\n"
    "\n" WATCH_OPTIONS_HELP;

static int start(void *bandwidth, struct stallmap_error *error)
{
    return stallmap_bandwidth_start(bandwidth, error);
}

static int report(struct watch *watch, struct stallmap_error *error)
{
    int result = stallmap_bandwidth_read(watch->subject, error);
    return result < 0 ? result : stallmap_bandwidth_write(watch->subject, watch->format, watch->out, error);
}

static int bandwidth(int argc, char **argv)
{
    struct watch watch = {.count = -1, .start = start, .report = report};
    watch_operands(&watch,
                   cli_read_options(argc, argv, true, (struct cli_option[]){WATCH_OPTIONS(&watch), {0}}));
    if (watch.sysroot && !watch.dry_run)
        cli_usage_error("a saved machine cannot be counted: add --dry-run");

    struct stallmap_error error;
    struct stallmap_bandwidth *meters = NULL;
    int status = watch_failure(&watch), wait_status = 0;
    bool found = stallmap_bandwidth_open(cli_machine(watch.sysroot, status), &meters, &error) == 0;
    watch.subject = meters;
    if (!found)
        cli_fail(status, &error);
    else if (!watch.dry_run)
        status = watch_run(&watch, &wait_status);
    else if (watch_open_output(&watch))
        status = watch_finish(&watch, stallmap_bandwidth_write_plan(meters, watch.format, watch.out, &error),
                              &error);
    stallmap_bandwidth_close(meters);
    return status ? status : cli_end_like(wait_status);
}

CLI_COMMAND("bandwidth", 81, "DRAM and socket-link traffic", help, bandwidth);
