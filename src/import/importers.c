#include "import/importers.h"

#include <stdarg.h>

const struct importer *importer_for(const void *head, size_t size)
{
    static const struct importer *const importers[] = {&perf_data_importer, &ibs_dump_importer};
    for (size_t i = 0; i < COUNT_OF(importers); i++)
        if (importers[i]->recognises(head, size))
            return importers[i];
    return NULL;
}

int import_warn(const struct import_sink *sink, struct stallmap_error *error, const char *format, ...)
{
    char message[sizeof error->message], safe[sizeof message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return sink->warn(sink->events.context, stallmap_printable(message, safe, sizeof safe), error);
}
