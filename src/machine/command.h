/* More control over a held command than the public functions give. */
#ifndef MACHINE_COMMAND_H
#define MACHINE_COMMAND_H

#include <stallmap/command.h>

enum { STREAMS = 3 };

/* As stallmap_command_prepare. With `streams`, the command has those for its stdin, stdout and stderr, and
 * leads a process group of its own. */
int command_prepare(char *const *arguments, char *const *environment, const int *streams,
                    struct stallmap_command **command, struct stallmap_error *error);

/* Becomes readable when the command ends. Negative where the kernel has no such descriptor. */
int command_exit_descriptor(const struct stallmap_command *command);
/* Once it has ended: the most memory that one of its processes held, counting the copy of us before exec. */
uint64_t command_peak_bytes(const struct stallmap_command *command);

#endif
