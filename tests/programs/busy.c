/* busy SECONDS [crash | allocate [COUNT]]: reads `table` at random for that long. */
#include "common.h"

#include <signal.h>
#include <sys/resource.h>

enum { WORDS = 1 << 21 };
static uint64_t table[WORDS];

int main(int argc, char **argv)
{
    const char *mode = argc > 2 ? argv[2] : "";
    probe(memset(table, 1, sizeof table), WORDS, argc > 1 ? atof(argv[1]) : 0);
    if (!strcmp(mode, "crash")) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        raise(SIGSEGV);
    }
    /* More reports than the tracker's rings can hold. */
    int count = argc > 3 ? atoi(argv[3]) : 2000000;
    for (int i = 0; !strcmp(mode, "allocate") && i < count; i++) {
        void *volatile block = malloc(2048);
        free(block);
    }
    puts("finished");
    return 0;
}
