/* What every part of the library has in common.
 *
 * Errors: a function that can fail returns 0 or a negative errno value, and describes the failure in its
 * last argument, which may be NULL. The library never prints, exits or changes the locale.
 *
 * Growth: a struct that begins with `struct_size` only ever gains fields at its end. Set `struct_size` to
 * its sizeof and zero the rest; zero always means the default.
 *
 * Threads: different handles may be used at the same time, one handle by one thread at a time. Every
 * function that releases a handle accepts NULL. */
#ifndef STALLMAP_BASE_H
#define STALLMAP_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
#define STALLMAP_API extern "C" __attribute__((visibility("default")))
#else
#define STALLMAP_API __attribute__((visibility("default")))
#endif

#define STALLMAP_VERSION "0.1.0"

struct stallmap_error {
    int code;           /* a positive errno value */
    char message[1020]; /* one line, safe to show on a terminal */
};

enum stallmap_format {
    STALLMAP_FORMAT_TEXT,
    STALLMAP_FORMAT_JSON,
    STALLMAP_FORMAT_CSV,
    STALLMAP_FORMAT_HTML,
    STALLMAP_FORMAT_PPROF,
    STALLMAP_FORMAT_FOLDED, /* one call stack a line, for flame graphs */
};

/* The version of the library in use, which may be newer than STALLMAP_VERSION. */
STALLMAP_API const char *stallmap_version(void);

/* Copies untrusted text to `buffer` with control characters and invalid UTF-8 spelled as \xNN, cut at a
 * whole character if it does not fit. Returns `buffer`. */
STALLMAP_API char *stallmap_printable(const char *text, char *buffer, size_t size);

#endif
