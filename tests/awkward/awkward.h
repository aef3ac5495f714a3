/* Each awkward program takes the name of one behaviour, prints what it observed, and exits with status 3. */
#ifndef AWKWARD_H
#define AWKWARD_H
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static inline long cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Repeats the next statement for that much of the thread's CPU time. */
#define FOR_MILLISECONDS(count) for (long end_ = cpu_milliseconds() + (count); cpu_milliseconds() < end_;)

/* Long enough to be sampled by any method. */
static inline void spin(void)
{
    FOR_MILLISECONDS(20)
    for (volatile int i = 0; i < 20000; i++)
        ;
}

static inline void work(void)
{
    void *volatile block = malloc(5000);
    spin();
    free(block);
}

struct behaviour {
    const char *name;
    void (*run)(void);
};

/* Without an argument, lists the names. */
#define BEHAVIOURS(...)                                                                                      \
    int main(int count, char **arguments)                                                                    \
    {                                                                                                        \
        static const struct behaviour all[] = {__VA_ARGS__};                                                 \
        setvbuf(stdout, NULL, _IONBF, 0);                                                                    \
        for (size_t i = 0; i < sizeof all / sizeof all[0]; i++) {                                            \
            if (count < 2)                                                                                   \
                puts(all[i].name);                                                                           \
            else if (strcmp(arguments[1], all[i].name) == 0)                                                 \
                all[i].run();                                                                                \
        }                                                                                                    \
        return 3;                                                                                            \
    }
// clang-format off
#define NAMED(function) {#function, function}
// clang-format on

#endif
