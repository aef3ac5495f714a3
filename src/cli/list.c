#include "cli.h"
#include "names.h"

static const char help[] =
    "usage: stallmap list [OPTION...] [PATTERN]\n"
    "\n"
    "Lists the events and metrics of a CPU. A PATTERN searches names and descriptions,\n"
    "and shows each match in full. With * or ? it must match a whole name. 'metrics',\n"
    "a PMU or a source lists those, and 'skx::' one of libpfm's tables.\n"
    "\n" NAME_OPTIONS_HELP;

static int list_matches(struct stallmap_events *events, enum stallmap_format format, char **operands)
{
    struct stallmap_error error;
    if (operands[0] && operands[1])
        cli_usage_error("give one pattern; quote it if it has spaces or a *");
    if (stallmap_events_write_list(events, operands[0], format, stdout, &error) < 0)
        return cli_fail(STATUS_FAILED, &error);
    return STATUS_OK;
}

static int list(int argc, char **argv)
{
    return with_event_names(argc, argv, list_matches);
}

CLI_COMMAND("list", 60, "search the names of events and metrics", help, list);
