// Orders and customers, each read as often as the other, come from one pool of the kind that argv[1] names.
#include <cstdlib>
#include <cstring>
#include <memory_resource>
#include <new>
#include <obstack.h>
#include <string_view>
#include <vector>

#define NOINLINE __attribute__((noinline))
#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

enum { COUNT = 1 << 17, STEPS = 1000000 };

struct Order {
    long id;
    char note[104];
    long total;
};

struct Customer {
    char name[88];
    long visits;
};

struct Arena {
    char *top, *end;
};

alignas(long) static char storage[COUNT * (sizeof(Order) + sizeof(Customer))];

static NOINLINE void *arena_alloc(Arena *arena, size_t size)
{
    enum { CHUNK = 1 << 20 };
    if (arena->end - arena->top < long(size)) {
        arena->top = static_cast<char *>(malloc(CHUNK));
        arena->end = arena->top + CHUNK;
    }
    return (arena->top += size) - size;
}

// Nothing in its name tells what it is.
static NOINLINE void *take(Arena *from, size_t size)
{
    enum { SIZE = 1 << 16, LINK = 16 };
    if (from->end - from->top < long(size)) {
        from->top = static_cast<char *>(malloc(SIZE)) + LINK;
        from->end = from->top + SIZE - LINK;
    }
    return (from->top += size) - size;
}

static unsigned long next(unsigned long &x, long sum)
{
    return (x = x * 6364136223846793005ul + 1 + (sum & 1)) >> 47;
}

static NOINLINE long visit(Order **orders, Customer **customers)
{
    unsigned long x = 1;
    long sum = 0;
    for (long n = 0; n < STEPS; n++) {
        sum += orders[next(x, sum)]->total;
        sum += customers[next(x, sum)]->visits;
    }
    return sum;
}

static NOINLINE long visit(const Order *orders, const Customer *customers)
{
    unsigned long x = 1;
    long sum = 0;
    for (long n = 0; n < STEPS; n++) {
        sum += orders[next(x, sum)].total;
        sum += customers[next(x, sum)].visits;
    }
    return sum;
}

template <class Allocate> static long one_by_one(Allocate allocate)
{
    std::vector<Order *> orders;
    std::vector<Customer *> customers;
    for (long i = 0; i < COUNT; i++) {
        orders.push_back(new (allocate(sizeof(Order))) Order{});
        customers.push_back(new (allocate(sizeof(Customer))) Customer{});
    }
    return visit(orders.data(), customers.data());
}

static NOINLINE long sweep(const Order *orders)
{
    long sum = 0;
    for (long round = 0; round < 2000; round++)
        for (long i = 0; i < COUNT; i++)
            sum += orders[i].total ^ round;
    return sum;
}

// No pool: one array, which starts some way into its block.
static NOINLINE long behind_header(size_t header)
{
    char *block = static_cast<char *>(malloc(header + COUNT * sizeof(Order)));
    memset(block, 1, header + COUNT * sizeof(Order));
    return sweep(reinterpret_cast<Order *>(block + header));
}

int main(int argc, char **argv)
{
    std::string_view kind = argv[1];
    Arena arena = {};
    obstack stack;
    obstack_init(&stack);
    std::pmr::monotonic_buffer_resource buffer;
    if (kind == "arena")
        return one_by_one([&](size_t size) { return arena_alloc(&arena, size); }) == 1;
    if (kind == "unnamed")
        return one_by_one([&](size_t size) { return take(&arena, size); }) == 1;
    if (kind == "obstack")
        return one_by_one([&](size_t size) { return obstack_alloc(&stack, size); }) == 1;
    if (kind == "static") {
        char *top = storage;
        return one_by_one([&](size_t size) { return (top += size) - size; }) == 1;
    }
    if (kind == "header")
        return behind_header(100 * argc) == 1;
    std::pmr::vector<Order> orders(COUNT, &buffer);
    std::pmr::vector<Customer> customers(COUNT, &buffer);
    return visit(orders.data(), customers.data()) == 1;
}
