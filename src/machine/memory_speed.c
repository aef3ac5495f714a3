#include "machine/memory_speed.h"

#include "base/error.h"
#include "machine/cpu.h"
#include "machine/topology.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { ROUNDS = 2, LINE = 64, CPUS_PER_L3 = 8, TIMES_L3 = 4 };
#define BYTES_MIN (UINT64_C(256) << 20)
#define READING_TIME (25 * MILLISECOND)
#define HUGE_PAGE (UINT64_C(2) << 20)

struct memory_reader {
    pthread_t thread;
    char *start;
    size_t size;
    bool fills;
    double speed;
};

/* One load for each line leaves the memory as the only limit. Going by CPU time, as samples do, keeps other
 * programs from making the memory look slow. */
static void *read_lines(void *context)
{
    struct memory_reader *reader = context;
    const volatile char *start = reader->start;
    if (reader->fills)
        memset(reader->start, 1, reader->size);
    uint64_t began = thread_cpu_time(), spent = 0, bytes = 0;
    for (size_t size = reader->size; spent < READING_TIME; spent = thread_cpu_time() - began, bytes += size)
        for (size_t at = 0; at < size; at += LINE)
            (void)start[at];
    reader->speed = (double)bytes * (double)SECOND / (double)MAX(spent, 1);
    return NULL;
}

/* Bytes a second with each reader on its own part, which it also fills, so that the part is on its node. */
static uint64_t read_together(struct memory_reader *readers, size_t count, char *memory, size_t size,
                              bool fills)
{
    double speed = 0;
    size_t started = 0;
    for (; started < count; started++) {
        readers[started] = (struct memory_reader){
            .start = memory + size / count * started, .size = size / count, .fills = fills};
        if (pthread_create(&readers[started].thread, NULL, read_lines, &readers[started]) != 0)
            break;
    }
    for (size_t i = 0; i < started; i++) {
        pthread_join(readers[i].thread, NULL);
        speed += readers[i].speed;
    }
    return started == count ? (uint64_t)speed : 0;
}

int memory_speed_measure(struct memory_speed *speed, struct stallmap_error *error)
{
    cpu_set_t allowed;
    size_t count =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : CPU_SETSIZE;
    uint64_t l3 = topology_caches(NULL).level[2],
             room = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    int64_t limit = machine_read_number(NULL, INT64_MAX, "/sys/fs/cgroup/memory.max");
    size_t size =
        MIN(MAX(BYTES_MIN, TIMES_L3 * l3 * howmany(count, CPUS_PER_L3)), MIN(room, (uint64_t)limit) / 4) /
        HUGE_PAGE * HUGE_PAGE;
    if (size < MAX(2 * l3, HUGE_PAGE))
        return fail(error, ENOMEM, "too little memory is allowed to get beyond the caches");
    AUTO_FREE struct memory_reader *readers = calloc(count, sizeof *readers);
    char *memory =
        readers ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    if (memory == MAP_FAILED)
        return fail_memory(error);
    madvise(memory, size, MADV_HUGEPAGE);
    *speed = (struct memory_speed){0};
    bool filled = read_together(readers, count, memory, size, true) > 0;
    /* Other programs can only slow a round down, so the fastest counts. */
    for (int round = 0; filled && round < ROUNDS; round++) {
        uint64_t one = read_together(readers, 1, memory, size, false),
                 all = read_together(readers, count, memory, size, false);
        speed->one_thread = MAX(speed->one_thread, one);
        speed->all_threads = MAX(speed->all_threads, MAX(all, one));
    }
    munmap(memory, size);
    return speed->one_thread ? 0 : fail(error, EAGAIN, "cannot start a thread for each CPU");
}

/* False if the user has no such folder. Root must not leave files in another user's, as under sudo. */
static bool find_kept_file(char path[static PATH_MAX], bool for_writing)
{
    const char *cache = secure_getenv("XDG_CACHE_HOME"),
               *base = cache && *cache ? cache : secure_getenv("HOME");
    struct stat folder;
    if (!base || (for_writing && stat(base, &folder) == 0 && folder.st_uid != geteuid()))
        return false;
    return snprintf(path, PATH_MAX, "%s%s/stallmap/memory-%s-%ld", base, base == cache ? "" : "/.cache",
                    cpu_identify(NULL).id, sysconf(_SC_NPROCESSORS_ONLN)) < PATH_MAX;
}

int memory_speed_keep(struct memory_speed speed, struct stallmap_error *error)
{
    char path[PATH_MAX];
    if (!find_kept_file(path, true))
        return fail(error, ENOENT, "HOME is not a folder of yours");
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
    FILE *file = fopen(path, "we");
    if (file)
        fprintf(file, "%" PRIu64 " %" PRIu64 "\n", speed.one_thread, speed.all_threads);
    return file && fclose(file) == 0 ? 0 : fail_errno(error, errno, "cannot write %s", path);
}

struct memory_speed memory_speed_kept(void)
{
    char path[PATH_MAX], *rest;
    AUTO_FREE char *text = find_kept_file(path, false) ? machine_read(NULL, "%s", path) : NULL;
    if (!text)
        return (struct memory_speed){0};
    uint64_t one = strtoull(text, &rest, 10), all = strtoull(rest, NULL, 10);
    return one && all >= one ? (struct memory_speed){one, all} : (struct memory_speed){0};
}
