/* A fuzz target is one file, fuzz_NAME.c, that defines LLVMFuzzerTestOneInput. Its seeds are the files in
 * corpus/NAME/ and whatever corpus.py makes for it. `tests/fuzz/run NAME` fuzzes it; the test suite replays
 * the seeds, and damaged copies of them, without libFuzzer. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_CHECK(condition)                                                                                \
    ((condition) ? (void)0                                                                                   \
                 : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

/* The input as a regular file, positioned at its start. It lasts until the next call. */
struct fuzz_file {
    int fd;
    char path[32];
};

static inline struct fuzz_file fuzz_file(const uint8_t *data, size_t size)
{
    static struct fuzz_file file;
    if (!*file.path) {
        file.fd = memfd_create("fuzz", MFD_CLOEXEC);
        snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    }
    FUZZ_CHECK(ftruncate(file.fd, (off_t)size) == 0 && pwrite(file.fd, data, size, 0) == (ssize_t)size);
    lseek(file.fd, 0, SEEK_SET);
    return file;
}

/* The input as a string, to be freed. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return strndup(size ? (const char *)data : "", size);
}

#endif
