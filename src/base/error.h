#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/util.h"

#include <errno.h>
#include <stallmap/base.h>

/* With `cause` set, the message ends in ": " and that errno's text. */
void error_describe(struct stallmap_error *error, int code, int cause, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Each fills `error`, which may be NULL, and yields the negative code. They are macros so that analysers
 * see that the result is never 0. */
#define fail(error, code, ...) FAIL_WITH(error, code, false, __VA_ARGS__)
#define fail_errno(error, code, ...) FAIL_WITH(error, code, true, __VA_ARGS__)
#define fail_memory(error) fail(error, ENOMEM, "out of memory")

#define FAIL_WITH(error, code, explained, ...)                                                               \
    ({                                                                                                       \
        int failure_ = -(code);                                                                              \
        error_describe(error, -failure_, (explained) ? -failure_ : 0, __VA_ARGS__);                          \
        failure_ < 0 ? failure_ : -EIO;                                                                      \
    })

/* Returns from the calling function if `call` gives a negative code. */
#define TRY(call)                                                                                            \
    do {                                                                                                     \
        int tried_ = (call);                                                                                 \
        if (tried_ < 0)                                                                                      \
            return tried_;                                                                                   \
    } while (0)

#endif
