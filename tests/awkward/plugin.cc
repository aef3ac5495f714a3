// A plugin with its own new and delete, which must be used as a pair. NAME tells its builds apart.
#include <cstdint>
#include <cstdlib>

#define JOIN(a, b) a##b
#define NAMED(prefix, name) JOIN(prefix, name)

constexpr size_t WORDS = 1 << 21, HEADER = 64;

void *operator new[](size_t size)
{
    return static_cast<char *>(std::malloc(size + HEADER)) + HEADER;
}

void operator delete[](void *block) noexcept
{
    std::free(static_cast<char *>(block) - HEADER);
}

extern "C" __attribute__((noinline)) uint64_t *NAMED(new_, NAME)()
{
    return new uint64_t[WORDS]();
}

extern "C" uint64_t run_plugin(uint64_t state)
{
    uint64_t *words = NAMED(new_, NAME)();
    for (int i = 0; i < 1500000; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        state += words[(state >> 33) % WORDS];
    }
    delete[] words;
    return state;
}
