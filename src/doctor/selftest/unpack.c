#include "base/error.h"
#include "doctor/selftest/selftest.h"

#include <fcntl.h>
#include <sys/stat.h>

extern const unsigned char selftest_program[];
extern const unsigned long selftest_program_size;

int unpack_workloads(char path[PATH_MAX], struct stallmap_error *error)
{
    const char *folder = secure_getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    snprintf(path, PATH_MAX, "%s/stallmap-selftest-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    errno = fd < 0 ? errno : ENOSPC; /* for a short write */
    bool ready = fd >= 0 &&
                 write(fd, selftest_program, selftest_program_size) == (ssize_t)selftest_program_size &&
                 fchmod(fd, S_IRWXU) == 0 && access(path, X_OK) == 0;
    int cause = errno;
    if (fd >= 0)
        close(fd);
    if (fd >= 0 && !ready)
        unlink(path);
    return ready ? 0 : fail_errno(error, cause, "cannot put a program in %s (TMPDIR names another)", folder);
}
