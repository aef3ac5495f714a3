/* A callback every 25 floating-point operations and every 25 taken branches. Where the machine cannot count
 * those, it says so and takes page faults and a watchpoint.
 * cc overflow.c -lstallmap-count */
#include <inttypes.h>
#include <stallmap/overflow.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PERIOD = 25, STEPS = 250, EVENTS = 2, MOST_CALLS = 200 };

static volatile double product = 1;
static struct stallmap_overflow calls[MOST_CALLS];
static volatile size_t call_count;

/* This runs in a signal handler, so it only takes notes. */
static void note(const struct stallmap_overflow *overflow, void *context)
{
    (void)context;
    calls[call_count++] = *overflow;
    if (call_count == MOST_CALLS)
        stallmap_overflow_pause(overflow->counters, NULL);
}

static struct stallmap_counters *open_with_callbacks(const char *events, struct stallmap_error *error)
{
    struct stallmap_counters *counters;
    int status = stallmap_counters_open(events, NULL, &counters, error);
    for (size_t i = 0; !status && i < EVENTS; i++)
        status = stallmap_overflow_set(counters, i, PERIOD, note, NULL, error);
    if (status)
        stallmap_counters_close(counters);
    return status ? NULL : counters;
}

int main(void)
{
    struct stallmap_error error;
    struct stallmap_counters *counters = open_with_callbacks("flops,taken-branches", &error);
    if (!counters) {
        char events[64];
        printf("%s\nUsing page faults and a watchpoint instead.\n", error.message);
        snprintf(events, sizeof events, "page-faults:u,mem:%p/8:w:u", (void *)&product);
        if (!(counters = open_with_callbacks(events, &error)))
            return fprintf(stderr, "%s\n", error.message), 1;
    }
    size_t page = (size_t)getpagesize();
    volatile char *pages =
        mmap(NULL, STEPS * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return perror("mmap"), 1;

    /* Each step multiplies, branches back, touches a new page and writes the watched variable. */
    stallmap_counters_start(counters, NULL);
    for (size_t step = 0; step < STEPS; step++) {
        product *= 1.001;
        pages[step * page] = 1;
    }
    stallmap_counters_stop(counters, NULL);

    for (size_t i = 0; i < call_count; i++)
        printf("counter %zu (%s) overflowed at 0x%" PRIxPTR "\n", calls[i].index, calls[i].name,
               calls[i].program_counter);
    stallmap_counters_close(counters);
}
