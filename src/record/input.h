/* Reads any file that `report` accepts as entries. */
#ifndef RECORD_INPUT_H
#define RECORD_INPUT_H

#include "format/entry.h"

struct input_sink {
    /* Returns -EBADMSG, with the cause, for an entry that contradicts the others. */
    struct entry_sink entries;
    void (*progress)(void *context, uint64_t bytes_read); /* gets the entry sink's context */
};

/* Tells recordings, perf.data files and IBS dumps apart by content. A pipe can be read only once, so its
 * contents are kept in `*copy`, a descriptor that starts as -1 and that the caller closes. */
int input_read(const char *path, int *copy, const struct input_sink *sink, struct stallmap_error *error);

/* For a file that is known to begin with the recording's magic. */
int recording_read(int fd, const char *path, const struct input_sink *sink, struct stallmap_error *error);

#endif
