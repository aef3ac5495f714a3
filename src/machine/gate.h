/* The one way to the kernel's performance events. A test replaces the kernel by defining all of these.
 * Each returns a negative errno value on failure. */
#ifndef MACHINE_GATE_H
#define MACHINE_GATE_H

#include <linux/perf_event.h>
#include <stddef.h>
#include <sys/types.h>

/* Returns a close-on-exec descriptor above 2. */
int gate_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd);
int gate_ioctl(int fd, unsigned long request, unsigned long argument);
ssize_t gate_read(int fd, void *buffer, size_t size);
/* Maps shared and writable. */
int gate_map(int fd, size_t size, off_t offset, void **mapping);
void gate_unmap(void *mapping, size_t size);
/* Ignores a negative descriptor. */
void gate_close(int fd);

#endif
