/* mmap and its relatives. An allocator may call them with its locks held, so nothing here starts the tracker
 * or otherwise leads to malloc. */
#include "preload/blocks.h"
#include "preload/kernel.h"
#include "preload/maps.h"
#include "preload/module.h"
#include "preload/next.h"
#include "preload/thread.h"

#include <stallmap/marks.h>
#include <stdarg.h>
#include <sys/mman.h>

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
    announce_if_forked();
    uint32_t chain = reported_chain(return_address, sp, fp, &(unsigned){0});
    report(REPORT_MMAP, (uintptr_t)mapping, whole_pages(size), chain);
}

static void note_mark(const struct stallmap_mark *mark)
{
    if (resting_mode != MODE_TRACKING)
        return;
    announce_if_forked();
    if (mark->kind == STALLMAP_MARK_BEGIN || mark->kind == STALLMAP_MARK_END) {
        channel->has_phases = true;
        report(mark->kind == STALLMAP_MARK_BEGIN ? REPORT_PHASE_BEGIN : REPORT_PHASE_END, 0, 0, 0);
    }
    if (mark->kind != STALLMAP_MARK_ARENA)
        return;
    struct draft draft = report_begin(REPORT_ARENA, (uintptr_t)mark->start, mark->size, 0);
    union detail *detail = report_detail(&draft);
    if (detail)
        copy_text(detail->name, sizeof detail->name, mark->name ? mark->name : "");
    report_finish(&draft, true);
}

/* Before the call, since another thread can have the addresses as soon as it is made. */
static struct draft begin_unmapping(uintptr_t address, size_t size)
{
    if (!size)
        return (struct draft){0};
    announce_if_forked();
    return report_begin(REPORT_MUNMAP, address, size, 0);
}

EXPORT void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (!next.mmap)
        return (void *)as_libc_returns(
            kernel_call_unchecked(SYS_mmap, ARGUMENTS(wanted, size, protection, flags, fd, offset)));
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
        return (void *)as_libc_returns(
            kernel_call_unchecked(SYS_mremap, ARGUMENTS(old, old_size, size, flags, wanted)));
    size_t kept = flags & MREMAP_MAYMOVE ? 0 : MIN(whole_pages(size), whole_pages(old_size));
    struct draft unmapping = begin_unmapping((uintptr_t)old + kept, whole_pages(old_size) - kept);
    void *mapping = next.mremap(old, old_size, size, flags, wanted);
    report_finish(&unmapping, mapping != MAP_FAILED && !(flags & MREMAP_DONTUNMAP));
    note_mapping(mapping, size, CALLER);
    return mapping;
}

EXPORT int munmap(void *mapping, size_t size)
{
    if (!next.munmap)
        return (int)as_libc_returns(kernel_call_unchecked(SYS_munmap, ARGUMENTS(mapping, size)));
    if (size == STALLMAP_MARK_SIGNATURE) {
        note_mark((const struct stallmap_mark *)((char *)mapping - 1));
        return next.munmap(mapping, size);
    }
    struct draft unmapping = begin_unmapping((uintptr_t)mapping, whole_pages(size));
    int result = next.munmap(mapping, size);
    report_finish(&unmapping, result == 0);
    return result;
}
