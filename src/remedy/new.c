/* C++'s new and delete, for allocators such as jemalloc whose own do not call malloc and free. They hold no
 * lock across the allocator's call, so an exception can pass through. */
#include "preload/module.h"
#include "preload/symbols.h"
#include "remedy/blocks.h"
#include "remedy/match.h"
#include "remedy/start.h"

#include <dlfcn.h>

struct real_operator {
    void *_Atomic function;
    bool bypasses_malloc;
};

/* Where ours could not be withdrawn, a plugin may be bound to it, and RTLD_NEXT does not search the plugin's
 * C++ runtime. The handle is left open, so that what was found stays loaded. */
static void *find_in_plugins(const char *name)
{
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        void *handle = *module->l_name ? dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        void *function = handle ? dlsym(handle, name) : NULL;
        if (function && !in_same_module((uintptr_t)function, (uintptr_t)find_in_plugins))
            return function;
        if (handle)
            dlclose(handle);
    }
    abort(); /* the loader would have refused the caller */
}

static OUT_OF_LINE void find_operator(struct real_operator *real_one, const char *name)
{
    KEEP_ERRNO;
    ready_to_allocate();
    void *function = dlsym(RTLD_NEXT, name);
    if (!function)
        function = find_in_plugins(name);
    real_one->bypasses_malloc = in_same_module((uintptr_t)real.malloc, (uintptr_t)function);
    real_one->function = function;
}

/* By mangled name. After the first, each has up to two arguments, which all travel in integer registers. */
#define DEFINE_NEW(name, alignment)                                                                          \
    EXPORT void *name(size_t size, uintptr_t second, uintptr_t third);                                       \
    void *name(size_t size, uintptr_t second, uintptr_t third)                                               \
    {                                                                                                        \
        static struct real_operator real_one;                                                                \
        if (UNLIKELY(!real_one.function))                                                                    \
            find_operator(&real_one, #name);                                                                 \
        __typeof__(name) *real_new = real_one.function;                                                      \
        const struct plan_site *site = real_one.bypasses_malloc ? match_site(CALLER) : NULL;                 \
        if (!site)                                                                                           \
            return real_new(size, second, third); /* by a jump, so that malloc sees no frame of ours */      \
        void *block = provide_block(site, size, alignment);                                                  \
        return block ? block : adopt_block(site, real_new(size, second, third), size);                       \
    }

#define DEFINE_DELETE(name)                                                                                  \
    EXPORT void name(void *block, uintptr_t second, uintptr_t third);                                        \
    void name(void *block, uintptr_t second, uintptr_t third)                                                \
    {                                                                                                        \
        static struct real_operator real_one;                                                                \
        if (UNLIKELY(!real_one.function))                                                                    \
            find_operator(&real_one, #name);                                                                 \
        if (!real_one.bypasses_malloc || !block || !take_back_block(block))                                  \
            ((__typeof__(name) *)real_one.function)(block, second, third);                                   \
    }

// clang-format off
#define NEW_FORMS(X, stem) \
    X(stem, 1) X(stem##RKSt9nothrow_t, 1) \
    X(stem##St11align_val_t, second) X(stem##St11align_val_tRKSt9nothrow_t, second)
#define DELETE_FORMS(X, stem) \
    X(stem) X(stem##m) X(stem##RKSt9nothrow_t) \
    X(stem##St11align_val_t) X(stem##mSt11align_val_t) X(stem##St11align_val_tRKSt9nothrow_t)
#define EACH_OPERATOR(NEW, DELETE) \
    NEW_FORMS(NEW, _Znwm) NEW_FORMS(NEW, _Znam) DELETE_FORMS(DELETE, _ZdlPv) DELETE_FORMS(DELETE, _ZdaPv)
// clang-format on

EACH_OPERATOR(DEFINE_NEW, DEFINE_DELETE)

/* Without a C++ runtime behind us, a plugin that brings its own must be bound to that. */
__attribute__((constructor)) static void withdraw_unused_operators(void)
{
    KEEP_ERRNO;
    struct dynamic_symbols own;
    if (dlsym(RTLD_NEXT, "_Znwm") || !symbols_open(&own, (uintptr_t)withdraw_unused_operators))
        return;
    dlerror(); /* the failed lookup is not the program's */
#define WITHDRAW(name, ...) symbols_redirect(&own, #name, name, NULL);
    EACH_OPERATOR(WITHDRAW, WITHDRAW)
    symbols_close(&own);
}
