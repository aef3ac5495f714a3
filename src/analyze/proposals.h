/* Chooses the experiments that `try` runs. */
#ifndef ANALYZE_PROPOSALS_H
#define ANALYZE_PROPOSALS_H

#include "analyze/profile.h"

#include <stallmap/try.h>

enum { MOST_PROPOSALS = 8, MOST_PROPOSED_OBJECTS = 64 };

struct proposal {
    enum stallmap_remedy remedy;
    const struct object *objects[MOST_PROPOSED_OBJECTS]; /* hottest first; none for another allocator */
    size_t object_count;
    double share; /* of CPU time that is at stake */
};

struct proposals {
    struct proposal items[MOST_PROPOSALS]; /* the largest share first */
    size_t count;
};

/* Those that the evidence supports. */
void propose_experiments(const struct stallmap_profile *profile, struct proposals *proposals);
/* How many there are, for a report to mention; 0 for a parallel job or a part of a profile. */
size_t count_proposals(const struct stallmap_profile *profile);
/* Those of one kind, on any evidence. Returns NULL, or why there are none. */
const char *propose_on_request(const struct stallmap_profile *profile,
                               const struct stallmap_try_request *request, struct proposals *proposals);
/* The node whose threads use the object most. */
uint32_t reading_node(const struct stallmap_profile *profile, const struct object *object);
bool proposal_has(const struct proposal *proposal, const struct object *object);

#endif
