#include "preload/start.h"

#include "preload/kernel.h"
#include "preload/module.h"
#include "preload/next.h"
#include "preload/report.h"
#include "preload/sampling.h"
#include "preload/selection.h"
#include "preload/start_bits.h"
#include "preload/thread.h"
#include "preload/thread_locals.h"

#include <stallmap/marks.h>

static bool constructed;

/* A program that is going to begin a phase starts outside it. */
static int look_for_phases(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (module_note(module, "stallmap", STALLMAP_MARK_BEGIN).at &&
        !atomic_exchange(&channel->has_phases, true))
        report(REPORT_PHASE_END, 0, 0, 0);
    return 0;
}

/* Most processes touch a few pages of our tables, and should not have whole huge ones cleared for that. */
static void keep_tables_sparse(void)
{
    extern char __bss_start[] HIDDEN;
    extern char _end[] HIDDEN;
    uintptr_t start = roundup((uintptr_t)__bss_start, (uintptr_t)getpagesize());
    SYSTEM_CALL(madvise, start, (uintptr_t)_end - start, MADV_NOHUGEPAGE);
}

static void start_process(enum tracking tracking)
{
    if (!report_connect()) {
        resting_mode = MODE_PASSING;
        return;
    }
    resting_mode = MODE_TRACKING;
    if (is_sampling())
        sampling_start_process();
    report(REPORT_START, 0, 0, tracking);
    report_static_thread_locals();
    dl_iterate_phdr(look_for_phases, NULL);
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

static void look_around(void)
{
    self.mode = MODE_PRIVATE;
    keep_tables_sparse();
    find_next_functions();
    find_runtime_modules();
    choose_granule();
    self.mode = MODE_NEW;
}

void meet_thread(void)
{
    if (self.mode != MODE_NEW)
        return;
    KEEP_ERRNO;
    if (!next.malloc)
        look_around();
    if (is_too_early())
        return;
    self.mode = MODE_PASSING;
    if (resting_mode == MODE_NEW)
        start_process(is_sanitized()          ? TRACKING_SANITIZED
                      : allocator_is_built_in ? TRACKING_BUILT_IN_ALLOCATOR
                                              : TRACKING_HEAP);
    if (resting_mode == MODE_TRACKING) {
        self.selector = selector_for_thread();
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

/* AddressSanitizer refuses to start behind another library, unless told that this is meant. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
