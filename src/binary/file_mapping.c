#include "binary/file_mapping.h"

#include "base/util.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

static struct guarded_mapping {
    _Atomic(void *) start;
    _Atomic size_t size;
} guarded[256];
static struct sigaction previous;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    for (struct guarded_mapping *each = guarded; info->si_code > 0 && each < guarded + COUNT_OF(guarded);
         each++)
        if ((uintptr_t)info->si_addr - (uintptr_t)each->start < each->size &&
            mmap(each->start, each->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
                MAP_FAILED)
            return;
    if (previous.sa_flags & SA_SIGINFO) {
        previous.sa_sigaction(number, info, context);
    } else {
        sigaction(number, &previous, NULL);
        raise(number);
    }
}

static void install_handler(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_RESTART},
              &previous);
}

bool file_mapping_guard(void *start, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    for (struct guarded_mapping *each = guarded; start && each < guarded + COUNT_OF(guarded); each++) {
        if (atomic_compare_exchange_strong(&each->start, &(void *){NULL}, start)) {
            each->size = size;
            return true;
        }
    }
    return false;
}

void file_mapping_forget(const void *start)
{
    for (struct guarded_mapping *each = guarded; start && each < guarded + COUNT_OF(guarded); each++) {
        if (each->start == start) {
            each->size = 0;
            each->start = NULL;
        }
    }
}
