/* Asks the kernel about sampled pages while they exist: their node, and whether they are huge. */
#ifndef PROBE_PAGES_H
#define PROBE_PAGES_H

#include "base/table.h"
#include "resolve/namer.h"

struct pages {
    struct namer *namer;
    struct entry_sink sink;
    bool ask_nodes;
    uint64_t asked_late;
    struct table seen_objects; /* sampled since the last survey */
    uint64_t survey_due, survey_interval;
};

struct pages pages_start(struct namer *namer, struct entry_sink sink, bool several_nodes);
void pages_free(struct pages *pages);

/* Fills in the node of the sighting's place. */
int pages_see(struct pages *pages, struct sighting *sighting, struct stallmap_error *error);
int pages_step(struct pages *pages, uint64_t now, struct stallmap_error *error);

#endif
