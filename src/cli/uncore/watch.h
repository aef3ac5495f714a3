/* What mesh and bandwidth share: measuring the whole machine over intervals, or while a command runs. */
#ifndef CLI_UNCORE_WATCH_H
#define CLI_UNCORE_WATCH_H

#include "../cli.h"

// clang-format off
#define WATCH_OPTIONS(watch) \
    {"interval", .seconds = &(watch)->interval, .least = 10}, {"count", INTEGER((watch)->count, 0, INT32_MAX)}, \
    {"output", 'o', .text = &(watch)->output}, {"format", FORMAT((watch)->format, STALLMAP_FORMAT_CSV)}, \
    {"sysroot", .text = &(watch)->sysroot}, {"dry-run", .flag = &(watch)->dry_run}
// clang-format on

#define WATCH_OPTIONS_HELP                                                                                   \
    "      --interval SECONDS  the time that each reading covers (default 1)\n"                              \
    "      --count N           stop after N readings; 0 goes on until interrupted. That is\n"                \
    "                          the default on a terminal, and 1 elsewhere\n"                                 \
    "  -o, --output FILE       default: standard output, or standard error with a COMMAND\n"                 \
    "      --format FORMAT     text, json or csv\n"                                                          \
    "      --dry-run           print the events that would be opened, and stop\n"                            \
    "      --sysroot DIR       with --dry-run: for a saved machine\n"

struct watch {
    double interval; /* 0 if it was not given */
    long long count; /* -1 if it was not given */
    const char *output, *sysroot;
    enum stallmap_format format;
    bool dry_run;
    char **command; /* NULL without one */

    FILE *out; /* once it is open */
    void *subject;
    int (*start)(void *subject, struct stallmap_error *error);
    int (*report)(struct watch *watch, struct stallmap_error *error); /* reads and writes */
};

/* Takes the operands as the command, and checks the whole. */
void watch_operands(struct watch *watch, char **operands);
/* The status for a failure of our own. */
int watch_failure(const struct watch *watch);
bool watch_is_on_terminal(const struct watch *watch);

/* Says why and returns false on failure. */
bool watch_open_output(struct watch *watch);
/* Closes the output after a library call that wrote to it gave `result`. Returns the exit status. */
int watch_finish(struct watch *watch, int result, const struct stallmap_error *error);

/* Starts, then reports on each interval or on the command. Returns an exit status, and sets `*wait_status` if
 * the command ran. */
int watch_run(struct watch *watch, int *wait_status);

#endif
