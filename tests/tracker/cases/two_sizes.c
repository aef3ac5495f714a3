/* More small blocks than a budget allows, of two sizes in random order. Only the balances of accounts are
 * read. With an argument the heap is emptied and divided anew every few milliseconds. */
#include <stdlib.h>
#include <time.h>

#define NOINLINE __attribute__((noinline, noipa))

enum { MOST_BLOCKS = 1 << 20, FEW_BLOCKS = 1 << 13 };

struct account {
    long id, balance;
    char owner[120];
};

static void *blocks[MOST_BLOCKS];
static struct account *accounts[MOST_BLOCKS];
static unsigned long seed = 1;

static unsigned long below(unsigned long limit)
{
    seed = seed * 6364136223846793005UL + 1;
    return (seed >> 32) * limit >> 32;
}

static NOINLINE struct account *new_account(void)
{
    struct account *account = malloc(sizeof *account);
    account->balance = 2;
    return account;
}

static NOINLINE char *new_unread(void)
{
    char *text = malloc(168);
    text[0] = '\0';
    return text;
}

/* Without a type, so that only the block can tell what is read. */
static NOINLINE long second_word(const long *words)
{
    return words[1] * 3;
}

int main(int count, char **arguments)
{
    (void)arguments;
    unsigned long total = count > 1 ? FEW_BLOCKS : MOST_BLOCKS, held = 0;
    for (clock_t end = 0; !end || clock() < end; end = end ? end : clock() + CLOCKS_PER_SEC / 2) {
        if (!held || count > 1) {
            for (unsigned long i = 0; held && i < total; i++)
                free(blocks[i]);
            held = 0;
            for (unsigned long i = 0; i < total; i++)
                blocks[i] = below(2) ? (void *)(accounts[held++] = new_account()) : new_unread();
        }
        for (int i = 0; i < 100000; i++)
            seed += second_word((long *)accounts[below(held)]) & 1;
    }
    return 0;
}
