// Blocks of different types that come from one line of source, and reads inside an inlined operator.
#include "common.h"

#include <unordered_map>
#include <vector>

enum { COUNT = 1 << 20, KEYS = 1 << 17 };

struct Record {
    char name[200];
    double score;
};

static NOINLINE uint64_t two_on_a_line()
{
    auto both = std::make_pair(std::vector<long>(COUNT, 1), std::vector<double>(COUNT, 2));
    return probe((uint64_t *)both.first.data(), COUNT, 0.1) +
           probe((uint64_t *)both.second.data(), COUNT, 0.1);
}

static NOINLINE double look_up()
{
    std::unordered_map<uint64_t, Record> records;
    uint64_t state = 1;
    double sum = 0;
    FOR_SECONDS(0.4)
    for (int i = 0; i < 10000; i++)
        sum += records[next_random(&state) % KEYS].score;
    return sum;
}

struct Total {
    uint64_t value;
    void operator+=(const Total &other)
    {
        value += other.value;
    }
};

static NOINLINE uint64_t add_up()
{
    std::vector<Total> parts(COUNT, Total{1});
    Total sum{1};
    FOR_SECONDS(0.2)
    for (int i = 0; i < 10000; i++)
        sum += parts[next_random(&sum.value) % COUNT];
    return sum.value;
}

int main()
{
    return two_on_a_line() == 0 || look_up() != 0 || add_up() == 0;
}
