/* Boots the stand-in before the command's main. STANDIN is "MACHINE KERNEL PARANOID", and the sysroot is
 * written to STANDIN_ROOT. With STANDIN_LOG set, the run is live. */
#include "base/error.h"
#include "doctor/selftest/selftest.h"
#include "live/log.h"
#include "sample/live/session.h"
#include "standin.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int ends[2];

static void *serve(void *unused)
{
    for (struct act act; read(ends[0], &act, sizeof act) == sizeof act;) {
        standin_perform(&act);
        send(ends[0], "", 1, MSG_NOSIGNAL);
    }
    return unused;
}

int __real_session_drain(struct session *session, const struct record_sink *sink,
                         struct stallmap_error *error);

int __wrap_session_drain(struct session *session, const struct record_sink *sink,
                         struct stallmap_error *error)
{
    standin_catch_up();
    return __real_session_drain(session, sink, error);
}

/* The self-test records $STANDIN_WORKLOADS, a build whose operations we can sample, and then removes it. */
int __wrap_unpack_workloads(char path[PATH_MAX], struct stallmap_error *error)
{
    const char *program = getenv("STANDIN_WORKLOADS");
    snprintf(path, PATH_MAX, "%s", program ? program : "");
    return program ? 0 : fail(error, ENOENT, "left out");
}

__attribute__((constructor)) static void boot(void)
{
    static char machine[32], kernel[16];
    char paranoid[16], number[16];
    const char *wanted = getenv("STANDIN"), *root = getenv("STANDIN_ROOT");
    if (!wanted || !root || sscanf(wanted, "%31s %15s %15s", machine, kernel, paranoid) != 3 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0) {
        fputs("set STANDIN to something like \"zen4 6.14 2\", and STANDIN_ROOT to a scratch folder\n",
              stderr);
        exit(99);
    }
    if (getenv(STANDIN_LOG))
        standin_go_live(getenv(STANDIN_LOG));
    standin_boot(&(struct standin_setup){machine, kernel, (int)strtol(paranoid, NULL, 10), 0}, root);
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    snprintf(number, sizeof number, "%d", ends[1]);
    setenv(STANDIN_SOCKET, number, 1);

    sigset_t all, usual;
    pthread_t server;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    pthread_create(&server, NULL, serve, NULL);
    pthread_detach(server);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
}
