/* Stands in for the user's command towards whoever started us: its signals and its exit status. */
#include "cli.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t signalled, forward_to;

static void pass_on(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    signalled = 1;
    /* What the terminal sends reaches the whole process group already, but for a session leader's hang-up. */
    bool from_terminal = info->si_code == SI_KERNEL && !(number == SIGHUP && getsid(0) == getpid());
    if (forward_to > 0 && !from_terminal && info->si_pid != forward_to)
        kill(forward_to, number);
    errno = saved;
}

void cli_catch_signals(pid_t child)
{
    static const int numbers[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
    forward_to = child;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &action, NULL);
    /* An inherited "ignore" would discard the child's status; a size limit or closed pipe is a write error.
     */
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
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
