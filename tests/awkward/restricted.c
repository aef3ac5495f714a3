/* Restricts itself in the way that its argument names, and then allocates enough to fill the tracker's rings.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define IF_CALL(name, action) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, action)
#define ALLOW(name) IF_CALL(name, SECCOMP_RET_ALLOW)
#define KILL(name) IF_CALL(name, SECCOMP_RET_KILL_PROCESS)
#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)
#define LEAST LOAD_NUMBER, ALLOW(write), ALLOW(exit), ALLOW(exit_group), ALLOW(brk), ALLOW(futex)
#define KILL_OTHERS BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)
#define PROGRAM(code) (&(struct sock_fprog){sizeof(code) / sizeof *(code), code})

static struct sock_filter least[] = {LEAST, KILL_OTHERS};
static struct sock_filter some[] = {LEAST, ALLOW(mmap), ALLOW(rt_sigreturn), ALLOW(clock_gettime),
                                    KILL_OTHERS};
static struct sock_filter most[] = {
    LOAD_NUMBER,        KILL(gettid),       KILL(sched_getaffinity),
    KILL(timer_create), KILL(nanosleep),    KILL(sigaltstack),
    KILL(getcpu),       KILL(timer_delete), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};

static void *spin(void *unused)
{
    for (volatile long i = 0; i < 30000000; i++)
        ;
    return unused;
}

static _Atomic int spinning;

static void *spin_for_ever(void *unused)
{
    spinning = 1;
    for (;;)
        spin(unused);
}

static void *allocate(void *unused)
{
    for (int i = 0; i < 100000; i++) {
        char *volatile block = malloc(4000);
        free(block);
    }
    return spin(unused);
}

int main(int count, char **arguments)
{
    const char *way = count > 1 ? arguments[1] : "";
    char *volatile early = malloc(4000);
    pthread_t thread;
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (strcmp(way, "strict") == 0) {
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    } else if (strcmp(way, "clock") == 0) {
        prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    } else if (strcmp(way, "some") == 0) {
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, PROGRAM(some));
    } else if (strcmp(way, "all_threads") == 0) {
        pthread_create(&thread, NULL, spin_for_ever, NULL);
        while (!spinning) /* starting a thread takes calls that the filter forbids */
            usleep(1000);
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, PROGRAM(least));
    } else if (strcmp(way, "new_thread") == 0) {
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, PROGRAM(most));
        pthread_create(&thread, NULL, allocate, NULL);
        pthread_join(thread, NULL);
    } else if (syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) != -1 || errno != EINVAL ||
               syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) != -1 || errno != EFAULT) {
        return 1; /* libseccomp asks in this way what the kernel can do */
    }
    allocate(NULL);
    free(early);
    write(1, "done\n", 5);
    syscall(strcmp(way, "strict") == 0 ? SYS_exit : SYS_exit_group, 0);
}
