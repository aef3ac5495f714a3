/* C++'s new and delete, for allocators such as jemalloc whose own do not call malloc and free. They hold no
 * state across the allocator's call, so an exception can pass through. */
#include "preload/block.h"
#include "preload/module.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* By mangled name. After the first, each has up to two arguments, which all travel in integer registers. */
// clang-format off
#define EACH_NEW(X) \
    X(_Znwm) X(_ZnwmRKSt9nothrow_t) X(_ZnwmSt11align_val_t) X(_ZnwmSt11align_val_tRKSt9nothrow_t) \
    X(_Znam) X(_ZnamRKSt9nothrow_t) X(_ZnamSt11align_val_t) X(_ZnamSt11align_val_tRKSt9nothrow_t)
#define EACH_DELETE(X) \
    X(_ZdlPv) X(_ZdlPvm) X(_ZdlPvSt11align_val_t) X(_ZdlPvmSt11align_val_t) \
    X(_ZdaPv) X(_ZdaPvm) X(_ZdaPvSt11align_val_t) X(_ZdaPvmSt11align_val_t)
// clang-format on

struct cxx_operator {
    void *next;
    bool bypasses_malloc;
};

#define DEFINE_NEW(name)                                                                                     \
    static struct cxx_operator name##_is;                                                                    \
    EXPORT void *name(size_t size, uintptr_t second, uintptr_t third);                                       \
    void *name(size_t size, uintptr_t second, uintptr_t third)                                               \
    {                                                                                                        \
        bool tracking = is_tracking();                                                                       \
        __typeof__(name) *next_new = name##_is.next;                                                         \
        if (!tracking || !name##_is.bypasses_malloc)                                                         \
            return next_new(size, second, third);                                                            \
        return note_allocation(next_new(size, second, third), size, CALLER);                                 \
    }

#define DEFINE_DELETE(name)                                                                                  \
    static struct cxx_operator name##_is;                                                                    \
    EXPORT void name(void *block, uintptr_t second, uintptr_t third);                                        \
    void name(void *block, uintptr_t second, uintptr_t third)                                                \
    {                                                                                                        \
        if (UNLIKELY(!name##_is.next))                                                                       \
            meet_thread();                                                                                   \
        if (name##_is.bypasses_malloc)                                                                       \
            note_free(block);                                                                                \
        ((__typeof__(name) *)name##_is.next)(block, second, third);                                          \
    }

EACH_NEW(DEFINE_NEW)
EACH_DELETE(DEFINE_DELETE)

/* Makes the loader pass over one of our definitions from now on. Without a C++ runtime behind us, a plugin
 * that brings its own would otherwise be bound to an operator with nothing to call. */
static void withdraw(void *function)
{
    Dl_info place;
    ElfW(Sym) *symbol = NULL;
    if (dladdr1(function, &place, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
        symbol->st_value = 0;
}

static void find_operator(struct cxx_operator *is, const char *name, bool expected)
{
    is->next = expected ? dlsym(RTLD_NEXT, name) : NULL;
    is->bypasses_malloc = is->next && in_same_module((uintptr_t)next.malloc, (uintptr_t)is->next);
}

void find_cxx_operators(void)
{
    /* The first segment holds the symbol table and no code. */
    extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
    const ElfW(Phdr) *segment = (const void *)((uintptr_t)&__ehdr_start + __ehdr_start.e_phoff);
    while (segment->p_type != PT_LOAD)
        segment++;
    bool has_runtime = dlsym(RTLD_NEXT, "_Znwm");
    bool writable = syscall(SYS_mprotect, &__ehdr_start, segment->p_memsz, PROT_READ | PROT_WRITE) == 0;
#define FIND(name)                                                                                           \
    find_operator(&name##_is, #name, has_runtime);                                                           \
    if (writable && !name##_is.next)                                                                         \
        withdraw(name);
    EACH_NEW(FIND)
    EACH_DELETE(FIND)
    syscall(SYS_mprotect, &__ehdr_start, segment->p_memsz, PROT_READ);
}
