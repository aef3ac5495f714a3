/* Cache occupancy and memory bandwidth of a process or thread, from the resctrl file system. */
#ifndef TOP_RESCTRL_H
#define TOP_RESCTRL_H

#include "machine/files.h"

/* A zeroed one is closed. Figures are NAN where the hardware gives none. */
struct resctrl {
    char group[600];
    bool ours;                                      /* we made the group, and remove it */
    double occupancy_bytes, total_rate, local_rate; /* rates in bytes a second */
    double total_bytes, local_bytes;
    uint64_t read_at;
};

/* Puts the threads in a new monitoring group, unless the first is in one already: then that group is read. */
int resctrl_open(struct resctrl *resctrl, const struct stallmap_machine *machine, const id_list *threads,
                 struct stallmap_error *error);
void resctrl_close(struct resctrl *resctrl);
void resctrl_read(struct resctrl *resctrl, const struct stallmap_machine *machine);

#endif
