#include "recording.h"

static int run(int argc, char **argv)
{
    return record_command(argc, argv, true);
}

CLI_COMMAND("run", 10, "profile a command and show which data it waits for",
            "usage: stallmap run [OPTION...] -- COMMAND [ARGUMENT...]\n\n"
            "Records the command, then prints the report on stderr. The command keeps its input, output,\n"
            "signals and exit status. -p PID and -a work as for `record`.\n\n" REPORT_HELP RECORD_HELP,
            run);
