/* Samples its own thread, and says which of two arrays the accesses that were sampled went to.
 *
 *     cc -O2 sampler.c -lstallmap */
#include <stallmap/sampler.h>
#include <stdlib.h>

enum { LARGE = 1 << 24, SMALL = 1 << 9 };

static unsigned large[LARGE], small[SMALL];

struct tally {
    unsigned in_large, in_small;
};

static int count(const struct stallmap_sample *sample, void *context)
{
    struct tally *tally = context;
    tally->in_large += sample->address - (uintptr_t)large < sizeof large;
    tally->in_small += sample->address - (uintptr_t)small < sizeof small;
    return 0;
}

static void work(void)
{
    for (unsigned i = 0, at = 1; i < 4000000; i++) {
        at = at * 1664525 + small[i % SMALL]++;
        at += large[at >> 8]++;
    }
}

static int sample_work(struct stallmap_sampler *sampler, struct stallmap_error *error)
{
    struct tally tally = {0};
    if (stallmap_sampler_start(sampler, error) < 0)
        return -1;
    work();
    if (stallmap_sampler_stop(sampler, error) < 0 || stallmap_sampler_read(sampler, count, &tally, error) < 0)
        return -1;

    struct stallmap_sampler_status status = {.struct_size = sizeof status};
    stallmap_sampler_get_status(sampler, &status);
    printf("%s: %llu samples, %llu lost; %u in large, %u in small\n", stallmap_method_name(status.method),
           (unsigned long long)status.samples, (unsigned long long)status.lost, tally.in_large,
           tally.in_small);
    return 0;
}

int main(void)
{
    struct stallmap_sampler_options options = {.struct_size = sizeof options,
                                               .flags = STALLMAP_SAMPLER_MEMORY_ONLY};
    struct stallmap_sampler *sampler = NULL;
    struct stallmap_error error;
    bool failed = stallmap_sampler_open(&options, &sampler, &error) < 0 || sample_work(sampler, &error) < 0;
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    stallmap_sampler_close(sampler);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
