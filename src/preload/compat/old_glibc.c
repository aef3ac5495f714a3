/* Functions that glibc 2.28 does not export under these names. Each preloaded library has its own copy. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#if __GLIBC_PREREQ(2, 33) /* older headers turn these two into calls that every glibc has */

int stat(const char *restrict path, struct stat *restrict status)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

int fstat(int descriptor, struct stat *status)
{
    return (int)syscall(SYS_fstat, descriptor, status);
}

#endif

pid_t gettid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

#if __GLIBC_PREREQ(2, 38) /* its headers rename strtoull, for binary literals that we never read */

unsigned long long old_strtoull(const char *text, char **end, int base) __asm__("strtoull");
unsigned long long new_strtoull(const char *text, char **end, int base) __asm__("__isoc23_strtoull");

unsigned long long new_strtoull(const char *text, char **end, int base)
{
    return old_strtoull(text, end, base);
}

#endif
