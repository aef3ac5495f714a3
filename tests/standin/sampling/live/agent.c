/* Linked into a workload that standin.counted() has instrumented, to pick operations evenly by their number.
 *
 * Before each memory access the workload puts the address in r10, moves a cursor on by the instructions since
 * the last access, and reads the byte there. The cursor runs into a guard page at the chosen operation. So
 * the workload gains no branch, and its registers and stack stay as they were. */
#define _GNU_SOURCE
#include "log.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { RUNWAY = 1 << 20, GUARD = 1 << 16, LEAST_GAP = 256, WANTED_NANOSECONDS = 60000 };
enum { READS = 1, WRITES = 2 };

static const uint8_t probe[] = {0x45, 0x0f, 0xb6, 0x1b,
                                0x0f, 0x1f, 0x80}; /* movzbl (%r11),%r11d; nopl X(%rax) */

_Thread_local uint8_t *standin_cursor; /* starts at 0, which faults too */
static _Thread_local struct pace {
    uint64_t time, gap, usual_gap, seed;
    uint32_t pid, tid;
} pace;
static uint8_t *guard;
static struct operation_log *shared;

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* The displacement of the nop tells the direction and the length of the instruction after it. */
static void log_operation(const greg_t *registers, uint64_t time)
{
    uint32_t description;
    memcpy(&description, (const uint8_t *)registers[REG_RIP] + sizeof probe, sizeof description);
    struct act act = {ACT_ARITHMETIC,
                      pace.pid,
                      pace.tid,
                      .cpu = sched_getcpu(),
                      .ip = registers[REG_RIP],
                      .time = time,
                      .ticks = __builtin_ia32_rdtsc(),
                      .operations = pace.gap};
    if ((uint8_t *)registers[REG_R11] == guard) {
        act.kind = description & READS ? ACT_LOAD : ACT_STORE;
        act.modifies = description & READS && description & WRITES;
        act.ip += sizeof probe + sizeof description;
        act.length = description >> 2;
        act.address = registers[REG_R10];
    }
    uint64_t index = shared->claimed++;
    if (index < LOG_CAPACITY) {
        shared->items[index].act = act;
        shared->items[index].ready = true;
    }
}

static void take_fault(int number, siginfo_t *info, void *context)
{
    (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (memcmp((const void *)registers[REG_RIP], probe, sizeof probe) != 0) {
        signal(number, SIG_DFL);
        return;
    }
    uint64_t time = now();
    if (standin_cursor < guard)
        pace = (struct pace){time, .usual_gap = LEAST_GAP, .seed = 1, .pid = getpid(), .tid = gettid()};
    else
        log_operation(registers, time);
    if (time - pace.time < WANTED_NANOSECONDS && pace.usual_gap < RUNWAY / 2)
        pace.usual_gap += pace.usual_gap / 8;
    else if (pace.usual_gap > LEAST_GAP)
        pace.usual_gap -= pace.usual_gap / 8;
    pace.time = time;
    pace.seed = pace.seed * 6364136223846793005u + 1;
    pace.gap = pace.usual_gap / 2 + (pace.seed >> 33) % pace.usual_gap;
    standin_cursor = guard - pace.gap;
    registers[REG_R11] = (greg_t)standin_cursor;
}

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv(STANDIN_LOG);
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    /* Untouched, all its pages are the one page of zeroes. */
    uint8_t *runway =
        mmap(NULL, RUNWAY + GUARD, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (shared == MAP_FAILED || runway == MAP_FAILED || mprotect(runway + RUNWAY, GUARD, PROT_NONE) != 0)
        abort();
    close(fd);
    guard = runway + RUNWAY;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = take_fault, .sa_flags = SA_SIGINFO}, NULL);
}
