/* migrate PID: moves a process's pages from node 1 to node 0. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    unsigned long from = 1 << 1, to = 1 << 0;
    return argc != 2 || syscall(SYS_migrate_pages, atoi(argv[1]), 64, &from, &to) < 0;
}
