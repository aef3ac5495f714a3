/* Starts the tracker, at its constructor or at the first call from an earlier one. */
#include "preload/chain.h"
#include "preload/module.h"
#include "preload/report.h"
#include "preload/sampling.h"
#include "preload/tracking.h"

#include <dlfcn.h>
#include <stallmap/marks.h>
#include <sys/mman.h>

__thread struct thread self;
struct next_functions next;
_Atomic enum thread_mode resting_mode;
bool allocator_is_built_in;
_Alignas(16) char startup_heap[4096];
static bool constructed;

#define FIND_NEXT(name) (next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name))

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

static void find_next_functions(void)
{
    self.scratch = &(struct scratch){.start = startup_heap, .size = sizeof startup_heap};
    self.mode = MODE_SCRATCH;
    FIND_NEXT(malloc);
    FIND_NEXT(free);
    FIND_NEXT(calloc);
    FIND_NEXT(realloc);
    FIND_NEXT(memalign);
    FIND_NEXT(aligned_alloc);
    FIND_NEXT(posix_memalign);
    FIND_NEXT(valloc);
    FIND_NEXT(pvalloc);
    if (!in_same_module((uintptr_t)next.malloc, (uintptr_t)FIND_NEXT(malloc_usable_size)))
        next.malloc_usable_size = NULL;
    FIND_NEXT(mmap);
    FIND_NEXT(mremap);
    FIND_NEXT(munmap);
    FIND_NEXT(pthread_create);
    FIND_NEXT(thrd_create);
    FIND_NEXT(pthread_cancel);
    FIND_NEXT(dlclose);
    FIND_NEXT(sigaltstack);
    find_waiting_calls();
    find_cxx_operators();
    /* Coming last, this lookup also clears the error that a failed one left for dlerror. */
    allocator_is_built_in = executable_defines_malloc();
    self.scratch = NULL;
    self.mode = MODE_NEW;
}

static void report_tls_block(const struct dl_phdr_info *module)
{
    uintptr_t offset = (uintptr_t)module->dlpi_tls_data - (uintptr_t)__builtin_thread_pointer();
    for (int i = 0; module->dlpi_tls_data && i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_LOAD && module->dlpi_phdr[i].p_flags & PF_X) {
            report(REPORT_TLS_BLOCK, module->dlpi_addr + module->dlpi_phdr[i].p_vaddr, offset, 0);
            break;
        }
    }
}

static int look_at_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    report_tls_block(module);
    /* A program that is going to begin a phase starts outside it. */
    if (module_note(module, "stallmap", STALLMAP_MARK_BEGIN).at &&
        !atomic_exchange(&channel->has_phases, true))
        report(REPORT_PHASE_END, 0, 0, 0);
    return 0;
}

/* Most processes touch a few pages of our tables, and should not have whole huge ones cleared for that. */
static void keep_tables_sparse(void)
{
    extern char __bss_start[] __attribute__((visibility("hidden")));
    extern char _end[] __attribute__((visibility("hidden")));
    uintptr_t start = roundup((uintptr_t)__bss_start, (uintptr_t)getpagesize());
    madvise((void *)start, (uintptr_t)_end - start, MADV_NOHUGEPAGE);
}

static void start_process(enum tracking tracking)
{
    keep_tables_sparse();
    if (!report_connect()) {
        resting_mode = MODE_PASSING;
        return;
    }
    resting_mode = MODE_TRACKING;
    if (is_sampling())
        sampling_start_process();
    report(REPORT_START, 0, 0, tracking);
    dl_iterate_phdr(look_at_module, NULL);
    follow_forks();
}

static bool is_sanitized(void)
{
    extern void __sanitizer_set_report_path(const char *) __attribute__((weak));
    return __sanitizer_set_report_path;
}

/* A sanitizer allocates while it takes over libc's functions, which cannot be called until it has finished.
 */
static bool is_too_early(void)
{
    return !constructed && (!environ || is_sanitized());
}

void meet_thread(void)
{
    if (self.mode != MODE_NEW)
        return;
    KEEP_ERRNO;
    if (!next.malloc)
        find_next_functions();
    if (is_too_early())
        return;
    self.mode = MODE_PASSING;
    if (resting_mode == MODE_NEW)
        start_process(is_sanitized()          ? TRACKING_SANITIZED
                      : allocator_is_built_in ? TRACKING_BUILT_IN_ALLOCATOR
                                              : TRACKING_HEAP);
    if (resting_mode == MODE_TRACKING) {
        find_main_stack();
        announce_thread();
    }
    /* The leak checker goes by who called malloc, so it must be reached by a jump. */
    self.mode = is_sanitized() ? MODE_PASSING : resting_mode;
}

__attribute__((constructor)) static void start_with_program(void)
{
    constructed = true;
    meet_thread();
}

EXPORT int dlclose(void *handle)
{
    meet_thread();
    uint64_t unloaded = modules_unloaded();
    int result = next.dlclose(handle);
    if (modules_unloaded() != unloaded)
        chain_forget_unloaded();
    return result;
}

/* AddressSanitizer refuses to start behind another library, unless told that this is meant. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
