#include "recording.h"

static int record(int argc, char **argv)
{
    return record_command(argc, argv, false);
}

CLI_COMMAND("record", 20, "record a command, a running process or the whole machine",
            "usage: stallmap record [OPTION...] (-p PID | -a | -- COMMAND [ARGUMENT...])\n\n"
            "  -p, --pid PID        a running process and its descendants, until it ends or Ctrl-C\n"
            "  -a, --all            every process, until Ctrl-C or the end of a command\n" RECORD_HELP,
            record);
