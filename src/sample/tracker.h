/* The recorder's end of the tracker, libstallmap-preload.so, which reports a program's allocations. */
#ifndef SAMPLE_TRACKER_H
#define SAMPLE_TRACKER_H

#include "sample/event.h"

struct tracker;

/* `library` is the tracker's path, or NULL to look beside the running program and under its prefix. */
int tracker_open(const char *library, struct tracker **tracker, struct stallmap_error *error);
/* Programs that still run stop reporting and are never blocked. */
void tracker_close(struct tracker *tracker);

/* Our environment with the tracker added, to start a command with. Lasts as long as the tracker. */
char *const *tracker_environment(const struct tracker *tracker);

struct tracker_progress {
    uint64_t complete_until; /* no report older than this is still on its way; UINT64_MAX if none is */
    bool busy;               /* the rings are filling quickly: drain again within a millisecond */
};

/* Delivers what has arrived, ring by ring, without waiting. */
int tracker_drain(struct tracker *tracker, const struct event_sink *sink, struct tracker_progress *progress,
                  struct stallmap_error *error);

#endif
