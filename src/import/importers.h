#ifndef IMPORT_IMPORTERS_H
#define IMPORT_IMPORTERS_H

#include "import/import.h"

#include <inttypes.h>

extern const struct importer perf_data_importer, ibs_dump_importer;

/* Takes the path and the size. */
#define CUT_OFF_WARNING "%s is cut off at byte %" PRIu64 "; the samples before that are shown"

PRINTF_LIKE(3, 4)
static inline int import_warn(const struct import_sink *sink, struct stallmap_error *error,
                              const char *format, ...)
{
    char message[sizeof error->message], safe[sizeof message];
    FORMAT_INTO(message, format);
    return sink->warn(sink->events.context, stallmap_printable(message, safe, sizeof safe), error);
}

#endif
