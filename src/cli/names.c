#include "names.h"

#include "cli.h"

enum { MOST_CATALOGS = 64 };

int with_event_names(int argc, char **argv,
                     int (*job)(struct stallmap_events *events, enum stallmap_format format, char **operands))
{
    static const struct option options[] = {{"cpu", required_argument, NULL, 'c'},
                                            {"catalog", required_argument, NULL, 'C'},
                                            {"sysroot", required_argument, NULL, 's'},
                                            {"format", required_argument, NULL, 'f'},
                                            {"dry-run", no_argument, NULL, 'n'}, /* nothing is ever opened */
                                            {0}};
    const char *catalogs[MOST_CATALOGS + 1] = {0}, *sysroot = NULL;
    struct stallmap_events_options chosen = {.struct_size = sizeof chosen, .catalogs = catalogs};
    enum stallmap_format format = STALLMAP_FORMAT_TEXT;
    size_t catalog_count = 0;
    for (int option; (option = cli_next_option(argc, argv, "", options)) != -1;) {
        if (option == 'c')
            chosen.cpu = optarg;
        else if (option == 'C' && catalog_count == MOST_CATALOGS)
            cli_usage_error("--catalog can be given %d times at most", MOST_CATALOGS);
        else if (option == 'C')
            catalogs[catalog_count++] = optarg;
        else if (option == 's')
            sysroot = optarg;
        else if (option == 'f')
            format = cli_format(optarg, STALLMAP_FORMAT_CSV);
    }
    struct stallmap_error error;
    struct stallmap_machine *machine = NULL;
    struct stallmap_events *events = NULL;
    if (stallmap_machine_open(sysroot, &machine, &error) < 0)
        return cli_fail(STATUS_FAILED, &error);
    chosen.machine = machine;
    int status = stallmap_events_open(&chosen, &events, &error) < 0 ? cli_fail(STATUS_FAILED, &error)
                                                                    : job(events, format, argv + optind);
    stallmap_events_close(events);
    stallmap_machine_close(machine);
    return status;
}
