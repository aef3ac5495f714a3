#ifndef RECORD_LIVE_SETUP_H
#define RECORD_LIVE_SETUP_H

#include <stallmap/record.h>

/* As stallmap_recorder_open, with `streams` as for command_prepare. */
int recorder_open(const struct stallmap_record_options *options, const int *streams,
                  struct stallmap_recorder **recorder, struct stallmap_error *error);

#endif
