/* mmap and its relatives. An allocator may call them with its locks held, so nothing here starts the tracker
 * or otherwise leads to malloc. */
#include "preload/block.h"
#include "preload/module.h"

#include <stallmap/marks.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static size_t whole_pages(size_t size)
{
    return roundup(size, (size_t)getpagesize());
}

/* What an allocator maps is shared out later, and does not belong to the call that happened to need it. */
static bool is_for_allocator(uintptr_t return_address)
{
    return self.mode != MODE_TRACKING || allocator_is_built_in ||
           in_same_module((uintptr_t)next.malloc, return_address);
}

static void note_mapping(void *mapping, size_t size, uintptr_t return_address, uintptr_t sp, uintptr_t fp)
{
    if (mapping == MAP_FAILED || is_for_allocator(return_address))
        return;
    shadow_forget((uintptr_t)mapping, whole_pages(size));
    report(REPORT_MMAP, (uintptr_t)mapping, whole_pages(size), chain_of(return_address, sp, fp));
}

static void note_mark(const struct stallmap_mark *mark)
{
    if (resting_mode != MODE_TRACKING)
        return;
    if (mark->kind == STALLMAP_MARK_BEGIN || mark->kind == STALLMAP_MARK_END) {
        channel->has_phases = true;
        report(mark->kind == STALLMAP_MARK_BEGIN ? REPORT_PHASE_BEGIN : REPORT_PHASE_END, 0, 0, 0);
    }
    if (mark->kind != STALLMAP_MARK_ARENA)
        return;
    struct draft draft;
    union detail *detail = report_begin(&draft, REPORT_ARENA, (uintptr_t)mark->start, mark->size, 0);
    if (detail) {
        copy_text(detail->name, sizeof detail->name, mark->name ? mark->name : "");
        report_finish(&draft);
    }
}

/* Before the call, since another thread can have the addresses as soon as it is made. */
static void note_unmapping(void *mapping, size_t size)
{
    uintptr_t address = (uintptr_t)mapping;
    if (resting_mode != MODE_TRACKING || address % (size_t)getpagesize() || !size || (address | size) >> 56)
        return;
    shadow_forget(address, whole_pages(size));
    report(REPORT_MUNMAP, address, whole_pages(size), 0);
}

EXPORT void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (!next.mmap)
        return (void *)syscall(SYS_mmap, wanted, size, (long)protection, (long)flags, (long)fd, offset);
    void *mapping = next.mmap(wanted, size, protection, flags, fd, offset);
    if (mapping != MAP_FAILED && is_sampling())
        report_mapping((uintptr_t)mapping, whole_pages(size), protection, flags, fd, offset);
    note_mapping(mapping, size, CALLER);
    return mapping;
}

EXPORT void *mmap64(void *wanted, size_t size, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    if (!next.mremap)
        return (void *)syscall(SYS_mremap, old, old_size, size, (long)flags, wanted);
    /* Growing in place often fails, and must leave the name as it was. */
    if (flags & MREMAP_MAYMOVE)
        note_unmapping(old, old_size);
    else if (whole_pages(size) < old_size)
        note_unmapping((char *)old + whole_pages(size), old_size - whole_pages(size));
    void *mapping = next.mremap(old, old_size, size, flags, wanted);
    note_mapping(mapping, size, CALLER);
    return mapping;
}

EXPORT int munmap(void *mapping, size_t size)
{
    if (!next.munmap)
        return (int)syscall(SYS_munmap, mapping, size);
    if (size == STALLMAP_MARK_SIGNATURE)
        note_mark((const struct stallmap_mark *)((char *)mapping - 1));
    else
        note_unmapping(mapping, size);
    return next.munmap(mapping, size);
}
