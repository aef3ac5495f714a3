/* Samples the page faults that bring pages into being, which is when Linux chooses their node. */
#ifndef PROBE_FIRST_TOUCHES_H
#define PROBE_FIRST_TOUCHES_H

#include "machine/topology.h"
#include "sample/event.h"

struct first_touches;

/* Follows a command that is held before exec, with its descendants. `mark` is added to each sample's flags.
 * Returns a negative errno value on failure. */
int first_touches_open(pid_t pid, const struct topology *topology, uint32_t mark,
                       struct first_touches **touches);
void first_touches_close(struct first_touches *touches);
int first_touches_drain(struct first_touches *touches, const struct event_sink *sink,
                        struct stallmap_error *error);

#endif
