/* Sums three fields of accounts chosen at random. They lie on three cache lines unless FIXED is defined. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { ACCOUNTS = 1 << 20 };

struct account {
#ifdef FIXED
    long balance, credit, fees;
    char name[120], address[112];
#else
    long balance;
    char name[120];
    long credit;
    char address[112];
    long fees;
#endif
};

static struct account *open_accounts(void)
{
    struct account *accounts = aligned_alloc(64, ACCOUNTS * sizeof *accounts);
    for (long i = 0; accounts && i < ACCOUNTS; i++)
        accounts[i] = (struct account){.balance = i, .credit = 100, .fees = 3};
    return accounts;
}

static long available(const struct account *account)
{
    return account->balance + account->credit - account->fees;
}

int main(void)
{
    struct account *accounts = open_accounts();
    if (!accounts)
        return 1;
    uint64_t random = 1;
    long sum = 0;
    for (long i = 0; i < 40000000; i++) {
        random = random * 6364136223846793005u + 1;
        sum += available(&accounts[(random >> 33) % ACCOUNTS]);
    }
    printf("%ld\n", sum);
    free(accounts);
    return 0;
}
