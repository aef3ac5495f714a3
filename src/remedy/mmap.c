/* mmap and its relatives. An allocator may call these with its locks
 * held, so nothing here leads to malloc. */
#include "remedy/kept_mappings.h"
#include "remedy/match.h"
#include "remedy/placement.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>

EXPORT void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
    find_real_functions();
    const struct plan_site *site = flags & MAP_ANONYMOUS ? match_site(CALLER) : NULL;
    bool keeps = site && site->remedies & REMEDY_KEEP && !wanted && protection == (PROT_READ | PROT_WRITE) &&
                 (flags & ~(MAP_NORESERVE | MAP_POPULATE)) == (MAP_PRIVATE | MAP_ANONYMOUS);
    void *mapping = keeps ? reuse_mapping(site, size) : NULL;
    if (mapping)
        return mapping;
    if (flags & MAP_FIXED)
        forget_mappings(wanted, size);
    mapping = real.mmap(wanted, size, protection, flags, fd, offset);
    if (!site || mapping == MAP_FAILED)
        return mapping;
    bool kept = keeps && keep_mapping(site, mapping, size);
    if (place_block(site, mapping, size) || kept)
        TALLY(changed);
    return mapping;
}

EXPORT void *mmap64(void *wanted, size_t size, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

EXPORT int munmap(void *mapping, size_t size)
{
    find_real_functions();
    if (retain_mapping(mapping, size))
        return 0;
    forget_mappings(mapping, size);
    note_release(mapping);
    return real.munmap(mapping, size);
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    find_real_functions();
    forget_mappings(old, old_size);
    if (flags & MREMAP_FIXED)
        forget_mappings(wanted, size);
    note_release(old);
    return real.mremap(old, old_size, size, flags, wanted);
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
    if (number == SYS_munmap || number == SYS_mremap || (number == SYS_mmap && given[3] & MAP_FIXED))
        forget_mappings((void *)given[0], (size_t)given[1]);
    if (number == SYS_mbind && has_planned_nodes((uintptr_t)given[0]))
        return 0;
    return real.syscall(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}
