/* migrate PID FROM TO: moves a process's pages from one node to another. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    unsigned long from = 1UL << strtol(argv[2], NULL, 10), to = 1UL << strtol(argv[3], NULL, 10);
    return syscall(SYS_migrate_pages, strtol(argv[1], NULL, 10), 64, &from, &to) < 0;
}
