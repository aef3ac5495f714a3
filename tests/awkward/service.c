/* A service to attach to. It allocates, forks a worker and prints "ready"; then it carries out each line of
 * its input, "COMMAND [WORD]", and answers with a number. */
#include "awkward.h"

#include "../workloads/workload.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifndef GLOBAL
#define GLOBAL own_table
#endif

enum { WORDS = 1 << 21, ORDERS = 1 << 16, LARGE_BYTES = 80 << 20, PHASE_MILLISECONDS = 120, CROWD = 200 };

struct order {
    uint64_t id, price;
    char note[240];
};

static uint64_t GLOBAL[WORDS];
static struct order *orders;
static uint64_t *large;
static long *shared;
static int to_worker[2];

static NOINLINE void probe(const volatile uint64_t *words)
{
    uint64_t state = 1;
    FOR_MILLISECONDS(PHASE_MILLISECONDS)
    for (int i = 0; i < 20000; i++)
        state += words[next_random(&state) % WORDS];
}

NOINLINE uint64_t add_prices(const struct order *all, uint64_t state)
{
    for (int i = 0; i < 20000; i++)
        state += all[next_random(&state) % ORDERS].price;
    return state;
}

static NOINLINE void count(int which)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    pin_to_nth_cpu(which);
    FOR_MILLISECONDS(2 * PHASE_MILLISECONDS)
    for (int i = 0; i < 5000; i++)
        __atomic_fetch_add(&shared[which], 1, __ATOMIC_RELAXED);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void *probe_global(void *unused)
{
    pthread_setname_np(pthread_self(), "latecomer");
    probe(GLOBAL);
    return unused;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void *map(size_t size, int flags, int fd)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
}

static void *filled(void *memory)
{
    return memset(memory, 1, sizeof GLOBAL);
}

static void *map_file(int fd, size_t size)
{
    return ftruncate(fd, (off_t)size) == 0 ? map(size, MAP_SHARED, fd) : NULL;
}

static int free_debug_registers(void)
{
    int fds[4], taken = 0;
    for (; taken < 4; taken++) {
        struct perf_event_attr attr = {.type = PERF_TYPE_BREAKPOINT,
                                       .size = sizeof attr,
                                       .bp_type = HW_BREAKPOINT_W,
                                       .bp_addr = (uintptr_t)&GLOBAL[taken],
                                       .bp_len = 8,
                                       .exclude_kernel = 1};
        if ((fds[taken] = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0)) < 0)
            break;
    }
    for (int i = 0; i < taken; i++)
        close(fds[i]);
    return taken;
}

static long carry_out(const char *command, const char *word)
{
    pthread_t thread;
    if (!strcmp(command, "registers"))
        return free_debug_registers();
    if (!strcmp(command, "thread") && pthread_create(&thread, NULL, probe_global, NULL) == 0)
        return pthread_join(thread, NULL);
    if (!strcmp(command, "crowd")) {
        for (int i = 0; i < CROWD; i++)
            pthread_create(&thread, NULL, idle, NULL);
    } else if (!strcmp(command, "orders")) {
        static volatile uint64_t sum;
        FOR_MILLISECONDS(PHASE_MILLISECONDS)
        sum = add_prices(orders, sum);
    } else if (!strcmp(command, "global")) {
        probe(GLOBAL);
    } else if (!strcmp(command, "large")) {
        probe(large);
    } else if (!strcmp(command, "moved")) {
        probe(
            filled(mremap(map(4096, MAP_PRIVATE | MAP_ANONYMOUS, -1), 4096, sizeof GLOBAL, MREMAP_MAYMOVE)));
    } else if (!strcmp(command, "memfd")) {
        probe(filled(map_file(memfd_create(word, 0), sizeof GLOBAL)));
    } else if (!strcmp(command, "share") && write(to_worker[1], "", 1) == 1) {
        count(0);
    } else if (!strcmp(command, "map")) {
        shared = map_file(open(word, O_RDWR | O_CREAT, 0600), 4096);
    } else if (!strcmp(command, "count")) {
        count(atoi(word));
    }
    return 0;
}

int main(void)
{
    filled(GLOBAL);
    /* The pages at its ends keep the kernel from merging it with its neighbours. */
    char *guarded = mmap(NULL, LARGE_BYTES + 2 * 65536, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(guarded + 65536, LARGE_BYTES, PROT_READ | PROT_WRITE);
    large = filled(guarded + 65536);
    orders = filled(malloc(ORDERS * sizeof *orders));
    shared = map(4096, MAP_SHARED | MAP_ANONYMOUS, -1);
    if (pipe(to_worker) == 0 && fork() == 0) {
        close(to_worker[1]);
        for (char byte; read(to_worker[0], &byte, 1) == 1;)
            count(1);
        return 0;
    }
    setvbuf(stdout, NULL, _IONBF, 0);
    puts("ready");
    for (char line[512], command[32], word[256] = ""; fgets(line, sizeof line, stdin);)
        if (sscanf(line, "%31s %255s", command, word) >= 1)
            printf("%ld\n", carry_out(command, word));
    close(to_worker[1]);
    wait(NULL);
    return 0;
}
