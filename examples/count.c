/* cc count.c -lstallmap-count */
#include <inttypes.h>
#include <stallmap/counters.h>

static volatile char memory[1 << 20];

int main(void)
{
    struct stallmap_counters *counters;
    struct stallmap_count counts[2];
    struct stallmap_error error;
    if (stallmap_counters_open("page-faults,task-clock", NULL, &counters, &error) < 0)
        return fprintf(stderr, "%s\n", error.message), 1;
    stallmap_counters_start(counters, NULL);
    for (size_t i = 0; i < sizeof memory; i++)
        memory[i] = 1;
    stallmap_counters_stop(counters, NULL);
    stallmap_counters_read(counters, counts, 2, NULL);
    printf("%" PRIu64 " page faults in %" PRIu64 " ns\n", counts[0].value, counts[1].value);
    stallmap_counters_close(counters);
}
