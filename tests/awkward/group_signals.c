/* group_signals NUMBER...: it and then a child send each signal to their group. Prints how often each came.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t received[NSIG];

static void count(int number)
{
    received[number]++;
}

static void send_all(char **numbers)
{
    for (; *numbers; numbers++)
        kill(0, atoi(*numbers));
    usleep(200000);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        signal(atoi(argv[i]), count);
    send_all(argv + 1);
    if (fork() == 0) {
        send_all(argv + 1);
        _exit(0);
    }
    wait(NULL);
    for (int i = 1; i < argc; i++)
        printf("%d\n", received[atoi(argv[i])]);
    return 0;
}
