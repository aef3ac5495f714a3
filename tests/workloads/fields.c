/* Reads two fields of a 256-byte struct that lie on different cache lines. */
#include "workload.h"

struct order {
    long id;
    long price;
    char note[176];
    long quantity;
    char address[56];
};
enum { ORDERS = 1 << 20 };

static NOINLINE struct order *load_orders(void)
{
    size_t size = ORDERS * sizeof(struct order);
    return memset(aligned_alloc(64, size), 1, size);
}

static NOINLINE uint64_t revenue(const struct order *orders, long count)
{
    uint64_t state = 3;
    while (count--) {
        state += (uint64_t)orders[next_random(&state) % ORDERS].price;
        state += (uint64_t)orders[next_random(&state) % ORDERS].quantity;
    }
    return state;
}

int main(void)
{
    return revenue(load_orders(), scaled(5000000)) == 0;
}
