#include "process/malloc_chunk.h"
#include "unit/unit.h"

#include <unistd.h>

enum { BLOCKS = 20000 };

/* These reach glibc even under a sanitizer. */
void *__libc_malloc(size_t size); // NOLINT(bugprone-reserved-identifier)
void __libc_free(void *block);    // NOLINT(bugprone-reserved-identifier)

static struct process self;

static void blocks_are_found_among_data_that_looks_like_sizes(void **unused)
{
    (void)unused;
    static uint64_t *blocks[BLOCKS], sizes[BLOCKS];
    uint64_t seed = 1;
    for (size_t i = 0; i < BLOCKS; i++) {
        blocks[i] = __libc_malloc(sizes[i] = 8 + random_below(&seed, 500));
        for (size_t word = 0; word < sizes[i] / 8; word++)
            blocks[i][word] = random_below(&seed, 4) ? (uintptr_t)blocks[i / 2] : random_below(&seed, 1000);
    }
    size_t right = 0;
    for (size_t i = 0; i < BLOCKS; i++) {
        struct malloc_chunk chunk;
        if (!chunk_around(&self, (uintptr_t)blocks[i] + random_below(&seed, sizes[i]), &chunk))
            continue;
        assert_int_equal(chunk.start, (uintptr_t)blocks[i]);
        right += chunk.usable_size == chunk_size_for(sizes[i]);
    }
    assert_in_range(right, BLOCKS * 98 / 100, BLOCKS);
    for (size_t i = 0; i < BLOCKS; i++)
        __libc_free(blocks[i]);
}

static void other_memory_has_no_chunks(void **unused)
{
    (void)unused;
    static uint64_t words[4096];
    for (uint64_t kind = 0; kind < 3; kind++) {
        for (size_t i = 0; i < COUNT_OF(words); i++)
            words[i] = kind == 2 ? (uintptr_t)&words[i] : kind;
        assert_false(chunk_around(&self, (uintptr_t)&words[2048], &(struct malloc_chunk){0}));
    }
    assert_false(chunk_around(&self, 8, &(struct malloc_chunk){0}));
}

int main(void)
{
    self.pid = (uint32_t)getpid();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_found_among_data_that_looks_like_sizes),
        cmocka_unit_test(other_memory_has_no_chunks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
