/* Writes a recording. */
#ifndef FORMAT_WRITER_H
#define FORMAT_WRITER_H

#include "format/entry.h"

struct writer;

/* Checks that the file can be written, but leaves what it holds until the first writer_flush. A name that
 * `is_default` is never written through a link. */
int writer_open(const char *path, bool is_default, struct writer **writer, struct stallmap_error *error);
/* Removes a file that it created and never flushed. */
void writer_close(struct writer *writer);

int writer_add(struct writer *writer, enum entry_kind kind, const void *body, struct stallmap_error *error);
int writer_flush(struct writer *writer, struct stallmap_error *error);

#endif
