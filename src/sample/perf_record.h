/* Parses the records that the kernel writes to a ring, which perf.data files repeat. */
#ifndef SAMPLE_PERF_RECORD_H
#define SAMPLE_PERF_RECORD_H

#include "base/cursor.h"
#include "sample/event.h"

#include <linux/perf_event.h>

/* `event` may point into this struct and into the record's bytes. */
struct perf_record {
    struct event event;
    struct thread_state state;
    struct cursor raw; /* PERF_SAMPLE_RAW, without its size */
};

/* `bytes` is one whole record, header included, in any alignment. A sample's data source and weight become
 * its level, TLB, flags and latency; its user registers and stack become `event.sample.state`.
 * An address or weight of 0 counts as absent. The state is given only for 64-bit threads: in user mode if
 * the registers belong to `ip`, and in the kernel with `user_ip`. IP_AFTER is set only for an inexact
 * hardware memory sample, never for a timer. Returns 1 if `record->event` was filled, 0 for a record that
 * maps to no event, -EBADMSG if damaged. */
int perf_record_parse(const struct perf_event_attr *attr, enum architecture architecture, const void *bytes,
                      size_t size, struct perf_record *record);

/* Fills the pid, tid, time and cpu that sample_id_all appends to a kernel record other than a sample, and
 * takes them off the end of `body`. */
void perf_record_trailer(const struct perf_event_attr *attr, struct cursor *body,
                         struct stallmap_sample *where);

/* The `sample_regs_user` that fills a thread_state. */
uint64_t perf_user_registers(enum architecture architecture);

#endif
