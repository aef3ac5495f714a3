/* A command that is held just before exec, so that measuring can be set up from its first instruction. */
#ifndef STALLMAP_COMMAND_H
#define STALLMAP_COMMAND_H

#include <stallmap/base.h>
#include <sys/types.h>

struct stallmap_command;

struct stallmap_command_result {
    size_t struct_size;
    int wait_status;                     /* as waitpid gives it */
    double user_seconds, system_seconds; /* with the descendants that it waited for */
    uint64_t page_faults;                /* likewise */
};

/* Forks. The child keeps the caller's descriptors, signal mask and ignored signals. `environment` may be
 * NULL for the caller's. */
STALLMAP_API int stallmap_command_prepare(char *const *arguments, char *const *environment,
                                          struct stallmap_command **command, struct stallmap_error *error);
/* A command that was never started is reaped; one that still runs is left running. */
STALLMAP_API void stallmap_command_free(struct stallmap_command *command);

STALLMAP_API pid_t stallmap_command_pid(const struct stallmap_command *command);

/* Lets it exec, searching PATH. Fails with exec's errno, such as -ENOENT. */
STALLMAP_API int stallmap_command_start(struct stallmap_command *command, struct stallmap_error *error);

/* Waits up to `timeout_ms` (-1: without limit). Returns true, and fills `result` unless it is NULL, once
 * the command has ended. A signal may cut a limited wait short. */
STALLMAP_API bool stallmap_command_wait(struct stallmap_command *command, int timeout_ms,
                                        struct stallmap_command_result *result);

#endif
