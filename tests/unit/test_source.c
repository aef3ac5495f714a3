/* The timer source against the real kernel. */
/* Runs alone: one case needs the locked memory that all of a user's processes share. */
#include "unit/unit.h"

#include "base/error.h"
#include "base/table.h"
#include "machine/files.h"
#include "sample/source.h"

#include <pthread.h>
#include <signal.h>
#include <stallmap/command.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>

struct thread_tally {
    uint32_t tid, samples, exits;
};

struct tally {
    uint64_t kinds[EVENT_EXEC + 1], with_stack, lost, code_maps, data_maps, earliest, latest;
    struct table threads;
};

static int count_event(void *context, const struct event *event, struct stallmap_error *error)
{
    (void)error;
    struct tally *tally = context;
    struct thread_tally *thread = table_get(&tally->threads, &event->tid, NULL);
    tally->kinds[event->kind]++;
    tally->earliest = MIN(tally->earliest, event->time);
    tally->latest = MAX(tally->latest, event->time);
    thread->exits += event->kind == EVENT_EXIT;
    thread->samples += event->kind == EVENT_SAMPLE;
    if (event->kind == EVENT_SAMPLE)
        tally->with_stack += event->sample.state && event->sample.state->stack_size > 0;
    if (event->kind == EVENT_LOST)
        assert_int_not_equal(event->lost.what, LOSS_SAMPLES); /* no test fills a ring while it samples */
    if (event->kind == EVENT_LOST && event->lost.what == LOSS_RECORDS)
        tally->lost += event->lost.count;
    if (event->kind == EVENT_MAP)
        ++*(event->map.executable ? &tally->code_maps : &tally->data_maps);
    return 0;
}

static struct tally drained(struct source *source)
{
    struct tally tally = {.earliest = UINT64_MAX, .threads = TABLE_OF(struct thread_tally, tid)};
    assert_int_equal(source_drain(source, &(struct event_sink){count_event, &tally}, NULL), 0);
    return tally;
}

static struct source *opened(struct source_request request)
{
    struct source *source = NULL;
    struct stallmap_error error;
    request.method = STALLMAP_METHOD_TIMER;
    need_perf_events();
    assert_int_equal(source_open(&request, &source, &error), 0);
    return source;
}

static void spin(uint64_t milliseconds)
{
    struct timespec used;
    for (uint64_t end = 0;;) {
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
        uint64_t now = (uint64_t)used.tv_sec * SECOND + (uint64_t)used.tv_nsec;
        end = end ? end : now + milliseconds * MILLISECOND;
        if (now >= end)
            return;
        for (volatile int i = 0; i < 100000; i++)
            ;
    }
}

static struct tally tally_of_command(bool start_paused)
{
    char *arguments[] = {"sh", "-c", "(i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done); :", NULL};
    struct stallmap_command *command;
    assert_int_equal(stallmap_command_prepare(arguments, NULL, &command, NULL), 0);
    struct source *source = opened((struct source_request){
        .pid = stallmap_command_pid(command), .stack_size = 100, .start_paused = start_paused});
    assert_int_equal(stallmap_command_start(command, NULL), 0);
    stallmap_command_wait(command, -1, NULL);
    struct tally tally = drained(source);
    source_close(source);
    stallmap_command_free(command);
    table_free(&tally.threads);
    return tally;
}

static void follows_a_command_and_its_child(void **state)
{
    (void)state;
    uint64_t before = monotonic_now();
    struct tally tally = tally_of_command(false);
    assert_int_equal(tally.kinds[EVENT_EXEC], 1);
    assert_int_equal(tally.kinds[EVENT_FORK], 1);
    assert_int_equal(tally.kinds[EVENT_EXIT], 2);
    assert_true(tally.code_maps >= 3 && tally.data_maps >= 3);
    assert_true(tally.kinds[EVENT_SAMPLE] >= 10 && tally.with_stack >= tally.kinds[EVENT_SAMPLE] / 2);
    assert_true(tally.earliest >= before && tally.latest <= monotonic_now());
}

static void a_paused_source_still_reports_maps(void **state)
{
    (void)state;
    struct tally tally = tally_of_command(true);
    assert_int_equal(tally.kinds[EVENT_SAMPLE], 0);
    assert_true(tally.code_maps >= 3);
}

