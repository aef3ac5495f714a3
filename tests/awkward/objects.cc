// Waits on a block from each form of new, and runs out of memory in each way.
#include <cstdint>
#include <cstdio>
#include <new>

struct alignas(128) Wide {
    uint64_t words[16];
};

constexpr size_t WORDS = 1 << 21;

__attribute__((noinline)) uint64_t *new_plain()
{
    return new uint64_t[WORDS]();
}

__attribute__((noinline)) Wide *new_aligned()
{
    return new (std::nothrow) Wide[WORDS / 16]();
}

__attribute__((noinline)) uint64_t probe(const uint64_t *words, uint64_t state)
{
    for (int i = 0; i < 600000; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        state += words[(state >> 33) % WORDS];
    }
    return state;
}

static void run_out_of_memory()
{
    static int handled;
    static char *volatile kept;
    volatile size_t too_much = size_t(1) << 60;
    std::set_new_handler([] {
        handled++;
        throw std::bad_alloc();
    });
    try {
        kept = new char[too_much];
    } catch (const std::bad_alloc &) {
        std::printf("caught after %d\n", handled);
    }
}

int main(int count, char **)
{
    if (count > 1)
        run_out_of_memory();
    uint64_t *plain = new_plain();
    uint64_t state = probe(plain, 1);
    delete[] plain;
    Wide *aligned = new_aligned();
    std::printf("%lu\n", probe(aligned->words, state));
    delete[] aligned;
    return 3;
}
