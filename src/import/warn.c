#include "import/importers.h"

int import_warn(const struct import_sink *sink, struct stallmap_error *error, const char *format, ...)
{
    char message[sizeof error->message], safe[sizeof message];
    FORMAT_INTO(message, format);
    return sink->warn(sink->events.context, stallmap_printable(message, safe, sizeof safe), error);
}
