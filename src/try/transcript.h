/* What a command wrote, as a checksum for each line, so that runs can be compared where they are repeatable.
 */
#ifndef TRY_TRANSCRIPT_H
#define TRY_TRANSCRIPT_H

#include "base/util.h"
#include "base/vec.h"

enum { OUTPUTS = 2 }; /* stdout and stderr */

struct output_line {
    uint32_t checksum;
    bool tells_time; /* its words suggest a measurement of the run itself */
    bool varies;     /* between the runs that were merged */
};

/* Of one run, or of several merged. A zeroed one is empty. */
struct transcript {
    struct output_lines {
        VEC(struct output_line) lines; /* the last of a long output stands for all the rest */
        bool length_varies;
        /* The line being written. */
        uint32_t checksum;
        char start[160];
        size_t start_length;
    } outputs[OUTPUTS];
    size_t runs;
};

/* These return false when out of memory. */
bool transcript_add(struct transcript *transcript, size_t output, const char *bytes, size_t size);
bool transcript_end(struct transcript *transcript);
bool transcript_merge(struct transcript *all, const struct transcript *one);

/* The first line, from 1, at which `other` departs from what the controls agree on; 0 if there is none. */
size_t transcript_departure(const struct transcript *controls, const struct transcript *other, size_t output);
void transcript_free(struct transcript *transcript);

#endif
