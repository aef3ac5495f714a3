/* Reads a recording's entries. */
#ifndef FORMAT_READER_H
#define FORMAT_READER_H

#include "format/entry.h"

struct input_sink {
    /* Returns -EBADMSG, with the cause, for an entry that contradicts the others. */
    struct entry_sink entries;
    void (*progress)(void *context, uint64_t bytes_read); /* gets the entry sink's context */
};

/* For a file that is known to begin with the recording's magic. */
int recording_read(int fd, const char *path, const struct input_sink *sink, struct stallmap_error *error);

#endif
