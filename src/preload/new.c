/* C++'s new and delete, for allocators such as jemalloc whose own do not call malloc and free. They hold no
 * state across the allocator's call, so an exception can pass through. After the first, each has up to two
 * arguments, which all travel in integer registers. */
#include "preload/blocks.h"
#include "preload/module.h"
#include "preload/next.h"
#include "preload/selection.h"
#include "preload/start.h"
#include "preload/symbols.h"

/* Where ours could not be withdrawn, a plugin may be bound to it. It then gets the definition of the first
 * library that has one, and that library stays loaded. */
static OUT_OF_LINE void *find_late(struct cxx_operator *wanted, const char *name)
{
    KEEP_ERRNO;
    meet_thread();
    for (const struct link_map *library = _r_debug.r_map; library && !wanted->function;
         library = library->l_next) {
        void *handle = *library->l_name ? next.dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        void *function = handle ? dlsym(handle, name) : NULL;
        if (function && !is_tracker_code((uintptr_t)function))
            wanted->function = function;
        else if (handle)
            next.dlclose(handle);
    }
    return wanted->function;
}

#define NEXT(name)                                                                                           \
    ((__typeof__(name) *)(LIKELY(next.name.function) ? next.name.function : find_late(&next.name, #name)))

#define DEFINE_NEW(name)                                                                                     \
    EXPORT void *name(size_t size, uintptr_t second, uintptr_t third);                                       \
    static OUT_OF_LINE void *followed##name(size_t size, uintptr_t second, uintptr_t third)                  \
    {                                                                                                        \
        __typeof__(name) *next_new = NEXT(name);                                                             \
        if (!next.name.bypasses_malloc || !is_tracking())                                                    \
            return next_new(size, second, third);                                                            \
        return follow_block(next_new(size, second, third), size, CALLER);                                    \
    }                                                                                                        \
    void *name(size_t size, uintptr_t second, uintptr_t third)                                               \
    {                                                                                                        \
        __typeof__(name) *next_new = next.name.function;                                                     \
        if (LIKELY(next_new) && (!next.name.bypasses_malloc || IS_SKIPPED(size)))                            \
            return next_new(size, second, third);                                                            \
        return followed##name(size, second, third);                                                          \
    }

#define DEFINE_DELETE(name)                                                                                  \
    EXPORT void name(void *block, uintptr_t second, uintptr_t third);                                        \
    static OUT_OF_LINE void followed##name(void *block, uintptr_t second, uintptr_t third)                   \
    {                                                                                                        \
        note_free(block);                                                                                    \
        NEXT(name)(block, second, third);                                                                    \
    }                                                                                                        \
    void name(void *block, uintptr_t second, uintptr_t third)                                                \
    {                                                                                                        \
        __typeof__(name) *next_delete = next.name.function;                                                  \
        if (LIKELY(next_delete) && !(next.name.bypasses_malloc && is_followed(block)))                       \
            next_delete(block, second, third);                                                               \
        else                                                                                                 \
            followed##name(block, second, third);                                                            \
    }

EACH_NEW(DEFINE_NEW)
EACH_DELETE(DEFINE_DELETE)

/* Without a C++ runtime behind us, a plugin that brings its own must be bound to that. */
__attribute__((constructor)) static void withdraw_unused_operators(void)
{
    meet_thread();
    struct dynamic_symbols own;
#define WITHDRAW(name)                                                                                       \
    if (!next.name.function)                                                                                 \
        symbols_redirect(&own, #name, name, NULL);
    if (symbols_open(&own, (uintptr_t)withdraw_unused_operators)) {
        EACH_NEW(WITHDRAW)
        EACH_DELETE(WITHDRAW)
        symbols_close(&own);
    }
}
