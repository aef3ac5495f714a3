/* The options that list and encode share. */
#ifndef CLI_NAMES_H
#define CLI_NAMES_H

#include <stallmap/events.h>

#define NAME_OPTIONS_HELP                                                                                    \
    "      --cpu ID         another CPU, such as GenuineIntel-6-55-4, AuthenticAMD-25-11-1\n"                \
    "                       or the Arm MIDR 0x410fd0c0\n"                                                    \
    "      --catalog DIR    a copy of Intel's perfmon or the kernel's pmu-events; may be\n"                  \
    "                       repeated (default: $STALLMAP_CATALOG, or stallmap/catalogs in\n"                 \
    "                       ~/.local/share, /usr/local/share and /usr/share)\n"                              \
    "      --sysroot DIR    a saved machine's /sys and /proc\n"                                              \
    "      --format FORMAT  text, json or csv\n"

/* Reads the options and calls `job` with the operands, which end in NULL. Returns the exit status. */
int with_event_names(int argc, char **argv,
                     int (*job)(struct stallmap_events *events, enum stallmap_format format,
                                char **operands));

#endif
