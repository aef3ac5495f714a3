/* Causes known numbers of events, and prints what the library made of them: exact SCENARIO
 * It is built without sanitizers, whose shadow memory would add page faults. */
#include "check.h"

#include <inttypes.h>
#include <pthread.h>
#include <stallmap/overflow.h>
#include <stallmap/regions.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 8, PERIOD = 25, STEPS = 250, FAULTS = 0, WRITES = 1, PLAIN_WRITES = 2 };

struct subject {
    struct stallmap_counters *counters;
    volatile long watched;
    pid_t thread;
    unsigned calls[2], strays, pause_at;
};

extern const char __start_causes[], __stop_causes[];
static pthread_barrier_t together;

static char *fresh_pages(size_t count)
{
    size_t size = (count + 1) * (size_t)getpagesize();
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, size, MADV_NOHUGEPAGE);
    return pages;
}

/* Each step is one page fault and one write. */
__attribute__((noinline, section("causes"))) static void cause(volatile long *watched, size_t steps)
{
    volatile char *pages = fresh_pages(steps);
    for (size_t step = 0, page = (size_t)getpagesize(); step < steps; step++) {
        pages[step * page] = 1;
        *watched = 1;
    }
}

static void open_subject(struct subject *subject, bool inherit)
{
    char events[128];
    snprintf(events, sizeof events, "page-faults:u,mem:%p/8:w:u,mem:%p/8:w:u", (void *)&subject->watched,
             (void *)&subject->watched);
    struct stallmap_counters_options options = {.struct_size = sizeof options, .inherit = inherit};
    subject->thread = gettid();
    CHECK(stallmap_counters_open(events, &options, &subject->counters, &error));
    cause(&subject->watched, 0);
}

static void run(struct subject *subject, size_t steps)
{
    CHECK(stallmap_counters_start(subject->counters, &error));
    cause(&subject->watched, steps);
    CHECK(stallmap_counters_stop(subject->counters, &error));
}

static void show(struct subject *subject)
{
    struct stallmap_count counts[3];
    CHECK(stallmap_counters_read(subject->counters, counts, 3, &error));
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " calls %u %u strays %u\n", counts[FAULTS].value,
           counts[WRITES].value, counts[PLAIN_WRITES].value, subject->calls[FAULTS], subject->calls[WRITES],
           subject->strays);
}

static void note(const struct stallmap_overflow *overflow, void *context)
{
    struct subject *subject = context;
    const char *at = (const char *)overflow->program_counter; // NOLINT(performance-no-int-to-ptr)
    subject->strays += gettid() != subject->thread || at < __start_causes || at >= __stop_causes;
    if (++subject->calls[overflow->index] == subject->pause_at && overflow->index == WRITES)
        stallmap_overflow_pause(overflow->counters, NULL);
}

static void set_callbacks(struct subject *subject)
{
    CHECK(stallmap_overflow_set(subject->counters, FAULTS, PERIOD, note, subject, &error));
    CHECK(stallmap_overflow_set(subject->counters, WRITES, PERIOD, note, subject, &error));
}

/* The first pass through code, and the first signal on a stack, take page faults of their own. */
static void warm_up(struct subject *subject)
{
    open_subject(subject, false);
    set_callbacks(subject);
    run(subject, STEPS);
    set_callbacks(subject);
    subject->calls[FAULTS] = subject->calls[WRITES] = subject->strays = 0;
}

static void counts(void)
{
    struct subject subject = {0};
    open_subject(&subject, false);
    run(&subject, 0);
    CHECK(stallmap_counters_reset(subject.counters, &error));
    run(&subject, 100);
    cause(&subject.watched, 1000);
    run(&subject, 23);
    show(&subject);
    CHECK(stallmap_counters_reset(subject.counters, &error));
    run(&subject, 7);
    show(&subject);
    stallmap_counters_close(subject.counters);
}

static void *cause_forty(void *subject)
{
    cause(&((struct subject *)subject)->watched, 40);
    return NULL;
}

static void inherit(void)
{
    struct subject subject = {0};
    open_subject(&subject, true);
    CHECK(stallmap_counters_start(subject.counters, &error));
    for (int round = 0; round < 2; round++) {
        pthread_t thread;
        CHECK(stallmap_counters_reset(subject.counters, &error));
        pthread_create(&thread, NULL, cause_forty, &subject);
        pthread_join(thread, NULL);
        show(&subject);
    }
    stallmap_counters_close(subject.counters);
}

static void *overflow_in_thread(void *unused)
{
    struct subject subject = {0};
    warm_up(&subject);
    pthread_barrier_wait(&together);
    run(&subject, STEPS);
    show(&subject);
    stallmap_counters_close(subject.counters);
    return unused;
}

static void in_threads(void *(*work)(void *), void *argument)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&together, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, argument);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void overflow(void)
{
    in_threads(overflow_in_thread, NULL);
}

static void pausing(void)
{
    struct subject subject = {0};
    warm_up(&subject);
    subject.pause_at = 2;
    run(&subject, STEPS);
    show(&subject);
    CHECK(stallmap_overflow_resume(subject.counters, &error));
    run(&subject, 60);
    run(&subject, 15);
    show(&subject);
    stallmap_counters_close(subject.counters);
}

static void forking(void)
{
    struct subject subject = {0};
    warm_up(&subject);
    CHECK(stallmap_counters_start(subject.counters, &error));
    if (fork() == 0) {
        cause(&subject.watched, STEPS);
        stallmap_counters_close(subject.counters);
        _exit(0);
    }
    wait(NULL);
    cause(&subject.watched, STEPS);
    CHECK(stallmap_counters_stop(subject.counters, &error));
    show(&subject);
    stallmap_counters_close(subject.counters);
}

static volatile long shared;

static void *nest(void *regions)
{
    CHECK(stallmap_region_begin(regions, "outer", &error));
    cause(&shared, 5);
    for (int pass = 0; pass < 3; pass++) {
        CHECK(stallmap_region_begin(regions, "=in\"ner\033", &error));
        cause(&shared, 10);
        CHECK(stallmap_region_end(regions, NULL, &error));
    }
    if (stallmap_region_end(regions, "other", NULL) == 0)
        exit(1);
    CHECK(stallmap_region_end(regions, "outer", &error));
    return NULL;
}

static void regions(void)
{
    char events[64];
    struct stallmap_regions *made;
    snprintf(events, sizeof events, "mem:%p/8:w:u", (void *)&shared);
    CHECK(stallmap_regions_open(events, NULL, &made, &error));
    in_threads(nest, made);
    CHECK(stallmap_regions_write(made, STALLMAP_FORMAT_JSON, stdout, &error));
    CHECK(stallmap_regions_write(made, STALLMAP_FORMAT_CSV, stderr, &error));
    stallmap_regions_close(made);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"counts", counts}, {"inherit", inherit}, {"overflow", overflow},
                     {"pause", pausing}, {"fork", forking},    {"regions", regions}};
    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
