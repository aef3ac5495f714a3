/* Binds a mapping to node 1 and prefers that node for a heap block, though it runs on node 0. Appends to the
 * file "nodes" how many pages of each are on nodes 0, 1 and 2. */
#include "../workloads/workload.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SIZE = 8 << 20, PAGE = 4096 };

static NOINLINE char *new_mapping(void)
{
    char *mapping = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (syscall(SYS_mbind, mapping, SIZE, MPOL_BIND, &(unsigned long){1 << 1}, 64, 0) != 0)
        abort();
    return mapping;
}

static NOINLINE char *new_block(void)
{
    char *block = malloc(SIZE);
    if (!block)
        abort();
    return block;
}

int main(void)
{
    pin_to_nth_cpu(0);
    syscall(SYS_set_mempolicy, MPOL_PREFERRED, &(unsigned long){1 << 1}, 64);
    FILE *out = fopen("nodes", "a");
    char *tables[] = {new_mapping(), new_block()};
    for (int i = 0; i < 2; i++) {
        int pages[3] = {0}, node;
        for (char *page = tables[i]; page < tables[i] + SIZE; page += PAGE) {
            *page = 1;
            syscall(SYS_get_mempolicy, &node, NULL, 0, page, MPOL_F_NODE | MPOL_F_ADDR);
            pages[node]++;
        }
        fprintf(out, "%d %d %d%c", pages[0], pages[1], pages[2], " \n"[i]);
    }
}
