/* Stands in for the user's command towards whoever started us: its signals and its exit status. */
#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t signalled, forward_to;

static bool is_program(pid_t sender)
{
    for (int depth = 0; forward_to > 0 && sender > 1 && depth < 64; depth++) {
        if (sender == forward_to)
            return true;
        char path[32], line[256] = "";
        snprintf(path, sizeof path, "/proc/%d/stat", sender);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        const char *name_end = read(fd, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
        close(fd);
        sender = name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
    }
    return false;
}

static bool can_be_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGTRAP || number == SIGSYS || number == SIGABRT;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    if (can_be_fault(number) && (info->si_code > 0 || info->si_pid == getpid())) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (info->si_code > 0) {
        /* What the terminal sends reaches the whole process group already, but for a session leader's
         * hang-up. An alarm was set before we started, for the command. */
        signalled = 1;
        if (forward_to > 0 && (number == SIGALRM || (number == SIGHUP && getsid(0) == getpid())))
            kill(forward_to, number);
    } else if (!is_program(info->si_pid)) { /* what the program sends to its group, it has got already */
        signalled = 1;
        if (forward_to > 0)
            kill(forward_to, number);
    }
    errno = saved;
}

void cli_catch_signals(pid_t child)
{
    static const int left_alone[] = {SIGCHLD, SIGCONT,  SIGTSTP, SIGTTIN, SIGTTOU,
                                     SIGURG,  SIGWINCH, SIGPIPE, SIGXFSZ};
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART}, before;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof left_alone / sizeof *left_alone; i++)
        sigdelset(&action.sa_mask, left_alone[i]);
    forward_to = child;
    /* The library, or a sanitizer, may be handling a fault already. */
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&action.sa_mask, number) == 1 && sigaction(number, NULL, &before) == 0 &&
            !(can_be_fault(number) && before.sa_flags & SA_SIGINFO))
            sigaction(number, &action, NULL);
    /* An inherited "ignore" would discard the child's status; a closed pipe is a write error. */
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
}

static void do_nothing(int number)
{
    (void)number;
}

/* A command would inherit "ignore", but not a handler. */
void cli_survive_size_limit(void)
{
    if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);
}

bool cli_was_signalled(void)
{
    return signalled;
}

void cli_raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int cli_start_status(const struct stallmap_error *error)
{
    return error->code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

int cli_end_like(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    fflush(NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* our core would overwrite the program's */
    signal(number, SIG_DFL);
    raise(number);
    return 128 + number;
}
