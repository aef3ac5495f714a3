/* Names instructions. */
#ifndef RESOLVE_CODES_H
#define RESOLVE_CODES_H

#include "binary/kernel_symbols.h"
#include "resolve/unwind.h"

struct codes {
    struct journal *journal;
    struct kernel_symbols *kernel; /* may be NULL */
    bool notes_sources;            /* adds an ENTRY_SOURCE for each source file that it names */
    struct table known, sources;   /* zeroed at first */
};

void codes_free(struct codes *codes);

/* A live recording holds no kernel addresses, which would give away its layout. */
#define SOMEWHERE_IN_KERNEL ((struct code_address){NULL, UINT64_MAX})

enum { FRAMES_MAX = 96 };
struct frames {
    struct frame items[FRAMES_MAX];
    size_t count;
};

/* Appends the frames at `code`; a function without a symbol is named by module and offset. */
void frames_append(struct codes *codes, const struct process *process, struct code_address code,
                   struct frames *frames);
/* The same, where `caller` is the call that led there. That tells merged functions apart. */
void frames_append_from(struct codes *codes, const struct process *process, struct code_address code,
                        struct code_address caller, struct frames *frames);
/* Its samples are still being counted towards a note on missing debug information. */
bool awaits_hint(struct code_address code);
/* `code` lies in the backtrace's innermost function. In a library, its frames go on to the program's call,
 * and `named_calls` tells how much of the backtrace they cover. */
uint32_t code_id(struct codes *codes, struct process *process, struct code_address code,
                 const struct backtrace *backtrace, size_t *named_calls);
uint32_t call_code_id(struct codes *codes, struct process *process, struct code_address call);

#endif
