/* Spends an equal time in each kind of memory. Arguments: two builds of plugin.c. */
#include "common.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORDS = 1 << 20, BYTES = WORDS * 8, LOCAL_WORDS = 1 << 18 };
#define EACH 0.08

static __thread uint64_t own_table[LOCAL_WORDS];
static uint64_t child_table[WORDS];

static NOINLINE void *xmalloc(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

static NOINLINE uint64_t *new_left(void)
{
    return memset(xmalloc(BYTES), 1, BYTES);
}

static NOINLINE uint64_t *new_right(void)
{
    return memset(xmalloc(BYTES), 2, BYTES);
}

static NOINLINE uint64_t *grow_mapping(void)
{
    void *small = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memset(mremap(small, 4096, BYTES, MREMAP_MAYMOVE), 3, BYTES);
}

static NOINLINE uint64_t *grow_block(void)
{
    void *volatile small = malloc(64);
    return memset(realloc(small, BYTES), 4, BYTES);
}

static NOINLINE uint64_t *map_file(void)
{
    int fd = open("table.bin", O_RDWR | O_CREAT, 0600);
    if (ftruncate(fd, BYTES) != 0)
        abort();
    return memset(mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), 5, BYTES);
}

static NOINLINE void copy_rows(void)
{
    volatile size_t size = BYTES;
    char *to = memset(malloc(BYTES), 6, BYTES), *from = memset(malloc(BYTES), 7, BYTES);
    FOR_SECONDS(EACH)
    {
        memcpy(to, from, size);
        __asm__ volatile("" : : "r"(to) : "memory");
    }
}

static NOINLINE void use_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    uint64_t *(*data)(void) = (uint64_t * (*)(void)) dlsym(plugin, "plugin_data");
    probe(memset(data(), 8, BYTES), WORDS, EACH);
    dlclose(plugin);
}

static void *worker(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    uint64_t on_stack[LOCAL_WORDS];
    probe(memset(on_stack, 9, sizeof on_stack), LOCAL_WORDS, EACH);
    probe(memset(own_table, 10, sizeof own_table), LOCAL_WORDS, EACH);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return probe(memset(child_table, 11, BYTES), WORDS, EACH) == 0;
    uint64_t *left = new_left();
    probe(new_right(), WORDS, EACH);
    probe(grow_mapping(), WORDS, EACH);
    probe(grow_block(), WORDS, EACH);
    probe(map_file(), WORDS, EACH);
    copy_rows();
    use_plugin(argv[1]);
    use_plugin(argv[2]);
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        probe(left, WORDS, EACH);
        execl(argv[0], argv[0], NULL);
    }
    return wait(NULL) < 0;
}
