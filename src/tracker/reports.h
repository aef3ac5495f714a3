/* Turns the tracker's reports into events. The program may have written anything in them: one that cannot be
 * true is passed over. */
#ifndef TRACKER_REPORTS_H
#define TRACKER_REPORTS_H

#include "preload/channel.h"
#include "tracker/tasks.h"

/* A private copy of what a slot held. */
struct received_report {
    enum report_kind kind;
    struct report report;
    union detail detail;               /* if the kind has one */
    uint8_t stack[LARGEST_STACK_COPY]; /* of a sample */
};

struct report_reader {
    struct tasks tasks;
    bool by_signal;
    uint32_t cpu_count;
    uint64_t opened_at, now; /* all reports were made between these; `now` is read again when it seems late */
};

/* The nearest time at which a report can have been made. */
uint64_t possible_time(struct report_reader *reader, uint64_t time);

int deliver_report(struct report_reader *reader, struct received_report *received,
                   const struct event_sink *sink, struct stallmap_error *error);

#endif
