#include "preload/next.h"

#include "preload/module.h"

struct next_functions next;
bool allocator_is_built_in;

static bool executable_defines_malloc(void)
{
    void *first = dlsym(RTLD_DEFAULT, "malloc");
    if (is_tracker_code((uintptr_t)first))
        return false;
    /* An executable that merely takes malloc's address has an undefined symbol with a value. */
    Dl_info place;
    ElfW(Sym) *symbol = NULL;
    return dladdr1(first, &place, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx != SHN_UNDEF;
}

static struct cxx_operator find_operator(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    return (struct cxx_operator){function,
                                 function && in_same_module((uintptr_t)next.malloc, (uintptr_t)function)};
}

void find_next_functions(void)
{
#define FIND(name) next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name);
#define FIND_OPERATOR(name) next.name = find_operator(#name);
    EACH_MEMORY_CALL(FIND)
    EACH_OTHER_CALL(FIND)
    EACH_WAITING_CALL(FIND)
    if (dlsym(RTLD_NEXT, "_Znwm")) {
        EACH_NEW(FIND_OPERATOR)
        EACH_DELETE(FIND_OPERATOR)
    }
    /* Coming last, this lookup also clears the error that a failed one left for dlerror. */
    allocator_is_built_in = executable_defines_malloc();
}
