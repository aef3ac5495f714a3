/* Marks by which a program tells stallmap which phase to profile, and what its own arenas are called.
 *
 * This header stands alone and there is nothing to link. In a program that is not being profiled, or that is
 * linked statically, a mark is one system call that has no effect. Any thread may make one. */
#ifndef STALLMAP_MARKS_H
#define STALLMAP_MARKS_H

#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>

/* How a mark travels: as a call to munmap that the kernel refuses for its odd address and impossible size,
 * and that the tracker recognises on the way. Unlike a weak symbol, this reaches it from any kind of
 * executable. */
#define STALLMAP_MARK_SIGNATURE (~(size_t)0x5741)

enum stallmap_mark_kind { STALLMAP_MARK_BEGIN = 1, STALLMAP_MARK_END, STALLMAP_MARK_ARENA };

struct stallmap_mark {
    size_t kind;
    const void *start;
    size_t size;
    const char *name;
};

static inline void stallmap_mark_send(size_t kind, const void *start, size_t size, const char *name)
{
    struct stallmap_mark mark = {kind, start, size, name};
    int errno_before = errno;
    munmap((char *)&mark + 1, STALLMAP_MARK_SIGNATURE);
    errno = errno_before;
}

/* A phase to profile begins, or ends, in all threads and processes. Phases may repeat and nest. A program
 * that contains a call to begin one is not sampled outside them. */
static inline void stallmap_phase_begin(void)
{
    /* An ELF note, from which the tracker knows that before the call is made. */
    __asm__(".pushsection .note.stallmap, \"a\", %note\n"
            ".balign 4\n .long 9, 4, 1\n .asciz \"stallmap\"\n .balign 4\n .long 0\n"
            ".popsection");
    stallmap_mark_send(STALLMAP_MARK_BEGIN, NULL, 0, NULL);
}

static inline void stallmap_phase_end(void)
{
    stallmap_mark_send(STALLMAP_MARK_END, NULL, 0, NULL);
}

/* From now on the range is reported under `name` (its first 255 bytes), whatever it was carved from. A NULL
 * name takes the name away: do that before the memory is put to another use. */
static inline void stallmap_name_arena(const void *start, size_t size, const char *name)
{
    stallmap_mark_send(STALLMAP_MARK_ARENA, start, size, name);
}

#endif
