/* Finds the tracker, and makes the environment that loads it. */
#ifndef TRACKER_ENVIRONMENT_H
#define TRACKER_ENVIRONMENT_H

#include "base/arena.h"

#include <stallmap/base.h>

/* `library` is as for tracker_open; `channel` is the variable that names the channel, as NAME=VALUE. */
int tracker_make_environment(struct arena *arena, const char *library, char *channel, char ***environment,
                             struct stallmap_error *error);
/* The same for the remedy library, which lies beside the tracker. `allocator`, unless NULL, is loaded behind
 * it. */
int remedies_make_environment(struct arena *arena, const char *tracker, char *plan, const char *allocator,
                              char ***environment, struct stallmap_error *error);

#endif
