/* Traffic on a machine's DRAM channels and socket links. It takes CAP_PERFMON, or perf_event_paranoid at 0 or
 * below. See docs/mesh.md. */
#ifndef STALLMAP_BANDWIDTH_H
#define STALLMAP_BANDWIDTH_H

#include <stallmap/machine.h>

struct stallmap_bandwidth;

/* Finds the counters but opens none. Fails with -ENODEV, and the reason, where the machine has none. */
STALLMAP_API int stallmap_bandwidth_open(const struct stallmap_machine *machine,
                                         struct stallmap_bandwidth **bandwidth, struct stallmap_error *error);
STALLMAP_API void stallmap_bandwidth_close(struct stallmap_bandwidth *bandwidth);

/* Call one of these once. The second writes, as text, JSON or CSV, what the first would open. */
STALLMAP_API int stallmap_bandwidth_start(struct stallmap_bandwidth *bandwidth, struct stallmap_error *error);
STALLMAP_API int stallmap_bandwidth_write_plan(struct stallmap_bandwidth *bandwidth,
                                               enum stallmap_format format, FILE *out,
                                               struct stallmap_error *error);

/* Ends the interval that began at the start or the last read. */
STALLMAP_API int stallmap_bandwidth_read(struct stallmap_bandwidth *bandwidth, struct stallmap_error *error);

enum stallmap_traffic_kind {
    STALLMAP_TRAFFIC_CHANNEL,
    STALLMAP_TRAFFIC_MEMORY, /* all of a socket's channels */
    STALLMAP_TRAFFIC_LINK,
};

/* One interval. What the hardware does not count, or did not in this interval, is NAN. */
struct stallmap_traffic {
    size_t struct_size;
    enum stallmap_traffic_kind kind;
    int socket; /* NUMA nodes that share a socket share its figures */
    int index;  /* of the channel or link within the socket; -1 for their sum */
    const char *pmu;
    double seconds;
    double in_bytes, out_bytes; /* read from and written to DRAM; received and sent on a link */
    double bytes;               /* both; some CPUs give only this */
    bool estimated;             /* the counters took turns, and were scaled up */
};

/* In order of socket, kind and index. Returns false past the last. */
STALLMAP_API bool stallmap_bandwidth_get(const struct stallmap_bandwidth *bandwidth, size_t index,
                                         struct stallmap_traffic *traffic);

/* The last interval, as text, one line of JSON, or CSV. The CSV heading comes with the first interval. */
STALLMAP_API int stallmap_bandwidth_write(const struct stallmap_bandwidth *bandwidth,
                                          enum stallmap_format format, FILE *out,
                                          struct stallmap_error *error);

#endif