static void counts_each_loss_once_even_with_no_record_after_it(void **state)
{
    (void)state;
    enum { MAPS = 30000 };
    struct source *source = opened((struct source_request){.scope = SCOPE_THREAD, .pid = gettid()});
    for (int i = 0; i < MAPS; i++)
        munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    struct tally first = drained(source);
    munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    struct tally second = drained(source);
    source_close(source);
    table_free(&first.threads);
    table_free(&second.threads);
    assert_in_range(first.data_maps + first.lost + second.lost, MAPS - 20, MAPS + 20);
    struct utsname kernel;
    if (uname(&kernel) == 0 && strverscmp(kernel.release, "6") < 0)
        SKIP_BECAUSE("Linux has loss counters from 6.0 on");
    assert_true(second.lost < 20);
}

enum { GENERATIONS = 150 };
static pthread_barrier_t release;

static void *beget_then_spin(void *generation)
{
    pthread_t child;
    bool last = (uintptr_t)generation == GENERATIONS;
    usleep(100);
    if (!last)
        pthread_create(&child, NULL, beget_then_spin, (char *)generation + 1);
    pthread_barrier_wait(&release);
    spin(4);
    if (!last)
        pthread_join(child, NULL);
    return NULL;
}

static void attaches_once_to_threads_born_meanwhile(void **state)
{
    (void)state;
    /* An open event spares the next one the kernel's slow first start, which would outlast the births. */
    struct source *warm = opened((struct source_request){.scope = SCOPE_THREAD, .pid = gettid()});
    struct rlimit usual, low;
    getrlimit(RLIMIT_NOFILE, &usual);
    low = (struct rlimit){64, usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &low);
    pthread_t first;
    pthread_barrier_init(&release, NULL, GENERATIONS + 1);
    pthread_create(&first, NULL, beget_then_spin, (void *)1);
    usleep(8000);
    struct source *source = opened((struct source_request){.scope = SCOPE_PROCESS, .pid = getpid()});
    source_close(warm);
    assert_int_equal(source_resume(source, NULL), 0);
    pthread_barrier_wait(&release);
    pthread_join(first, NULL);
    /* A join returns before the kernel has written the thread's exit. The folder has 2 links more than
     * threads. */
    for (struct stat tasks; stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 3;)
        usleep(1000);
    struct tally tally = drained(source);
    source_close(source);
    assert_int_equal(tally.kinds[EVENT_EXIT], GENERATIONS);
    TABLE_EACH (struct thread_tally, thread, &tally.threads)
        assert_true(thread->exits <= 1);
    assert_in_range(tally.kinds[EVENT_SAMPLE], GENERATIONS * 2, GENERATIONS * 6);
    table_free(&tally.threads);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

/* Opens a source on a child that is an ordinary user with one limit lowered, and gives the outcome. */
static struct stallmap_error open_under_limit(int resource, rlim_t limit, int threads)
{
    struct stallmap_error *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (child == 0) {
        struct source *source;
        struct source_request request = {
            .method = STALLMAP_METHOD_TIMER, .scope = SCOPE_PROCESS, .pid = getpid()};
        setrlimit(resource, &(struct rlimit){limit, limit});
        if (geteuid() == 0 && setuid(65533) != 0) /* not nobody, whose locked memory others may hold */
            _exit(1);
        for (pthread_t thread; threads-- > 0;)
            pthread_create(&thread, NULL, idle, NULL);
        if (source_open(&request, &source, shared) == 0)
            shared->code = 0;
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    return *shared;
}

static void works_or_names_the_limit(void **state)
{
    (void)state;
    need_perf_events();
    if (machine_read_number(NULL, 0, "/proc/sys/kernel/perf_event_paranoid") > 2)
        SKIP_BECAUSE("the kernel refuses perf_event_open to an ordinary user");
    assert_int_equal(open_under_limit(RLIMIT_MEMLOCK, 0, 0).code, 0);
    struct stallmap_error error = open_under_limit(RLIMIT_NOFILE, 64, 200);
    assert_int_equal(error.code, EMFILE);
    assert_non_null(strstr(error.message, "201 threads"));
    assert_non_null(strstr(error.message, "ulimit -n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_a_command_and_its_child),
        cmocka_unit_test(a_paused_source_still_reports_maps),
        cmocka_unit_test(counts_each_loss_once_even_with_no_record_after_it),
        cmocka_unit_test(attaches_once_to_threads_born_meanwhile),
        cmocka_unit_test(works_or_names_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
