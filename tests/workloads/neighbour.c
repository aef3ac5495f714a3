/* A busy reader shares a line with a writer that spends nearly all its time computing. */
#include "workload.h"

struct job {
    long limit;
    long progress;
};
static _Alignas(128) volatile struct job job = {.limit = 7};
static _Alignas(128) volatile int done;

static NOINLINE void *read_limit(void *which)
{
    pin_to_nth_cpu((int)(long)which);
    long sum = 0;
    for (long i = scaled(1500000000); i > 0; i--)
        sum += job.limit;
    done = 1;
    return (void *)sum;
}

static NOINLINE void *report_progress(void *which)
{
    pin_to_nth_cpu((int)(long)which);
    uint64_t state = 1;
    for (long step = 0; !done; step++) {
        job.progress = step;
        for (int i = 0; i < 300; i++)
            state ^= next_random(&state);
    }
    return (void *)state;
}

int main(void)
{
    run_two_threads(read_limit, report_progress);
    return 0;
}
