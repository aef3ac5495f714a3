/* What test_tracker watches. It states the truth about its blocks as arena marks, which reach the recorder in
 * time order with the tracker's own reports. */
#include "base/util.h"
#include "preload/channel.h"
#include "unit/unit.h"

#include <malloc.h>
#include <pthread.h>
#include <stallmap/marks.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#define NOINLINE __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

struct held {
    _Atomic bool busy;
    char *block;
    size_t size;
    bool mapped;
    void *site;
};

static struct held all_held[512];

static NOINLINE void allocate(struct held *held, uint64_t how)
{
    void *block = NULL;
    if (held->mapped)
        block = mmap(NULL, held->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    else if (held->block)
        block = realloc(held->block, held->size);
    else if (how == 0)
        block = calloc(held->size, 1);
    else if (how == 1)
        block = memalign(64, held->size);
    else if (how > 2 || posix_memalign(&block, 256, held->size) != 0)
        block = malloc(held->size);
    held->block = block;
    held->site = __builtin_return_address(0);
}

static void state_truth(const struct held *held)
{
    char site[32];
    snprintf(site, sizeof site, "%p", held->site);
    stallmap_name_arena(held->block, held->size, site);
}

static void change(struct held *held, uint64_t *seed)
{
    static const size_t limits[] = {8, 24, 40, 40, 100, 100, 300, 300, 1100, 1100, 5000, 300000};
    if (held->block && random_below(seed, 4) == 0)
        state_truth(held);
    if (held->mapped || random_below(seed, 8)) {
        held->mapped ? (void)munmap(held->block, held->size) : free(held->block);
        held->block = NULL;
    }
    held->size = 1 + random_below(seed, limits[random_below(seed, COUNT_OF(limits))]);
    held->mapped = !held->block && random_below(seed, 100) == 0;
    /* Mostly one site, which the tracker can then skip. */
    if (random_below(seed, 8)) {
        allocate(held, random_below(seed, 30));
        __asm__ volatile("nop");
    } else {
        allocate(held, random_below(seed, 5));
        NO_TAIL_CALL();
    }
}

static void *change_blocks(void *first_seed)
{
    uint64_t seed = (uintptr_t)first_seed;
    for (int step = 0; step < 40000; step++) {
        struct held *held = &all_held[random_below(&seed, COUNT_OF(all_held))];
        if (!atomic_exchange(&held->busy, true)) {
            change(held, &seed);
            held->busy = false;
        }
    }
    return NULL;
}

static void child_random(void)
{
    pthread_t other;
    pthread_create(&other, NULL, change_blocks, (void *)1);
    change_blocks((void *)2);
    pthread_join(other, NULL);
}

static void child_keep_pages(void)
{
    for (int i = 0; i < 100000; i++) {
        void *volatile brief = malloc(8192);
        free(brief);
    }
    for (int i = 0; i < 2000; i++) {
        struct held kept = {.size = 4096};
        allocate(&kept, 3);
        state_truth(&kept);
    }
}

static void child_repeat(void)
{
    for (int i = 0; i < 1000000; i++) {
        void *volatile block = malloc(40);
        free(block);
    }
}

/* Each round is reported, and there are enough to fill a ring several times. */
static void child_flood(void)
{
    for (int i = 0; i < 2 * SHORT_SLOTS; i++) {
        void *volatile block = malloc(2000);
        free(block);
    }
}

static void allocate_and_state(void)
{
    all_held[0] = (struct held){.size = 100};
    allocate(&all_held[0], 9);
    state_truth(&all_held[0]);
}

static void child_fail(void)
{
    volatile size_t impossible = (size_t)1 << 55;
    struct held block = {.size = 100}, mapping = {.size = 8192, .mapped = true};
    allocate(&block, 9);
    allocate(&mapping, 9);
    if (!realloc(block.block, impossible))
        state_truth(&block);
    if (mremap(mapping.block, mapping.size, impossible, MREMAP_MAYMOVE) == MAP_FAILED)
        state_truth(&mapping);
    if (munmap(mapping.block, 2 * impossible) != 0)
        state_truth(&mapping);
}

static void child_switch_stacks(void)
{
    static ucontext_t back, there;
    size_t size = 1 << 16;
    char *stack = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + size, size, PROT_NONE);
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    there.uc_link = &back;
    makecontext(&there, allocate_and_state, 0);
    swapcontext(&back, &there);
}

static void child_fork_three_ways(void)
{
    for (int way = 0; way < 3; way++) {
        long child = way == 0 ? fork() : way == 1 ? _Fork() : syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L);
        if (child == 0) {
            stallmap_name_arena(NULL, (size_t)getpid(), "pid");
            _exit(0);
        }
        wait(NULL);
    }
}

static void child_spin(void)
{
    stallmap_phase_begin();
    while (clock() < CLOCKS_PER_SEC / 5)
        for (volatile int i = 0; i < 1000000; i++)
            ;
    stallmap_phase_end();
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } children[] = {{"random", child_random},
                    {"repeat", child_repeat},
                    {"pages", child_keep_pages},
                    {"flood", child_flood},
                    {"switch", child_switch_stacks},
                    {"fork", child_fork_three_ways},
                    {"spin", child_spin},
                    {"fail", child_fail}};
    for (size_t i = 0; i < COUNT_OF(children); i++)
        if (count > 1 && strcmp(arguments[1], children[i].name) == 0)
            children[i].run();
    return 0;
}
