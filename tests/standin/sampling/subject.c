/* Tells the stand-in kernel of operations at its own code and data. The right answer:
 *
 *   600 loads   `new_table`'s block, by `scan`    DRAM, 300 cycles, TLB miss; 200 of them in a second thread
 *   100 loads   the same, in a child process      remote DRAM, 500 cycles
 *   200 loads   `settings`, by `look_up`          L3, 50 cycles
 *   100 stores  `journal`, by `look_up`           L1
 *   250 other operations in `look_up`, which only IBS shows, and 80 fetches of `scan` that miss L2
 *
 * Nothing should come of the operations in kernel mode, or of the stranger's. With an argument, two threads
 * share the line of `pair` instead. */
#include "act.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TABLE_SIZE = 1 << 20, STRANGER = 4194000 };

long settings[256], journal[128];
struct {
    long mine, yours;
} pair __attribute__((aligned(64)));
static char *table;

__attribute__((noinline)) char *new_table(void)
{
    char *block = malloc(TABLE_SIZE);
    __asm__ volatile("" : "+r"(block));
    return block;
}

__attribute__((noinline)) long scan(const long *at)
{
    return *at;
}

__attribute__((noinline)) long look_up(const long *at)
{
    return at[1];
}

static void tell(struct act act)
{
    char done;
    int fd = (int)strtol(getenv(STANDIN_SOCKET), NULL, 10);
    act.pid = act.pid ? act.pid : (uint32_t)getpid();
    act.tid = act.tid ? act.tid : (uint32_t)syscall(SYS_gettid);
    if (write(fd, &act, sizeof act) != sizeof act || read(fd, &done, 1) != 1)
        exit(98);
}

static struct act scanning(unsigned count, int cpu)
{
    return (struct act){
        ACT_LOAD,       .cpu = cpu, .count = count, .ip = (uintptr_t)scan, .address = (uintptr_t)table,
        .stride = 1024, BY_DRAM,    .latency = 300, .tlb_miss = true};
}

static void leave(int cpu)
{
    tell((struct act){ACT_EXIT, .cpu = cpu});
}

static void *second_thread(void *unused)
{
    tell((struct act){ACT_FORK, .parent_pid = getpid(), .parent_tid = getpid(), .cpu = 3});
    tell(scanning(200, 0));
    leave(0);
    return unused;
}

static void child_process(void)
{
    tell((struct act){ACT_FORK, .parent_pid = getppid(), .parent_tid = getppid(), .cpu = 3});
    struct act remote = scanning(100, 2);
    remote.served_by = BY_REMOTE_DRAM;
    remote.latency = 500;
    tell(remote);
    leave(2);
    _exit(0);
}

static void ignorable_operations(void)
{
    struct act stranger = scanning(100, 1), kernel = scanning(100, 1);
    stranger.pid = stranger.tid = STRANGER;
    kernel.ip = 0xffffffff81000000;
    tell(stranger);
    tell(kernel);
}

static void usual_work(void)
{
    uintptr_t code = (uintptr_t)look_up;
    pthread_t thread;
    tell(scanning(390, 0));
    pthread_create(&thread, NULL, second_thread, NULL);
    pthread_join(thread, NULL);
    tell(scanning(10, 0));
    if (fork() == 0)
        child_process();
    wait(NULL);
    tell((struct act){ACT_LOAD, .cpu = 1, 200, code, (uintptr_t)settings, 8, BY_L3, 50});
    ignorable_operations();
    tell((struct act){ACT_STORE, .cpu = 3, 100, code, (uintptr_t)journal, 8, BY_L1});
    tell((struct act){ACT_ARITHMETIC, .cpu = 3, 250, code});
    tell((struct act){ACT_FETCH, .cpu = 3, 80, (uintptr_t)scan, .served_by = BY_L3, 60});
}

static pthread_barrier_t turn;

static void *take_turns(void *word)
{
    int second = word == &pair.yours;
    for (int i = 0; i < 200; i++) {
        if (i % 2 == second) {
            if (i == 1)
                tell((struct act){ACT_FORK, .parent_pid = getpid(), .parent_tid = getpid()});
            tell((struct act){ACT_LOAD, .cpu = second, 2, (uintptr_t)scan, (uintptr_t)word, 0,
                              BY_MODIFIED_PEER, 120});
            tell((struct act){ACT_STORE, .cpu = second, 1, (uintptr_t)scan, (uintptr_t)word});
            usleep(500);
        }
        pthread_barrier_wait(&turn);
    }
    if (second)
        leave(1);
    return NULL;
}

static void sharing_work(void)
{
    pthread_t thread;
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&thread, NULL, take_turns, &pair.yours);
    take_turns(&pair.mine);
    pthread_join(thread, NULL);
}

/* The kernel has lengthened the period for a while, so fewer samples stand for more loads. */
static void uneven_work(void)
{
    struct act dense = scanning(300, 0), sparse = scanning(100, 0);
    sparse.address = (uintptr_t)settings;
    sparse.stride = 8;
    dense.period = 1000;
    sparse.period = 9000;
    tell(dense);
    tell(sparse);
}

int main(int argc, char **argv)
{
    /* The tracker reports before main, and must do so after the stand-in has told of an exec. */
    if (!getenv("SUBJECT_ANNOUNCED")) {
        tell((struct act){ACT_EXEC});
        setenv("SUBJECT_ANNOUNCED", "1", 1);
        return execv(argv[0], argv);
    }
    tell((struct act){ACT_MAPS});
    table = new_table();
    if (argc > 1 && argv[1][0] == 'u')
        uneven_work();
    else if (argc > 1)
        sharing_work();
    else
        usual_work();
    leave(3);
    return 0;
}
