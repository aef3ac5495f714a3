/* The recorder's end of the tracker, libstallmap-preload.so, which reports a program's allocations. */
#ifndef TRACKER_TRACKER_H
#define TRACKER_TRACKER_H

#include "sample/event.h"

struct tracker;

/* `library` is the tracker's path, or NULL to look beside the running program and under its prefix. */
int tracker_open(const char *library, struct tracker **tracker, struct stallmap_error *error);
/* Programs that still run stop reporting and are never blocked. */
void tracker_close(struct tracker *tracker);

/* Our environment with the tracker added, to start a command with. Lasts as long as the tracker. */
char *const *tracker_environment(const struct tracker *tracker);

/* Has programs that start from now on sample themselves, at most `frequency` times a second of each thread's
 * CPU time (0 for the default); the kernel's tick is the real limit. tracker_drain then also delivers
 * samples, losses, forks, execs, names, exits, and the maps of modules and of mmap calls. */
int tracker_sample_by_signal(struct tracker *tracker, uint32_t frequency, struct stallmap_error *error);
/* How much of the stack in use each of those samples brings: 8 KiB at first, and at most 31 KiB. */
void tracker_copy_stack(struct tracker *tracker, uint32_t bytes);
/* Pauses or resumes those samples. Allocations are reported throughout. */
void tracker_pause(struct tracker *tracker, bool paused);

/* Lets each thread follow one small block every `block_interval` nanoseconds, on average, and `growth` more
 * for as long as they stay allocated. At first, and with an interval of 0, all blocks are followed. */
void tracker_allow(struct tracker *tracker, uint32_t block_interval, uint32_t growth);
/* The nanoseconds that threads say they have waited for room in the rings. */
uint64_t tracker_waiting_time(const struct tracker *tracker);

struct tracker_progress {
    uint64_t complete_until; /* no report older than this is still on its way; UINT64_MAX if none is */
    bool busy;               /* the rings are filling quickly: drain again within a millisecond */
};

/* Delivers what has arrived, ring by ring, without waiting. */
int tracker_drain(struct tracker *tracker, const struct event_sink *sink, struct tracker_progress *progress,
                  struct stallmap_error *error);

#endif
