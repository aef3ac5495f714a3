#include "machine/command.h"

#include "base/error.h"
#include "base/sized.h"
#include "machine/files.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

struct stallmap_command {
    pid_t pid;
    int gate;     /* our end of the socket that the child waits on; -1 once it was let go */
    int exit_fd;  /* a pidfd, or negative where the kernel has none */
    bool running; /* it has passed exec */
    bool ended;
    struct stallmap_command_result result;
    uint64_t peak_bytes;
    char name[];
};

static _Noreturn void become_command(int gate, char *const *arguments, char *const *environment)
{
    char go;
    ssize_t length;
    while ((length = read(gate, &go, 1)) < 0 && errno == EINTR)
        ;
    if (length == 1) {
        execvpe(arguments[0], arguments, environment ? environment : environ);
        int cause = errno;
        send(gate, &cause, sizeof cause, MSG_NOSIGNAL);
    }
    _exit(127);
}

/* Any of the descriptors may itself be 0, 1 or 2, so all are first copied out of the way. Returns the gate.
 */
static int take_streams(const int *streams, int gate)
{
    int copies[STREAMS];
    gate = fcntl(gate, F_DUPFD_CLOEXEC, STREAMS);
    for (int i = 0; i < STREAMS; i++)
        copies[i] = fcntl(streams[i], F_DUPFD_CLOEXEC, STREAMS);
    for (int i = 0; i < STREAMS; i++)
        if (dup2(copies[i], i) < 0)
            _exit(127);
    setpgid(0, 0);
    return gate;
}

int command_prepare(char *const *arguments, char *const *environment, const int *streams,
                    struct stallmap_command **command, struct stallmap_error *error)
{
    if (!arguments || !arguments[0])
        return fail(error, EINVAL, "no command was given");
    size_t name_size = strlen(arguments[0]) + 1;
    struct stallmap_command *held = calloc(1, sizeof *held + name_size);
    if (!held)
        return fail_memory(error);
    memcpy(held->name, arguments[0], name_size);
    int ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (held->pid = fork()) < 0) {
        int status = fail_errno(error, errno, "cannot start %s", held->name);
        close_pointed_to(&ends[0]);
        close_pointed_to(&ends[1]);
        free(held);
        return status;
    }
    if (held->pid == 0) {
        close(ends[0]);
        become_command(streams ? take_streams(streams, ends[1]) : ends[1], arguments, environment);
    }
    close(ends[1]);
    held->gate = above_standard_streams(ends[0]);
    held->exit_fd = above_standard_streams((int)syscall(SYS_pidfd_open, held->pid, 0));
    *command = held;
    return 0;
}

int stallmap_command_prepare(char *const *arguments, char *const *environment,
                             struct stallmap_command **command, struct stallmap_error *error)
{
    return command_prepare(arguments, environment, NULL, command, error);
}

int command_exit_descriptor(const struct stallmap_command *command)
{
    return command->exit_fd;
}

uint64_t command_peak_bytes(const struct stallmap_command *command)
{
    return command->peak_bytes;
}

void stallmap_command_free(struct stallmap_command *command)
{
    if (!command)
        return;
    close_pointed_to(&command->gate);
    if (!command->running && !command->ended) {
        kill(command->pid, SIGKILL);
        stallmap_command_wait(command, -1, NULL);
    }
    close_pointed_to(&command->exit_fd);
    free(command);
}

pid_t stallmap_command_pid(const struct stallmap_command *command)
{
    return command->pid;
}

int stallmap_command_start(struct stallmap_command *command, struct stallmap_error *error)
{
    AUTO_CLOSE int gate = command->gate;
    command->gate = -1;
    int cause = 0;
    if (send(gate, "", 1, MSG_NOSIGNAL) != 1)
        cause = errno;
    else /* A successful exec closes the other end, and nothing is read. */
        while (read(gate, &cause, sizeof cause) < 0 && errno == EINTR)
            ;
    command->running = !cause;
    return cause ? fail_errno(error, cause, "cannot run %s", command->name) : 0;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void reap(struct stallmap_command *command, int flags)
{
    struct rusage usage = {0};
    pid_t reaped;
    while ((reaped = wait4(command->pid, &command->result.wait_status, flags, &usage)) < 0 && errno == EINTR)
        ;
    command->ended = reaped != 0;
    command->peak_bytes = (uint64_t)usage.ru_maxrss << 10;
    command->result.user_seconds = seconds_of(usage.ru_utime);
    command->result.system_seconds = seconds_of(usage.ru_stime);
    command->result.page_faults = (uint64_t)(usage.ru_minflt + usage.ru_majflt);
}

bool stallmap_command_wait(struct stallmap_command *command, int timeout_ms,
                           struct stallmap_command_result *result)
{
    if (!command->ended) {
        /* Without a pidfd this is a plain sleep. */
        if (timeout_ms > 0)
            poll(&(struct pollfd){.fd = command->exit_fd, .events = POLLIN}, 1, timeout_ms);
        reap(command, timeout_ms < 0 ? 0 : WNOHANG);
    }
    if (command->ended && result)
        sized_write(result, &command->result, sizeof command->result);
    return command->ended;
}
