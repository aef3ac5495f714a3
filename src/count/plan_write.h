#ifndef COUNT_PLAN_WRITE_H
#define COUNT_PLAN_WRITE_H

#include "count/set.h"

/* Writes a line, as text, JSON or CSV, for each descriptor of a set and each event that the machine lacks. */
int set_write_plan(const struct counter_set *set, enum stallmap_format format, FILE *out,
                   struct stallmap_error *error);

#endif
