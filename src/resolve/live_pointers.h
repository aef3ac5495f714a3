/* Reads a running process for the pointers that its variables lead to. */
#ifndef RESOLVE_LIVE_POINTERS_H
#define RESOLVE_LIVE_POINTERS_H

#include "binary/holders/survey.h"
#include "resolve/accessor.h"

/* From the globals and the accessor's frames. NULL when out of memory. */
struct survey *survey_process(struct holder_finder *finder, const struct accessor *accessor, size_t capacity);

/* Whether one of the accessor's frames shows a transient pointer as the survey found it. */
bool is_in_frames(struct survey *survey, const struct found_pointer *pointer,
                  const struct accessor *accessor);

#endif
