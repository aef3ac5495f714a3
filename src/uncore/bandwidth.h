#ifndef UNCORE_BANDWIDTH_H
#define UNCORE_BANDWIDTH_H

#include "uncore/boxes.h"

#include <stallmap/bandwidth.h>

enum transfer_direction { FLOW_IN, FLOW_OUT, FLOW_BOTH, FLOWS };

/* What an event's count means. */
struct traffic_event {
    enum stallmap_traffic_kind kind;
    enum transfer_direction flow;
    int lane; /* where one PMU counts several channels or links */
    double bytes;
    bool hbm;
};

struct traffic_row {
    struct stallmap_traffic traffic;
    int cpu, box, lane;
    bool hbm;
    bool measures[FLOWS];
};

struct stallmap_bandwidth {
    struct boxes boxes;
    VEC(struct traffic_event) traffic_events; /* one for each event */
    VEC(struct traffic_row) rows;
    const char *note;
    size_t intervals;
    double elapsed;
};

#endif
