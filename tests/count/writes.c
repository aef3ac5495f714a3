/* writes N: writes to `watched` N times. */
#include <stdlib.h>

static volatile long watched = 1;

int main(int argc, char **argv)
{
    for (long left = argc > 1 ? atol(argv[1]) : 0; left > 0; left--)
        watched = left;
}
