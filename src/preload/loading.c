/* dlopen and dlclose. */
#include "preload/module.h"
#include "preload/next.h"
#include "preload/start.h"
#include "preload/symbols.h"

/* A library loaded with RTLD_DEEPBIND looks in libc before it looks here. Where we would only pass its calls
 * on to libc, libc's own symbols are made to lead to us. */
static OUT_OF_LINE void redirect_libc(void)
{
    static _Atomic bool tried;
    struct dynamic_symbols libc;
    if (resting_mode != MODE_TRACKING || !is_libc_code((uintptr_t)next.malloc) ||
        atomic_exchange(&tried, true) || !symbols_open(&libc, (uintptr_t)next.malloc))
        return;
#define REDIRECT(name) symbols_redirect(&libc, #name, next.name, name);
    EACH_MEMORY_CALL(REDIRECT)
    REDIRECT(pthread_create)
    REDIRECT(dlclose)
    symbols_redirect(&libc, "mmap64", next.mmap, mmap);
    symbols_close(&libc);
}

/* Ends in a jump, since the caller's address decides the search path and $ORIGIN. */
EXPORT void *dlopen(const char *name, int flags)
{
    meet_thread();
    if (flags & RTLD_DEEPBIND)
        redirect_libc();
    return next.dlopen(name, flags);
}

EXPORT int dlclose(void *handle)
{
    meet_thread();
    uint64_t unloaded = modules_unloaded();
    int result = next.dlclose(handle);
    if (modules_unloaded() != unloaded)
        chain_distrust_code();
    return result;
}
