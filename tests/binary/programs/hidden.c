/* Defines what data.c only declares. */
#include <stdlib.h>

struct hidden {
    long secret[4];
    int more;
};
struct hidden spare_hidden;

struct hidden *new_hidden(void)
{
    return calloc(1, sizeof(struct hidden));
}
