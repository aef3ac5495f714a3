#include "base/error.h"

void error_describe(struct stallmap_error *error, int code, int cause, const char *format, ...)
{
    if (!error)
        return;
    /* The cause has room of its own, so that a very long name cannot push it out. */
    char what[sizeof error->message - 100], reason[96];
    FORMAT_INTO(what, format);
    error->code = code;
    size_t length = strlen(stallmap_printable(what, error->message, sizeof what));
    if (cause)
        snprintf(error->message + length, sizeof error->message - length, ": %s",
                 strerror_r(cause, reason, sizeof reason));
}
