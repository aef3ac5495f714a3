/* A dynamic 32-bit program that can be built without 32-bit headers. */
#ifndef STEPS
#define STEPS 10000000
#endif

int puts(const char *text);
void exit(int status);

__attribute__((force_align_arg_pointer)) void _start(void)
{
    for (volatile int i = 0; i < STEPS; i++)
        ;
    puts("32 bits");
    exit(3);
}
