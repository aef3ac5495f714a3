/* Awkward things to do with signals. */
#include "awkward.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>

static volatile sig_atomic_t caught;

static void count_signal(int number)
{
    (void)number;
    caught++;
}

static void handle(int number, void (*handler)(int), int flags)
{
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

/* Counts the waits that end in any way but by running out of time. */
static void wait_in_every_way(const sigset_t *all)
{
    sigset_t none;
    sigemptyset(&none);
    struct timespec brief = {.tv_nsec = 1000};
    struct epoll_event event;
    struct signalfd_siginfo signal;
    int poller = epoll_create1(0), signals = signalfd(-1, all, SFD_NONBLOCK), wrong[6] = {0};
    FOR_MILLISECONDS(60)
    {
        wrong[0] += ppoll(NULL, 0, &brief, &none) != 0;
        wrong[1] += epoll_pwait(poller, &event, 1, 0, &none) != 0;
        wrong[2] += pselect(0, NULL, NULL, NULL, &brief, &none) != 0;
        wrong[3] += sigtimedwait(all, NULL, &brief) != -1 || errno != EAGAIN;
        wrong[4] += read(signals, &signal, sizeof signal) != -1 || errno != EAGAIN;
        wrong[5] += nanosleep(&brief, NULL) != 0;
        for (volatile int i = 0; i < 100000; i++)
            ;
    }
    printf("wrong: %d %d %d %d %d %d\n", wrong[0], wrong[1], wrong[2], wrong[3], wrong[4], wrong[5]);
}

static void block_everything(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    wait_in_every_way(&all);
}

static void block_everything_behind_libc(void)
{
    sigset_t all;
    memset(&all, 0xff, sizeof all);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, 8);
    spin();
    wait_in_every_way(&all);
}

static void *send_after_work(void *unused)
{
    work();
    kill(getpid(), SIGUSR1);
    return unused;
}

static void wait_for_signal(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, send_after_work, NULL);
    work();
    int number = 0;
    sigwait(&all, &number);
    printf("signal %d\n", number);
}

/* sigsuspend returns only after a handler has run. */
static void suspend_repeatedly(void)
{
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &all, NULL);
    handle(SIGUSR1, count_signal, 0);
    int early = 0;
    FOR_MILLISECONDS(100)
    {
        caught = 0;
        kill(getpid(), SIGUSR1);
        sigsuspend(&none);
        early += !caught;
    }
    printf("%d early\n", early);
}

static int ends[2];

/* Rescues a read that is about to be made, or made again: the second must never happen. */
static void on_alarm(int number, siginfo_t *signal, void *context)
{
    (void)number, (void)signal;
#ifdef __x86_64__
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    caught += registers[REG_RCX] == registers[REG_RIP] + 2 && registers[REG_RAX] == SYS_read;
#endif
    write(ends[1], "", 1);
}

static void interrupt_reads(void)
{
    pipe(ends);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO}, NULL);
    FOR_MILLISECONDS(100)
    {
        char byte;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20}, NULL);
        while (read(ends[0], &byte, 1) != 1)
            ;
    }
    printf("%d restarted\n", caught);
}

static char signal_stack[1 << 16];

static void check_stack(int number)
{
    char here = (char)number;
    spin();
    caught = &here > signal_stack && &here < signal_stack + sizeof signal_stack;
}

static void own_signal_stack(void)
{
    stack_t before;
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, &before);
    printf("before: flags %d, size %zu\n", before.ss_flags, before.ss_size);
    handle(SIGUSR1, check_stack, SA_ONSTACK);
    raise(SIGUSR1);
    printf("on it: %d\n", caught);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    work();
    sigaltstack(NULL, &before);
    printf("after: flags %d, size %zu\n", before.ss_flags, before.ss_size);
}

static void tiny_signal_stack(void)
{
    memset(signal_stack, 1, sizeof signal_stack);
    sigaltstack(&(stack_t){.ss_sp = signal_stack + 8192, .ss_size = 2048}, NULL);
    work();
    printf("touched: %d\n", memchr(signal_stack, 0, sizeof signal_stack) != NULL);
}

static void own_profiler_and_traps(void)
{
    handle(SIGPROF, count_signal, SA_RESTART);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    while (caught < 5)
        work();
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    for (int number = 1; number <= SIGRTMAX; number++)
        handle(number, count_signal, 0);
    caught = 0;
    work();
    raise(SIGTRAP);
    work();
    printf("%d caught\n", caught);
}

static void on_timer(union sigval semaphore)
{
    /* Allocates with the thread's lock held, as the first thing that a new thread does. */
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_destroy(&attributes);
    sem_post(semaphore.sival_ptr);
}

/* These, and cancellation, use the signal that we sample with. */
static void timer_threads(void)
{
    static sem_t fired;
    sem_init(&fired, 0, 0);
    timer_t timer;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer, .sigev_value.sival_ptr = &fired};
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    for (int i = 0; i < 200; i++) {
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
        sem_wait(&fired);
    }
    puts("all fired");
}

static void say_cleaned(void *unused)
{
    (void)unused;
    puts("cleaned up");
}

static void *run_until_cancelled(void *at_any_time)
{
    pthread_cleanup_push(say_cleaned, NULL);
    if (at_any_time)
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (volatile int forever = 1; forever;)
        if (!at_any_time)
            pause();
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancel_threads(void)
{
    for (uintptr_t round = 0; round < 4; round++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, NULL, run_until_cancelled, (void *)(round % 2));
        work();
        pthread_cancel(thread);
        pthread_join(thread, &result);
        printf("cancelled: %d\n", result == PTHREAD_CANCELED);
    }
}

BEHAVIOURS(NAMED(block_everything), NAMED(block_everything_behind_libc), NAMED(wait_for_signal),
           NAMED(suspend_repeatedly), NAMED(interrupt_reads), NAMED(own_signal_stack),
           NAMED(tiny_signal_stack), NAMED(own_profiler_and_traps), NAMED(timer_threads),
           NAMED(cancel_threads))
