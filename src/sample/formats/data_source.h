/* The kernel's perf_mem_data_src word. */
#ifndef SAMPLE_FORMATS_DATA_SOURCE_H
#define SAMPLE_FORMATS_DATA_SOURCE_H

#include <stallmap/sample.h>

/* Sets the sample's level and TLB, and adds its READ, WRITE, LOCKED and HITM flags. */
void data_source_apply(uint64_t data_source, struct stallmap_sample *sample);

#endif
