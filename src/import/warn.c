#include "import/importers.h"

#include <stdarg.h>

int import_warn(const struct import_sink *sink, struct stallmap_error *error, const char *format, ...)
{
    char message[sizeof error->message], safe[sizeof message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return sink->warn(sink->events.context, stallmap_printable(message, safe, sizeof safe), error);
}
