#include "preload/thread_locals.h"

#include "preload/module.h"
#include "preload/report.h"

#include <stddef.h>

static const ElfW(Phdr) * find_segment(const struct dl_phdr_info *module, uint32_t type, uint32_t flags)
{
    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == type && (module->dlpi_phdr[i].p_flags & flags) == flags)
            return &module->dlpi_phdr[i];
    return NULL;
}

/* The recorder knows a module by any address in its code. */
static uintptr_t code_of(const struct dl_phdr_info *module)
{
    const ElfW(Phdr) *code = find_segment(module, PT_LOAD, PF_X);
    return code ? module->dlpi_addr + code->p_vaddr : 0;
}

static int report_static_block(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (module->dlpi_tls_data && code_of(module))
        report(REPORT_TLS_BLOCK, code_of(module),
               (uintptr_t)module->dlpi_tls_data - (uintptr_t)__builtin_thread_pointer(), 0);
    return 0;
}

void report_static_thread_locals(void)
{
    dl_iterate_phdr(report_static_block, NULL);
}

struct owner_search {
    size_t size;
    uintptr_t caller;
    uintptr_t code, alignment;
    unsigned matches;
};

/* The owner has no block in this thread yet, and needs one of this size. Among several, it is the caller. */
static int consider_owner(struct dl_phdr_info *module, size_t size, void *pointer)
{
    (void)size;
    struct owner_search *search = pointer;
    const ElfW(Phdr) *data = module->dlpi_tls_data ? NULL : find_segment(module, PT_TLS, 0);
    if (!data || search->size != data->p_memsz + (data->p_align > _Alignof(max_align_t) ? data->p_align : 0))
        return 0;
    search->code = code_of(module);
    search->alignment = MAX(data->p_align, 1);
    bool is_caller = in_same_module(search->code, search->caller);
    search->matches = is_caller ? 1 : search->matches + 1;
    return is_caller;
}

void report_if_thread_local(uintptr_t address, size_t size, uint32_t chain)
{
    struct owner_search search = {.size = size};
    for (; chain; chain = chain_inner(chain))
        if (!is_loader_code(chain_return_address(chain)))
            search.caller = chain_return_address(chain);
    /* All else that the loader does is asked of it by libc. */
    if (!search.caller || is_libc_code(search.caller))
        return;
    dl_iterate_phdr(consider_owner, &search);
    if (search.matches == 1)
        report(REPORT_LATE_TLS_BLOCK, search.code, roundup(address, search.alignment), self.tid);
}
