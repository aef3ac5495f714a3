/* Keeps a mapped file that someone truncates from ending us: its mapping then turns into zeros. */
#ifndef BINARY_FILE_MAPPING_H
#define BINARY_FILE_MAPPING_H

#include <stdbool.h>
#include <stddef.h>

/* The first call installs a handler for SIGBUS, which passes every other fault on. False if it guards too
 * many. */
bool file_mapping_guard(void *start, size_t size);
void file_mapping_forget(const void *start);

#endif
