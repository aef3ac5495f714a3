/* Finds out where this CPU takes a timer interrupt, by sampling a chain of loads that all miss the caches. */
#include "base/util.h"
#include "binary/access.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#if defined(__x86_64__) || defined(__aarch64__)

enum {
    PLACES = 61, /* a prime */
    LINKS = (PLACES + 1) / 2,
    LINK_SPACING = 4096 + 64, /* a page apart, and in different cache sets */
    ENOUGH_SAMPLES = 60,
    SAMPLE_LIMIT = 2000,
    PERIOD_MICROSECONDS = 100,
    STACK_BYTES = 256 << 10,
};

/* Follows pointers until one is NULL. The padding tells a sample at the load from one at the loop's head. */
void stall_walk(const void *link);
extern const char stall_load[], stall_loaded[], stall_end[];
#define LABEL(name) ".globl " #name "\n.hidden " #name "\n" #name ":\n"

#if defined(__x86_64__)
#define LOAD "mov (%rdi), %rdi\n"
#define REPEAT "test %rdi, %rdi\njnz stall_walk\n"
#define FLUSH "clflush (%0)\nmfence"
#define STOPPED_AT(context) ((context)->uc_mcontext.gregs[REG_RIP])
#else
#define LOAD "ldr x0, [x0]\n"
#define REPEAT "cbnz x0, stall_walk\n"
#define FLUSH "dc civac, %0\ndsb ish"
#define STOPPED_AT(context) ((context)->uc_mcontext.pc)
#endif

// clang-format off
__asm__(".pushsection .text\n.balign 64\n"
        LABEL(stall_walk) "nop\nnop\n"
        LABEL(stall_load) LOAD
        LABEL(stall_loaded) "nop\nnop\n" REPEAT
        LABEL(stall_end) "ret\n.popsection");
// clang-format on

/* Runs in the child, which answers by its exit status. */
static void take_sample(int signal_number, siginfo_t *details, void *context)
{
    (void)signal_number, (void)details;
    static unsigned all, in_walk, on, after;
    uintptr_t ip = (uintptr_t)STOPPED_AT((ucontext_t *)context);
    in_walk += ip >= (uintptr_t)stall_walk && ip < (uintptr_t)stall_end;
    on += ip == (uintptr_t)stall_load;
    after += ip == (uintptr_t)stall_loaded;
    if (in_walk == ENOUGH_SAMPLES)
        _exit(3 * after > 2 * in_walk ? SAMPLE_LANDS_AFTER
              : 3 * on > 2 * in_walk  ? SAMPLE_LANDS_ON
                                      : SAMPLE_LANDS_UNCLEAR);
    if (++all == SAMPLE_LIMIT)
        _exit(SAMPLE_LANDS_UNCLEAR);
}

/* Squares are in no order that a prefetcher follows, and these are distinct modulo a prime. */
static void **link_at(char *memory, unsigned position)
{
    return (void **)(memory + (size_t)(position * position % PLACES) * LINK_SPACING);
}

static int stall_until_sampled(void *memory)
{
    for (unsigned i = 0; i < LINKS; i++)
        *link_at(memory, i) = i + 1 < LINKS ? link_at(memory, i + 1) : NULL;
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGALRM);
    struct itimerval period = {{.tv_usec = PERIOD_MICROSECONDS}, {.tv_usec = PERIOD_MICROSECONDS}};
    if (sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO}, NULL) ||
        sigprocmask(SIG_SETMASK, &others, NULL) || setitimer(ITIMER_REAL, &period, NULL))
        return SAMPLE_LANDS_UNCLEAR;
    for (;;) {
        for (unsigned i = 0; i < LINKS; i++)
            __asm__ volatile(FLUSH : : "r"(link_at(memory, i)) : "memory");
        stall_walk(link_at(memory, 0));
    }
}

enum sample_landing measure_sample_landing(void)
{
    /* A child with no exit signal leaves the caller's handlers, timers and waits alone. */
    size_t size = roundup(PLACES * LINK_SPACING + STACK_BYTES, 64);
    AUTO_FREE char *memory = aligned_alloc(64, size);
    pid_t child = memory ? clone(stall_until_sampled, memory + size, 0, memory) : -1;
    if (child < 0)
        return SAMPLE_LANDS_UNCLEAR;
    int status;
    while (waitpid(child, &status, __WALL) < 0)
        if (errno != EINTR)
            return SAMPLE_LANDS_UNCLEAR;
    bool answered = WIFEXITED(status) && WEXITSTATUS(status) <= SAMPLE_LANDS_UNCLEAR;
    return answered ? (enum sample_landing)WEXITSTATUS(status) : SAMPLE_LANDS_UNCLEAR;
}

#else

enum sample_landing measure_sample_landing(void)
{
    return SAMPLE_LANDS_UNCLEAR;
}

#endif
