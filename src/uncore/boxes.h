/* Counts uncore events box by box and socket by socket, over intervals. */
#ifndef UNCORE_BOXES_H
#define UNCORE_BOXES_H

#include "base/error.h"
#include "count/reading.h"

/* What one descriptor counted in the last interval. */
struct box_count {
    size_t event;
    const char *pmu;
    int cpu;      /* stands for a socket or die */
    double value; /* scaled up to the whole interval; NAN if it never had a counter */
    bool estimated;
};

struct boxes {
    struct stallmap_events *names;
    event_list events;
    struct counter_set set;
    VEC(struct box_count) counts;
    double seconds;
    bool started;
};

/* To be freed even after a failure. */
int boxes_open(struct boxes *boxes, const struct stallmap_machine *machine, const char *const *catalogs,
               struct stallmap_error *error);
void boxes_free(struct boxes *boxes);

/* Adds the events of a list if the machine has them all. Returns 1, 0 if it lacks one, or an error. */
int boxes_try(struct boxes *boxes, const char *text, struct stallmap_error *error);

int boxes_start(struct boxes *boxes, struct stallmap_error *error);
void boxes_stop(struct boxes *boxes);
int boxes_write_plan(struct boxes *boxes, enum stallmap_format format, FILE *out,
                     struct stallmap_error *error);
/* Fills `counts` and `seconds` for the time since the last read, or since the start. */
int boxes_read(struct boxes *boxes, bool since_start, struct stallmap_error *error);

/* 3 for uncore_cha_3; 0 for a PMU without a number. */
int box_number(const char *pmu);
int socket_of_cpu(const struct stallmap_machine *machine, int cpu);

#endif
