/* What `run` and `record` share. */
#ifndef CLI_RECORDING_H
#define CLI_RECORDING_H

#include "reporting.h"

#define RECORD_HELP                                                                                          \
    "  -o, --output FILE    the recording; stallmap.rec by default. %r, %h and %p stand for rank, host and " \
    "pid\n"                                                                                                  \
    "  --method METHOD      auto (default), ibs, pebs, spe, timer or signal\n"                               \
    "  -F, --frequency N    samples per second and thread\n"                                                 \
    "  --delay SECONDS      begin sampling after this long\n"                                                \
    "  --duration SECONDS   stop sampling after this long; a command runs on to its end\n"                   \
    "  --overhead PERCENT   how much the program may be slowed: 5 by default, or unlimited\n"                \
    "  --no-heap            load nothing into the command, and go without allocation sites\n"                \
    "  --no-stacks          go without call stacks\n"                                                        \
    "  --no-watchpoints     find sharing from samples alone\n"                                               \
    "  --no-breakpoints     leave the debug registers alone: no watchpoints, and no patterns\n"              \
    "  --min-latency CYCLES with PEBS or SPE, leave out quicker loads\n"                                     \
    "  --fetch              with IBS, sample instruction fetches too\n"                                      \
    "  --sysroot DIR        read /sys and /proc from a saved machine\n"                                      \
    "  --dry-run            print the events that would be opened, and stop\n"

/* Reads the command line, records, and with `then_report` prints the report. Returns the exit status. */
int record_command(int argc, char **argv, bool then_report);

#endif
