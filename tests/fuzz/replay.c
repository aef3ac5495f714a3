/* replay FILE...: takes libFuzzer's place, and gives the target each file, whole, cut short and damaged. */
#include "fuzz.h"

#define MOST_BYTES (1 << 20)
#define VARIANTS 200

static uint64_t seed = 1;

static size_t next_below(size_t limit)
{
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (seed >> 16) % limit;
}

/* A copy of the exact size, so that a sanitizer sees any read past the end. */
static void try_copy(const uint8_t *bytes, size_t size, size_t changes)
{
    static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff};
    uint8_t *copy = malloc(size ? size : 1);
    FUZZ_CHECK(copy);
    memcpy(copy, bytes, size);
    for (; size && changes; changes--)
        copy[next_below(size)] = next_below(2) ? (uint8_t)next_below(256) : edges[next_below(sizeof edges)];
    LLVMFuzzerTestOneInput(copy, size);
    free(copy);
}

int main(int argc, char **argv)
{
    static uint8_t bytes[MOST_BYTES];
    try_copy(bytes, 0, 0);
    for (int i = 1; i < argc; i++) {
        FILE *in = fopen(argv[i], "re");
        FUZZ_CHECK(in);
        size_t size = fread(bytes, 1, sizeof bytes, in);
        fclose(in);
        fprintf(stderr, "%s\n", argv[i]);
        try_copy(bytes, size, 0);
        for (int variant = 0; variant < VARIANTS; variant++) {
            try_copy(bytes, next_below(size + 1), 0);
            try_copy(bytes, size, 1 + next_below(4));
        }
    }
    return 0;
}
