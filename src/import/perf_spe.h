/* Turns the SPE traces in a perf.data file into samples. */
#ifndef IMPORT_PERF_SPE_H
#define IMPORT_PERF_SPE_H

#include "import/ordering.h"
#include "import/perf_header.h"
#include "sample/formats/ticks.h"

struct perf_spe {
    bool present, has_switches;
    uint64_t midr, period;
    struct tick_scale ticks;
    struct table traces, cpus, threads;
    struct event_sink output;
    uint64_t samples, addresses;
    uint64_t gaps;    /* times that the hardware dropped records */
    uint64_t damaged; /* records that could not be decoded */
};

void perf_spe_init(struct perf_spe *spe, struct event_sink output);
void perf_spe_free(struct perf_spe *spe);

/* SPE records seldom name their thread. This sink takes the ordered events, works it out from those before,
 * and passes them on to the output. */
struct event_sink perf_spe_threads(struct perf_spe *spe);

/* An AUXTRACE_INFO record. Sets `present`, and the header's PMU type, if the trace is SPE. */
int perf_spe_describe(struct perf_spe *spe, struct perf_header *header, struct cursor body,
                      struct stallmap_error *error);
void perf_spe_set_clock(struct perf_spe *spe, struct cursor time_conv);
/* An AUXTRACE record, whose trace is next in the stream. */
int perf_spe_decode(struct perf_spe *spe, struct cursor body, struct perf_stream *stream,
                    struct ordering *ordering, struct stallmap_error *error);
/* A kernel record that maps to no event, but may tell of a context switch or a gap. */
int perf_spe_notice(struct perf_spe *spe, const struct perf_event_attr *attr,
                    const struct stream_record *record, struct ordering *ordering,
                    struct stallmap_error *error);

#endif
