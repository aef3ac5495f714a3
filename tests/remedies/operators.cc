// Every form of new and delete on pooled blocks: see subject.h.
#include "subject.h"

#include <new>

struct alignas(256) Wide {
    char bytes[40];
};

template <typename Make> static NOINLINE void *make_one(Make make)
{
    void *volatile block = make();
    return block;
}

// Whether two blocks of one site are `spacing` apart, and the second is reused once it is deleted.
template <typename Make, typename Drop>
static NOINLINE bool is_pooled(ptrdiff_t spacing, Make make, Drop drop)
{
    char *blocks[3];
    for (volatile int i = 0; i < 3; i = i + 1) {
        blocks[i] = static_cast<char *>(make_one(make));
        void *volatile between = malloc(spacing);
        (void)between;
        if (i == 1)
            drop(blocks[1]);
    }
    heat(blocks[0]);
    return blocks[1] - blocks[0] == spacing && blocks[2] == blocks[1];
}

int main()
{
    bool pooled = is_pooled(
        48, [] { return operator new(40); }, [](void *block) { operator delete(block, 40); });
    pooled &= is_pooled(
        48, [] { return operator new[](40, std::nothrow); }, [](void *block) { operator delete[](block); });
    pooled &= is_pooled(
        256, [] { return new Wide; }, [](void *block) { delete static_cast<Wide *>(block); });
    try {
        void *volatile block = operator new(SIZE_MAX / 4);
        return block ? 1 : 2;
    } catch (const std::bad_alloc &) {
        sleep_unless(pooled);
    }
}
