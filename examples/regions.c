/* Counts in nested regions of two threads, and prints the summary: regions [text|json|csv]
 * cc regions.c -pthread -lstallmap-count */
#include <pthread.h>
#include <stallmap/regions.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 2, BYTES = 1 << 20, PASSES = 3 };

static struct stallmap_regions *regions;
static volatile char tables[THREADS][BYTES];

static void *work(void *argument)
{
    volatile char *table = argument;
    stallmap_region_begin(regions, "work", NULL);

    stallmap_region_begin(regions, "fill", NULL);
    for (size_t i = 0; i < BYTES; i++)
        table[i] = 1;
    stallmap_region_end(regions, "fill", NULL);

    for (int pass = 0; pass < PASSES; pass++) {
        stallmap_region_begin(regions, "update", NULL);
        for (size_t i = 0; i < BYTES; i++)
            table[i]++;
        stallmap_region_end(regions, "update", NULL);
    }

    stallmap_region_end(regions, "work", NULL);
    return NULL;
}

int main(int argc, char **argv)
{
    const char *choice = argc > 1 ? argv[1] : "text";
    enum stallmap_format format = strcmp(choice, "json") == 0  ? STALLMAP_FORMAT_JSON
                                  : strcmp(choice, "csv") == 0 ? STALLMAP_FORMAT_CSV
                                                               : STALLMAP_FORMAT_TEXT;
    struct stallmap_error error;
    struct stallmap_counters_options options = {.struct_size = sizeof options, .allow_missing = true};
    if (stallmap_regions_open("page-faults,cycles", &options, &regions, &error) < 0)
        return fprintf(stderr, "%s\n", error.message), 1;

    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)tables[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    int status = stallmap_regions_write(regions, format, stdout, NULL);
    stallmap_regions_close(regions);
    return status < 0;
}
