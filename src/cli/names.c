#include "names.h"

#include "cli.h"

enum { MOST_CATALOGS = 64 };

int with_event_names(int argc, char **argv,
                     int (*job)(struct stallmap_events *events, enum stallmap_format format, char **operands))
{
    const char *catalogs[MOST_CATALOGS + 1] = {0}, *sysroot = NULL;
    struct stallmap_events_options chosen = {.struct_size = sizeof chosen, .catalogs = catalogs};
    enum stallmap_format format = STALLMAP_FORMAT_TEXT;
    const struct cli_option options[] = {
        {"cpu", .text = &chosen.cpu},
        {"catalog", .list = catalogs, .most = MOST_CATALOGS},
        {"sysroot", .text = &sysroot},
        {"format", FORMAT(format, STALLMAP_FORMAT_CSV)},
        {"dry-run", .flag = &(bool){false}}, /* nothing is ever opened */
        {0},
    };
    char **operands = cli_read_options(argc, argv, false, options);
    struct stallmap_error error;
    struct stallmap_events *events = NULL;
    chosen.machine = cli_machine(sysroot, STATUS_FAILED);
    int status = stallmap_events_open(&chosen, &events, &error) < 0 ? cli_fail(STATUS_FAILED, &error)
                                                                    : job(events, format, operands);
    stallmap_events_close(events);
    return status;
}
