/* The columns of the toolkit's ibs_decoder, in its spellings. */
#ifndef IMPORT_IBS_COLUMNS_H
#define IMPORT_IBS_COLUMNS_H

#include "import/ibs_dump.h"

#define MOST_IBS_COLUMNS 64

struct ibs_columns {
    const struct ibs_column *items[MOST_IBS_COLUMNS];
    size_t count;
};

struct ibs_columns ibs_columns_of(const struct ibs_dump *dump);

/* Both end every cell with a comma, and do not end the line. */
void ibs_write_headings(const struct ibs_columns *columns, FILE *out);
void ibs_write_cells(const struct ibs_columns *columns, const struct ibs_dump_record *record, FILE *out);

#endif
