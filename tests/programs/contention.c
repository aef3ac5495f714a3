/* Threads and processes that share cache lines in the way that the argument names. */
#include "common.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MANY = 200 };

static _Alignas(128) struct {
    pthread_mutex_t lock;
    long balance;
} account = {PTHREAD_MUTEX_INITIALIZER, 0};
static _Alignas(128) long slots[MANY];
static long *counter[MANY];
static double seconds = 0.3;
static pthread_barrier_t turn;

/* Two separate globals on one line. */
__asm__(".data\n.balign 128\n.type sent,@object\n.size sent,8\nsent: .quad 0\n"
        ".type received,@object\n.size received,8\nreceived: .quad 0\n.balign 128\n.text");
extern long sent, received;

static NOINLINE void add_for(long *mine, double how_long)
{
    FOR_SECONDS(how_long)
    for (int i = 0; i < 5000; i++)
        __atomic_fetch_add(mine, 1, __ATOMIC_RELAXED);
}

static void *count(void *which)
{
    pin_to_nth_cpu((int)(long)which);
    add_for(counter[(long)which], seconds);
    return NULL;
}

/* Each of a thread's own lines is hotter than the shared one, which has 4% of the time even if it never
 * moves, as when a host keeps both virtual CPUs on one core. */
static void *count_among_private_lines(void *which)
{
    _Alignas(128) long own[6][16] = {0};
    pin_to_nth_cpu((int)(long)which);
    FOR_SECONDS(1)
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < 3; i++)
            __atomic_fetch_add(counter[(long)which], 1, __ATOMIC_RELAXED);
        for (int i = 0; i < 66; i++)
            __atomic_fetch_add(own[i % 6], 1, __ATOMIC_RELAXED);
    }
    return NULL;
}

static void *deposit(void *which)
{
    pin_to_nth_cpu((int)(long)which);
    FOR_SECONDS(seconds)
    {
        for (int i = 0; i < 2000; i++) {
            pthread_mutex_lock(&account.lock);
            account.balance++;
            pthread_mutex_unlock(&account.lock);
        }
    }
    return NULL;
}

static void *take_turns(void *which)
{
    pin_to_nth_cpu((int)(long)which);
    for (long round = 0; round < 30; round++) {
        if (round % 2 == (long)which)
            add_for(&slots[(long)which], 0.01);
        pthread_barrier_wait(&turn);
    }
    return NULL;
}

static void *without_debug_registers(void *which)
{
    static _Alignas(128) long never_touched[4];
    for (int i = 0; i < 4; i++) {
        struct perf_event_attr attr = {.type = PERF_TYPE_BREAKPOINT,
                                       .size = sizeof attr,
                                       .bp_type = HW_BREAKPOINT_W,
                                       .bp_addr = (uintptr_t)&never_touched[i],
                                       .bp_len = 8,
                                       .exclude_kernel = 1};
        syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    }
    return count(which);
}

static NOINLINE long *new_first(void)
{
    return memset(malloc(8), 1, 8);
}

static NOINLINE long *new_second(void)
{
    return memset(malloc(8), 0, 8);
}

static NOINLINE void run_on_own_stack(void)
{
    _Alignas(64) struct {
        long done;
    } workers[2] = {0};
    counter[0] = &workers[0].done, counter[1] = &workers[1].done;
    run_two_threads(count, count);
    counter[0] = counter[1] = NULL;
}

static void run_many(void)
{
    pthread_t threads[MANY];
    for (long i = 0; i < MANY; i++)
        pthread_create(&threads[i], NULL, count, (void *)i);
    for (long i = 0; i < MANY; i++)
        pthread_join(threads[i], NULL);
}

static void run_two_processes(void)
{
    int fd = memfd_create("counters", 0);
    if (ftruncate(fd, 4096) != 0)
        abort();
    long which = fork() == 0;
    /* The two see it at different addresses. */
    for (long i = 0; i <= which; i++)
        counter[which] = (long *)mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) + which;
    count((void *)which);
    wait(NULL);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    for (int i = 0; i < MANY; i++)
        counter[i] = &slots[i];
    if (!strcmp(mode, "mutex")) {
        run_two_threads(deposit, deposit);
    } else if (!strcmp(mode, "globals")) {
        counter[0] = &sent, counter[1] = &received;
        run_two_threads(count, count);
    } else if (!strcmp(mode, "blocks")) {
        /* glibc's smallest blocks are 32 bytes apart, so one more shifts the pair onto a line. */
        while (counter[0] = new_first(), counter[1] = new_second(),
               (uintptr_t)counter[0] / 64 != (uintptr_t)counter[1] / 64)
            counter[2] = new_first();
        run_two_threads(count, count);
    } else if (!strcmp(mode, "crowded")) {
        run_two_threads(count_among_private_lines, count_among_private_lines);
    } else if (!strcmp(mode, "stack")) {
        seconds = 1.2; /* the waiting thread's frames can be read only while it waits */
        run_on_own_stack();
    } else if (!strcmp(mode, "processes")) {
        run_two_processes();
    } else if (!strcmp(mode, "turns")) {
        pthread_barrier_init(&turn, NULL, 2);
        run_two_threads(take_turns, take_turns);
    } else if (!strcmp(mode, "taken")) {
        run_two_threads(without_debug_registers, without_debug_registers);
    } else if (!strcmp(mode, "many")) {
        seconds = 0.008;
        for (int i = 0; i < MANY; i++)
            counter[i] = &slots[i % 8];
        run_many();
    } else if (!strcmp(mode, "brief")) {
        seconds = 0.0011;
        for (int i = 0; i < MANY; i++)
            run_two_threads(count, count);
    } else {
        return 2;
    }
    return 0;
}
