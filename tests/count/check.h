#ifndef TESTS_COUNT_CHECK_H
#define TESTS_COUNT_CHECK_H

#include <stallmap/base.h>
#include <stdlib.h>

static _Thread_local struct stallmap_error error;

/* Ends the program if a call of the library fails. */
#define CHECK(call) ((call) < 0 ? (fprintf(stderr, "%s: %s\n", #call, error.message), exit(1)) : (void)0)

#endif
