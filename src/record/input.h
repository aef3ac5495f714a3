/* The entries that a profile is made of: from any file that `report` accepts, or from a running recorder. */
#ifndef RECORD_INPUT_H
#define RECORD_INPUT_H

#include "format/reader.h"

/* Tells recordings, perf.data files and IBS dumps apart by content. A pipe can be read only once, so its
 * contents are kept in `*copy`, a descriptor that starts as -1 and that the caller closes. */
int input_read(const char *path, int *copy, const struct input_sink *sink, struct stallmap_error *error);

/* Also gives every entry to `sink`. Call it before the first step. */
void recorder_follow(struct stallmap_recorder *recorder, struct entry_sink sink);

#endif
