// Names and layouts that only C++ has.
#include <algorithm>
#include <string>
#include <vector>

#define APART __attribute__((noinline))

namespace core
{
struct Empty {
};
struct Named {
    virtual ~Named() = default;
    long id = 1;
    static long made;
};
struct Weighed {
    double weight = 2;
};
template <typename T> struct Box : Empty, Named, Weighed {
    T content[3] = {};
    APART std::string label(int width) const
    {
        return std::string(width + id, 'x');
    }
};
Box<short> box;
long Named::made;
} // namespace core

namespace
{
APART void order(std::vector<int> &numbers)
{
    std::sort(numbers.begin(), numbers.end(), [](int a, int b) APART { return a % 7 < b % 7; });
}
} // namespace

int main(int count, char **)
{
    std::vector<int> numbers(count * 50);
    order(numbers);
    return core::box.label(numbers[0]).size();
}
