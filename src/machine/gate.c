#include "machine/gate.h"

#include "machine/files.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

int gate_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
    attr->size = sizeof *attr;
    return above_standard_streams(
        (int)syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC));
}

int gate_ioctl(int fd, unsigned long request, unsigned long argument)
{
    return ioctl(fd, request, argument) < 0 ? -errno : 0;
}

ssize_t gate_read(int fd, void *buffer, size_t size)
{
    ssize_t length = read(fd, buffer, size);
    return length < 0 ? -errno : length;
}

int gate_map(int fd, size_t size, off_t offset, void **mapping)
{
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
    *mapping = mapped == MAP_FAILED ? NULL : mapped;
    return *mapping ? 0 : -errno;
}

void gate_unmap(void *mapping, size_t size)
{
    if (mapping)
        munmap(mapping, size);
}

void gate_close(int fd)
{
    if (fd >= 0)
        close(fd);
}
