/* Awkward things to do with processes, descriptors and memory. */
#include "awkward.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <setjmp.h>
#include <spawn.h>
#include <sys/mman.h>
#include <threads.h>
#include <ucontext.h>

static char *again[] = {"/proc/self/exe", "plain", NULL};

static void print_child_status(void)
{
    int status = 0;
    wait(&status);
    printf("child status %#x\n", status);
}

static void plain(void)
{
    work();
    puts("worked");
}

static void fork_without_exec(void)
{
    if (fork() == 0) {
        plain();
        exit(4);
    }
    print_child_status();
}

static void vfork_and_exec(void)
{
    if (vfork() == 0) {
        execv(again[0], again);
        _exit(1);
    }
    print_child_status();
}

static void spawn(void)
{
    pid_t child;
    posix_spawn(&child, again[0], NULL, NULL, again, environ);
    print_child_status();
}

/* The daemon outlives the recorder, and then starts another program. */
static void daemonise(void)
{
    if (daemon(1, 1) != 0)
        return;
    for (int i = 0; i < 100000; i++) {
        void *volatile block = malloc(2000);
        free(block);
    }
    spawn();
}

/* Mostly in the kernel, so that samples fall due during exec. */
static void exec_repeatedly(void)
{
    const char *done = getenv("ROUNDS_DONE");
    char next[16];
    snprintf(next, sizeof next, "%d", done ? atoi(done) + 1 : 1);
    setenv("ROUNDS_DONE", next, 1);
    if (atoi(next) < 60)
        execl(again[0], again[0], "exec_repeatedly", NULL);
    printf("%s rounds\n", next);
}

static void close_every_descriptor(void)
{
    for (int fd = 0; fd < 1024; fd++)
        if (fd != STDOUT_FILENO)
            close(fd);
    plain();
    for (int i = 0; i < 4; i++)
        printf("descriptor %d\n", open("/dev/null", O_RDONLY));
    spawn();
}

static void clear_environment(void)
{
    clearenv();
    plain();
    execve(again[0], again, (char *[]){NULL});
}

static void crash(void)
{
    plain();
    raise(SIGKILL);
}

static void *allocate_in_thread(void *distance)
{
    char *first = malloc(24);
    *(long *)distance = (long)((uintptr_t)first % (1 << 20));
    return first;
}

/* Which blocks share a cache line must not depend on our being there. */
static void keep_heap_layout(void)
{
    char *first = malloc(24);
    long in_thread = 0;
    pthread_t thread;
    pthread_create(&thread, NULL, allocate_in_thread, &in_thread);
    pthread_join(thread, NULL);
    errno = EDOM;
    char *second = malloc(24);
    printf("%#lx %zu %#lx errno %d\n", (long)((uintptr_t)first % 4096), malloc_usable_size(second), in_thread,
           errno);
    printf("loader error: %s\n", dlerror() ? "yes" : "no");
}

static void switch_stacks(void)
{
    /* Too small for a signal frame, with nothing on either side. The first call has bound what it uses. */
    static ucontext_t back, there;
    spin();
    char *pages = mmap(NULL, 3 << 16, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + (1 << 16), 1 << 16, PROT_READ | PROT_WRITE);
    for (size_t size = 768; size <= 1 << 16; size = size == 768 ? 1 << 16 : SIZE_MAX) {
        getcontext(&there);
        there.uc_stack = (stack_t){.ss_sp = pages + (1 << 16), .ss_size = size};
        there.uc_link = &back;
        makecontext(&there, size == 768 ? spin : plain, 0);
        swapcontext(&back, &there);
    }
    puts("back");
}

static void long_jump(void)
{
    static jmp_buf place;
    static int jumps;
    setjmp(place);
    work();
    if (++jumps < 3)
        longjmp(place, 1);
    printf("%d jumps\n", jumps);
}

static int work_in_c11_thread(void *unused)
{
    (void)unused;
    work();
    return 5;
}

static void *work_then_finish(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    plain();
    return NULL;
}

static void unusual_threads(void)
{
    thrd_t c11;
    int result = 0;
    thrd_create(&c11, work_in_c11_thread, NULL);
    thrd_join(c11, &result);
    printf("result %d\n", result);
    static pthread_t first, last;
    first = pthread_self();
    pthread_create(&last, NULL, work_then_finish, &first);
    pthread_exit(NULL);
}

BEHAVIOURS(NAMED(plain), NAMED(fork_without_exec), NAMED(vfork_and_exec), NAMED(spawn), NAMED(daemonise),
           NAMED(exec_repeatedly), NAMED(close_every_descriptor), NAMED(clear_environment), NAMED(crash),
           NAMED(keep_heap_layout), NAMED(switch_stacks), NAMED(long_jump), NAMED(unusual_threads))
