/* As much of libstdc++ as a small program needs, for a root whose glibc is too old for this machine's. */
#include <stdlib.h>

void *new_object(size_t size) __asm__("_Znwm");
void *new_array(size_t size) __asm__("_Znam");
void delete_object(void *block, size_t size) __asm__("_ZdlPvm");
void delete_array(void *block) __asm__("_ZdaPv");
void throw_length_error(const char *message) __asm__("_ZSt20__throw_length_errorPKc");

void *new_object(size_t size)
{
    return malloc(size);
}

void *new_array(size_t size)
{
    return malloc(size);
}

void delete_object(void *block, size_t size)
{
    (void)size;
    free(block);
}

void delete_array(void *block)
{
    free(block);
}

void throw_length_error(const char *message)
{
    (void)message;
    abort();
}
