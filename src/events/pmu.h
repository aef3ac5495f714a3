/* The machine's PMUs as sysfs describes them, and models of those that it does not have. */
#ifndef EVENTS_PMU_H
#define EVENTS_PMU_H

#include "events/events.h"

/* Where a term's value goes. */
struct pmu_field {
    const char *name;
    const char *place; /* "config:0-7,32-35" */
};

struct pmu {
    const char *name;
    bool in_sysfs;
    /* The rest is read when the PMU is first returned by pmus_find. */
    bool described, core, uncore;
    int64_t type; /* -1 if unknown */
    id_list cpus;
    VEC(struct pmu_field) fields;
    bool aliases_listed;
    name_list aliases; /* see pmu_aliases */
};

typedef VEC(struct pmu *) pmu_list;

struct pmus {
    bool listed, cores_listed;
    pmu_list all, cores;
};

void pmus_free(struct pmus *pmus);
/* Those in sysfs, and the models made so far. They are not yet described. */
const pmu_list *pmus_all(struct stallmap_events *events);
/* One for each core type; never empty unless out of memory. */
const pmu_list *pmus_cores(struct stallmap_events *events);
/* Appends the PMUs that `name` stands for: "cpu" for each core type, "cha" or "uncore_cha" for each box.
 * Where sysfs has none, a core PMU or a name that begins with uncore_ or amd_ gets a model. */
void pmus_find(struct stallmap_events *events, const char *name, pmu_list *found);
bool pmu_answers_to(const struct pmu *pmu, const char *name);
void pmu_describe(struct stallmap_events *events, struct pmu *pmu);
const name_list *pmu_aliases(struct stallmap_events *events, struct pmu *pmu);
/* The fields of a PMU that sysfs does not describe, ended by an empty one; NULL if they are not known. */
const struct pmu_field *pmu_model(struct stallmap_events *events, const char *name);

struct term {
    const char *key, *value; /* a bare term has no value */
    bool replaces;           /* else it is OR-ed in, as perf does */
};

typedef VEC(struct term) term_list;

/* Cuts "a=1,b,name='x,y'" up in place and appends its terms. */
int terms_split(char *text, term_list *terms, struct stallmap_error *error);
/* Decimal or 0x hexadecimal, and nothing after it. */
bool number_parse(const char *text, uint64_t *number);
bool pmu_has_term(const struct pmu *pmu, const char *key);
/* `pmu` may be NULL for the terms that need no format. -ENOENT if there is no such term. */
int term_apply(const struct pmu *pmu, const struct term *term, struct perf_event_attr *attr,
               struct stallmap_error *error);

#endif
