/* A program's source file. Its path comes from debug information or a recording, so it is untrusted. */
#ifndef BINARY_SOURCE_FILE_H
#define BINARY_SOURCE_FILE_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

struct source_file {
    char *text; /* ends in a NUL; the caller frees it */
    size_t size;
    uint32_t crc; /* CRC-32 */
    time_t modified;
};

/* Reads a regular text file whose real name, with links followed, is that of source code. Anything else gives
 * -ENOEXEC, and a file of over 32 MiB -EFBIG. */
int source_file_read(const char *path, struct source_file *file);
/* The same for a path that a running program names, with its user's rights. */
struct binary;
int source_file_read_for(const struct binary *binary, const char *path, struct source_file *file);

#endif
