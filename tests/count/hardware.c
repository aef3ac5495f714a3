/* Counts real cycles and prints what it saw as JSON. It needs a PMU. */
#include "check.h"

#include <inttypes.h>
#include <stallmap/overflow.h>
#include <string.h>

enum { READS = 1000, STEPS = 20000000, PERIOD = 20000000 };

static volatile unsigned calls;

static void spin(long steps)
{
    for (volatile long step = 0; step < steps; step++)
        ;
}

static uint64_t cycles_of(struct stallmap_counters *counters)
{
    struct stallmap_count count;
    CHECK(stallmap_counters_read(counters, &count, 1, &error));
    return count.status == STALLMAP_COUNTED ? count.value : 0;
}

static long read_calls_so_far(void)
{
    char text[256] = "";
    FILE *io = fopen("/proc/self/io", "r");
    if (!io || !fread(text, 1, sizeof text - 1, io))
        exit(1);
    fclose(io);
    return strtol(strstr(text, "syscr:") + strlen("syscr:"), NULL, 10);
}

static void note(const struct stallmap_overflow *overflow, void *context)
{
    (void)context;
    calls += overflow->program_counter != 0;
}

int main(void)
{
    struct stallmap_counters *counters;
    CHECK(stallmap_counters_open("cycles:u", NULL, &counters, &error));
    CHECK(stallmap_counters_start(counters, &error));
    spin(STEPS);
    uint64_t once = cycles_of(counters);
    spin(4L * STEPS);
    uint64_t last = cycles_of(counters), four_times = last - once;

    long before = read_calls_so_far(), backwards = 0;
    for (int i = 0; i < READS; i++) {
        uint64_t now = cycles_of(counters);
        backwards += now < last;
        last = now;
    }
    long read_calls = read_calls_so_far() - before;
    CHECK(stallmap_counters_stop(counters, &error));
    uint64_t stopped = cycles_of(counters);

    CHECK(stallmap_overflow_set(counters, 0, PERIOD, note, NULL, &error));
    CHECK(stallmap_counters_start(counters, &error));
    while (cycles_of(counters) < 20 * (uint64_t)PERIOD)
        spin(STEPS / 100);
    CHECK(stallmap_counters_stop(counters, &error));
    printf("{\"once\": %" PRIu64 ", \"four_times\": %" PRIu64 ", \"last\": %" PRIu64 ", \"stopped\": %" PRIu64
           ", \"backwards\": %ld, \"read_calls\": %ld, \"periods\": %" PRIu64 ", \"callbacks\": %u}\n",
           once, four_times, last, stopped, backwards, read_calls, cycles_of(counters) / PERIOD, calls);
    stallmap_counters_close(counters);
}
