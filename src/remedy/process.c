#include "remedy/process.h"

#include "preload/module.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>

struct real_functions real;
struct remedy_plan *plan;

#define FIND(name) (found.name = (__typeof__(found.name))dlsym(RTLD_NEXT, #name))

/* The first call comes before there is a second thread, since starting one allocates. */
bool find_real_functions(void)
{
    static volatile bool begun;
    if (begun)
        return real.malloc;
    begun = true;
    KEEP_ERRNO;
    struct real_functions found;
    FIND(malloc);
    FIND(free);
    FIND(calloc);
    FIND(realloc);
    FIND(memalign);
    FIND(aligned_alloc);
    FIND(posix_memalign);
    FIND(valloc);
    FIND(malloc_usable_size);
    FIND(mmap);
    FIND(mremap);
    FIND(munmap);
    FIND(syscall);
    found.knows_sizes = in_same_module((uintptr_t)found.malloc, (uintptr_t)found.malloc_usable_size);
    real = found;
    return true;
}

uint32_t thread_number(void)
{
    static __thread uint32_t number __attribute__((tls_model("initial-exec")));
    if (UNLIKELY(!number))
        number = ++plan->outcome.threads;
    return number;
}

void raise_to(_Atomic uint64_t *most, uint64_t value)
{
    for (uint64_t seen = *most; seen < value && !atomic_compare_exchange_weak(most, &seen, value);)
        ;
}

/* By system calls, since libc's open and read could cancel the thread inside free. */
void read_lines(const char *path, void (*take)(const char *line, void *context), void *context)
{
    long file = real.syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    char chunk[1024], line[64];
    size_t length = 0;
    for (long size; (size = real.syscall(SYS_read, file, chunk, sizeof chunk)) > 0;) {
        for (const char *at = chunk; at < chunk + size; at++) {
            if (*at == '\n') {
                line[length] = '\0';
                take(line, context);
                length = 0;
            } else if (length + 1 < sizeof line) {
                line[length++] = *at;
            }
        }
    }
    real.syscall(SYS_close, file);
}
