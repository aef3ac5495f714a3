#include "cli.h"

static int report(int argc, char **argv)
{
    cli_next_option(argc, argv, "", NULL);
    cli_usage_error("no recording can be read yet");
}

CLI_COMMAND("report", 30, "report on a recording", "usage: stallmap report\n", report);
