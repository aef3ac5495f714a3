/* The writing end of the channel. */
#ifndef PRELOAD_REPORT_H
#define PRELOAD_REPORT_H

#include "preload/channel.h"
#include "preload/preload.h"

/* False if the environment names no channel that this process can use. */
bool report_connect(void);

/* This process's id, or 0 if the recorder would know it by another. */
uint32_t reporting_pid(void);

/* Stamps and sends. Waits for room while the recorder is at work; false if the report was dropped. */
bool report(enum report_kind kind, uint64_t address, uint64_t size, uint32_t id);

#endif
