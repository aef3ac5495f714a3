/* read-cost EVENTS: for each line "library" or "bare" on stdin, prints the nanoseconds that one read of 1 or
 * 3 events takes. The bare read asks for the values alone, without the times that scaling needs. */
#include <linux/perf_event.h>
#include <stallmap/counters.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { READS = 20000 };

static double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int open_bare(int count)
{
    static const uint64_t configs[] = {PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN,
                                       PERF_COUNT_SW_PAGE_FAULTS_MAJ};
    int leader = -1;
    for (int i = 0; i < count; i++) {
        struct perf_event_attr attr = {.size = sizeof attr,
                                       .type = PERF_TYPE_SOFTWARE,
                                       .config = configs[i],
                                       .read_format = count > 1 ? PERF_FORMAT_GROUP : 0,
                                       .exclude_kernel = 1};
        int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, leader, 0);
        leader = i ? leader : fd;
    }
    return leader;
}

int main(int argc, char **argv)
{
    int count = argc > 1 && *argv[1] == '3' ? 3 : 1, fd = open_bare(count);
    struct stallmap_counters *counters;
    if (stallmap_counters_open(count > 1 ? "faults,minor-faults,major-faults" : "faults", NULL, &counters,
                               NULL) ||
        stallmap_counters_start(counters, NULL))
        return 1;
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        struct stallmap_count counts[3];
        uint64_t words[4];
        double start = nanoseconds();
        for (int i = 0; i < READS; i++)
            if (*line == 'l' ? stallmap_counters_read(counters, counts, 3, NULL)
                             : read(fd, words, sizeof words) < 0)
                return 1;
        printf("%f\n", (nanoseconds() - start) / READS);
    }
    stallmap_counters_close(counters);
}
