// A comment gives the type of the block that its line allocates. With "?", none will do as well.
#include <atomic>
#include <map>
#include <memory>
#include <vector>

#define APART __attribute__((noinline))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

namespace shop
{
struct Counter {
    std::atomic<long> hits{0};
    long misses = 0;
};
struct Shape {
    virtual ~Shape() = default;
    long id = 1;
};
struct Circle : Shape {
    APART Circle()
    {
        KEEP(this);
    }
    double x, y;
};
struct Square : Shape {
    double x = 1, y = 2;
};
struct Owner {
    APART explicit Owner(size_t count)
    {
        counters = new Counter[count]; // shop::Counter
    }
    long size, spare = 0;
    Counter *counters;
};
struct Closing {
    ~Closing()
    {
        KEEP(this);
    }
    long first, second;
};
} // namespace shop
using namespace shop;

volatile size_t amount = 6;

APART void containers()
{
    std::vector<Counter> counters(amount); // shop::Counter
    KEEP(counters.data());
    std::vector<double> growing;
    growing.push_back(amount); // double
    KEEP(growing.data());
    std::map<int, long> ordered;
    long &value = ordered[amount]; // std::_Rb_tree_node<.*>
    KEEP(&value);
    auto unique = std::make_unique<Counter>(); // shop::Counter
    KEEP(unique.get());
    auto many = std::make_unique<Counter[]>(amount); // shop::Counter
    KEEP(many.get());
    auto counted = std::make_shared<Counter>(); // std::_Sp_counted_ptr_inplace<shop::Counter.*>
    KEEP(counted.get());
}

APART void expressions()
{
    Counter *one = new Counter; // shop::Counter
    KEEP(one);
    Shape *circle = new Circle; // shop::Circle
    KEEP(circle);
    Shape *square = new Square; // shop::Square?
    KEEP(square);
    Owner *owner = new Owner(amount); // shop::Owner
    KEEP(owner);
    int *numbers = new int[amount]; // int
    KEEP(numbers);
    std::unique_ptr<Counter[]> held(new Counter[amount]); // shop::Counter
    KEEP(held.get());
    Closing *closing = new Closing[amount]; // shop::Closing\[\]
    KEEP(closing);
}

int main()
{
    containers();
    expressions();
}
