/* A static program can load only libraries built for the very glibc that it holds. So libdw must not find the
 * machine's libdebuginfod. The linker sends every call of dlopen here. */
#include <stddef.h>

void *refuse_dlopen(const char *path, int flags) __asm__("__wrap_dlopen");

void *refuse_dlopen(const char *path, int flags)
{
    (void)path, (void)flags;
    return NULL;
}
