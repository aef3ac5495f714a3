/* What `run`, `report` and `diff` share. */
#ifndef CLI_REPORTING_H
#define CLI_REPORTING_H

#include "cli.h"

#include <stallmap/profile.h>

// clang-format off
#define REPORT_OPTIONS(options) \
    {"by", .take = take_view, .context = (options)}, {"top", .take = take_rows, .context = (options)}, \
    {"format", FORMAT((options)->format, STALLMAP_FORMAT_FOLDED)}
// clang-format on

#define REPORT_HELP                                                                                          \
    "  --by VIEW            object (default), field, sharing, code, stack, thread, line, node, rank,\n"      \
    "                       sample; from hardware: level, latency, tlb, fetch\n"                             \
    "  --format FORMAT      text (default), json, csv, html, pprof or folded\n"                              \
    "  --top N              list N rows, or 0 for all\n"

/* For REPORT_OPTIONS: each takes a stallmap_report_options. */
void take_view(void *options);
void take_rows(void *options);

void say_warnings(const struct stallmap_profile *profile);
/* Reads the files, "-" being stdin, with a progress bar on a terminal, and says any warnings. Says why and
 * returns NULL on failure. */
struct stallmap_profile *load_profile(char *const *paths, size_t count,
                                      struct stallmap_profile_options options);

/* The width of the terminal behind `out`; else $COLUMNS, or 0. */
uint32_t terminal_columns(FILE *out);

/* A line on stderr that the next one replaces, shown only on a terminal. "" clears it. */
void show_status(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
