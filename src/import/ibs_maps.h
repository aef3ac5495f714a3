/* A dump has no memory maps, so `ibs record` writes them beside it, as the text file DUMP.maps. Times are
 * the dump's TSC values. */
#ifndef IMPORT_IBS_MAPS_H
#define IMPORT_IBS_MAPS_H

#include "import/ibs_dump.h"
#include "sample/event.h"

#define IBS_MAPS_SUFFIX ".maps"

void ibs_maps_write_header(const struct ibs_dump *dump, FILE *out);
/* Writes maps, forks, execs and names, and nothing for other events. */
void ibs_maps_write(const struct event *event, FILE *out);

/* Delivers them in the file's order. Returns 1, or 0 if there is no such file or it is another dump's. */
int ibs_maps_read(const struct ibs_dump *dump, const struct event_sink *sink, struct stallmap_error *error);

#endif
