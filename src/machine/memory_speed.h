/* How fast this machine's memory can be read. Measuring it would disturb a recording, so `doctor` does that
 * and keeps the result for machines with the same CPUs, under ~/.cache/stallmap. */
#ifndef MACHINE_MEMORY_SPEED_H
#define MACHINE_MEMORY_SPEED_H

#include <stallmap/base.h>

/* In bytes a second; 0 if unknown. */
struct memory_speed {
    uint64_t one_thread, all_threads;
};

/* Takes some tenths of a second, on every CPU that the caller may use. */
int memory_speed_measure(struct memory_speed *speed, struct stallmap_error *error);
int memory_speed_keep(struct memory_speed speed, struct stallmap_error *error);
struct memory_speed memory_speed_kept(void);

#endif
