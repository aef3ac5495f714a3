// Per-thread counters side by side in one vector.
#include "common.h"

#include <atomic>
#include <thread>
#include <vector>

namespace tally
{
struct Base {
    long unused;
};
struct Counter : Base {
    std::atomic<long> hits;
};

NOINLINE void work(std::vector<Counter> &counters, int which)
{
    pin_to_nth_cpu(which);
    // The first two that share a line.
    size_t first = (uintptr_t)&counters[0].hits / 64 != (uintptr_t)&counters[1].hits / 64;
    FOR_SECONDS(0.3)
    for (int i = 0; i < 5000; i++)
        counters[first + which].hits.fetch_add(1, std::memory_order_relaxed);
}
} // namespace tally

int main()
{
    std::vector<tally::Counter> counters(4); // the allocating line
    std::thread a(tally::work, std::ref(counters), 0), b(tally::work, std::ref(counters), 1);
    a.join();
    b.join();
}
