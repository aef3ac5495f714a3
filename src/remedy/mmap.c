/* Anonymous mappings, which can be placed but not kept or moved. An allocator may call these with its locks
 * held, so nothing here leads to malloc. */
#include "remedy/match.h"
#include "remedy/placement.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>

EXPORT void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
    find_real_functions();
    void *mapping = real.mmap(wanted, size, protection, flags, fd, offset);
    const struct plan_site *site = mapping != MAP_FAILED && flags & MAP_ANONYMOUS ? match_site(CALLER) : NULL;
    if (site && place_block(site, mapping, size))
        TALLY(changed);
    return mapping;
}

EXPORT void *mmap64(void *wanted, size_t size, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

EXPORT int munmap(void *mapping, size_t size)
{
    find_real_functions();
    note_release(mapping);
    return real.munmap(mapping, size);
}

/* The program's own mbind would undo the experiment. libc has no function for it, so libnuma comes here too.
 */
EXPORT long syscall(long number, ...)
{
    long given[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < COUNT_OF(given); i++)
        given[i] = va_arg(arguments, long);
    va_end(arguments);
    find_real_functions();
    if (number == SYS_mbind && has_planned_nodes((uintptr_t)given[0]))
        return 0;
    return real.syscall(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}
