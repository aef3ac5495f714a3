/* Metrics: which events they need, and their values once those are counted. */
#ifndef COUNT_METRICS_H
#define COUNT_METRICS_H

#include "base/intern.h"
#include "count/expression.h"
#include "events/events.h"
#include "machine/topology.h"

#include <stallmap/stat.h>

struct metric {
    const struct metric_definition *definition;
    struct metric_expression expression;
    const char *label;
    const char *missing; /* why this machine cannot have it, or NULL */
    bool shown;          /* it was asked for, and is not just part of another */
    struct stallmap_stat_result result;
};

/* What #num_cpus_online and its like stand for. */
struct machine_share {
    double cpus, cores, dies, packages;
};

/* Zero it, and set the first four. */
struct metrics {
    struct stallmap_events *names;
    event_list *events; /* gains those that the metrics need */
    const struct topology *topology;
    bool whole_machine;

    VEC(struct metric) list; /* each after those that it uses */
    VEC(const struct metric_definition *) own, under_way;
    struct intern_pool strings;
};

/* Adds a list of metrics and groups such as "tma_retiring,TopdownL1", or one "NAME=EXPRESSION". */
int metrics_add(struct metrics *metrics, const char *request, struct stallmap_error *error);
void metrics_free(struct metrics *metrics);

/* Sets each metric's `result` from one result for each event. */
void metrics_evaluate(struct metrics *metrics, const struct stallmap_stat_result *events, double seconds,
                      const struct machine_share *share);

/* In literals.c. */

/* The CPUs at `place`; the whole machine unless `per` is a CPU, socket or node. */
struct machine_share machine_share_of(const struct topology *topology, enum stallmap_stat_per per, int place);
int place_of_cpu(const struct topology *topology, enum stallmap_stat_per per, int cpu);
/* These give false if `name` is not one of theirs. The value is NAN where the machine does not say. */
bool literal_of_share(const char *name, const struct machine_share *share, double *value);
bool literal_of_machine(const char *name, const struct metrics *metrics, double *value);
bool cpu_matches(const struct cpu_identity *cpu, const char *id);

#endif
