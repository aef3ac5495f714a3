/* What needs a PMU, against a stand-in: multiplexing, groups, rdpmc, hybrid CPUs and refusals. */
#include "fake_root.h"

#include "count/pmu_kernel.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stallmap/overflow.h>
#include <stallmap/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define PMUS "/sys/bus/event_source/devices"

static struct stallmap_error error;
static struct stallmap_events *names;
static struct stallmap_counters *counters;
static struct stallmap_count counts[8];

static int set_up(void **state)
{
    kernel = (struct fake_kernel){.counters = 4};
    int status = fake_root_create(state);
    fake_root_write(*state, "/proc/cpuinfo", "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 143\n");
    fake_root_write(*state, "/proc/sys/kernel/perf_event_paranoid", "2");
    return status;
}

static int tear_down(void **state)
{
    stallmap_counters_close(counters);
    stallmap_events_close(names);
    counters = NULL;
    names = NULL;
    EACH_FAKE_EVENT(event)
    return -1;
    return fake_root_remove(state);
}

static void add_core_pmu(struct fake_root *root, const char *pmu, const char *type, const char *cpus)
{
    const char *files[][2] = {
        {"type", type}, {"format/event", "config:0-7"}, {"format/umask", "config:8-15"}, {"cpus", cpus}};
    for (size_t i = 0; i < 4 && files[i][1]; i++) {
        char path[128];
        snprintf(path, sizeof path, PMUS "/%s/%s", pmu, files[i][0]);
        fake_root_write(root, path, files[i][1]);
    }
}

static int try_open(struct fake_root *root, const char *events, bool allow_missing)
{
    if (!kernel.core_share)
        add_core_pmu(root, "cpu", "4", NULL);
    struct stallmap_events_options of_root = {.struct_size = sizeof of_root, .machine = root->machine};
    if (!names)
        assert_int_equal(stallmap_events_open(&of_root, &names, NULL), 0);
    stallmap_counters_close(counters);
    struct stallmap_counters_options options = {
        .struct_size = sizeof options, .names = names, .allow_missing = allow_missing};
    return stallmap_counters_open(events, &options, &counters, &error);
}

/* Returns how many system calls the read took. */
static unsigned run_and_read(uint64_t nanoseconds)
{
    assert_int_equal(stallmap_counters_start(counters, NULL), 0);
    kernel_run(nanoseconds);
    unsigned before = kernel.reads;
    assert_int_equal(stallmap_counters_read(counters, counts, 8, NULL), 0);
    return kernel.reads - before;
}

#define assert_count(index, expected, expected_status)                                                       \
    (assert_int_equal(counts[index].status, expected_status), assert_int_equal(counts[index].value, expected))

static void a_list_that_fits_is_one_read(void **state)
{
    assert_int_equal(try_open(*state, "r1,page-faults,r4", false), 0);
    assert_int_equal(run_and_read(1000), 1);
    assert_count(0, 2000, STALLMAP_COUNTED);
    assert_count(1, 3000, STALLMAP_COUNTED);
    assert_count(2, 5000, STALLMAP_COUNTED);
    assert_int_equal(stallmap_counters_read(counters, counts, 2, NULL), -ERANGE);
}

static void too_many_events_are_estimated(void **state)
{
    assert_int_equal(try_open(*state, "r1,r2,r3,r4,r5,page-faults", false), 0);
    run_and_read(1000);
    assert_count(0, 2000, STALLMAP_ESTIMATED);
    assert_count(4, 6000, STALLMAP_ESTIMATED);
    assert_float_equal(counts[0].counted_share, 0.8, 1e-6);
    assert_count(5, 3000, STALLMAP_COUNTED);
    /* Once there is room, a reset leaves no trace of the turns. */
    kernel.counters = 8;
    assert_int_equal(stallmap_counters_reset(counters, NULL), 0);
    run_and_read(10);
    assert_count(0, 20, STALLMAP_COUNTED);
}

static void groups_are_kept_or_explained(void **state)
{
    kernel.held_by_watchdog = 1;
    assert_int_equal(try_open(*state, "r1,r2,r3,r4", false), 0);
    run_and_read(1000);
    assert_count(3, 5000, STALLMAP_ESTIMATED);
    assert_int_equal(try_open(*state, "{r1,r2,r3,r4}", false), 0);
    run_and_read(1000);
    assert_int_equal(counts[0].status, STALLMAP_NOT_COUNTED);
    assert_int_equal(try_open(*state, "{r1,r2,r3,r4,r5}", false), -EINVAL);
    assert_non_null(strstr(error.message, "r5: cannot open the event (EINVAL): its group"));
    kernel.held_by_watchdog = 0;
    assert_int_equal(try_open(*state, "{r1,r2,r3,r4,r5}:W", false), 0);
    run_and_read(1000);
    assert_count(4, 6000, STALLMAP_ESTIMATED);
}

static void topdown_events_get_their_leader(void **state)
{
    assert_int_equal(try_open(*state, "r8000,r8100", false), 0);
    run_and_read(10);
    assert_count(1, 10, STALLMAP_COUNTED);
    assert_int_equal(try_open(*state, "r8000,r400", false), 0);
    unsigned slots = 0;
    EACH_FAKE_EVENT(event)
    slots += event->attr.config == 0x400;
    assert_int_equal(slots, 1);
}

static double mostly_on_big_cores(uint32_t type)
{
    return type == 4 ? 0.75 : 0.25;
}

static void core_types_add_up_unscaled(void **state)
{
    kernel.core_share = mostly_on_big_cores;
    add_core_pmu(*state, "cpu_core", "4", "0-1");
    add_core_pmu(*state, "cpu_atom", "10", "2-3");
    assert_int_equal(try_open(*state, "instructions", false), 0);
    run_and_read(1000);
    assert_count(0, 2000, STALLMAP_COUNTED);
}

static void refusals_are_conceded_or_explained(void **state)
{
    struct stallmap_counter_info info = {.struct_size = sizeof info};
    kernel.paranoid = 2;
    assert_int_equal(try_open(*state, "r1:P,context-switches", true), 0);
    run_and_read(10);
    assert_count(0, 20, STALLMAP_COUNTED);
    assert_true(stallmap_counters_describe(counters, 0, &info) && info.user_only);
    assert_int_equal(counts[1].status, STALLMAP_NOT_COUNTED);
    assert_int_equal(try_open(*state, "r1:k", false), -EACCES);
    assert_non_null(strstr(error.message, "perf_event_paranoid=1"));
    kernel.refusal = EMFILE;
    assert_int_equal(try_open(*state, "r1", true), -EMFILE);
}

#if defined(__x86_64__)
static unsigned emulated, interrupt_at;

/* rdpmc faults in a process that has no real counter mapped. */
static void emulate_rdpmc(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (memcmp((void *)registers[REG_RIP], "\x0f\x33", 2) != 0 ||
        !kernel.events[registers[REG_RCX]].open) // NOLINT(performance-no-int-to-ptr)
        abort();
    uint64_t value = FAKE_REGISTER;
    if (++emulated == interrupt_at) {
        kernel.events[registers[REG_RCX]].page.lock += 2;
        value = 12345; /* someone else's */
    }
    registers[REG_RAX] = (uint32_t)value;
    registers[REG_RDX] = (greg_t)(value >> 32);
    registers[REG_RIP] += 2;
}

static void *read_elsewhere(void *reads)
{
    *(unsigned *)reads = run_and_read(0);
    return NULL;
}

static void the_own_thread_reads_without_the_kernel(void **state)
{
    struct sigaction action = {.sa_sigaction = emulate_rdpmc, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    kernel.user_reads = true;
    assert_int_equal(try_open(*state, "r1,r2", false), 0);
    interrupt_at = 1;
    assert_int_equal(run_and_read(1000), 0);
    if (!emulated)
        SKIP_BECAUSE("rdpmc is open to everyone here, so it cannot be emulated");
    assert_int_equal(emulated, 3);
    assert_count(0, 2000, STALLMAP_COUNTED);
    assert_count(1, 3000, STALLMAP_COUNTED);

    pthread_t thread;
    unsigned reads = 0;
    pthread_create(&thread, NULL, read_elsewhere, &reads);
    pthread_join(thread, NULL);
    assert_int_equal(reads, 1);

    assert_int_equal(try_open(*state, "r8000,r8100", false), 0);
    unsigned before = emulated;
    assert_int_equal(run_and_read(1000), 1); /* top-down events have no register of their own */
    assert_int_equal(emulated, before);

    /* Scaling needs the time, which only some machines let a program work out. */
    assert_int_equal(try_open(*state, "r1,r2,r3,r4,r5", false), 0);
    assert_int_equal(run_and_read(1000), 5);
    kernel.user_time = true;
    assert_int_equal(run_and_read(1000), 0);
    assert_count(0, 4000, STALLMAP_ESTIMATED);
}
#endif

static void count_call(const struct stallmap_overflow *overflow, void *calls)
{
    (void)overflow;
    EACH_FAKE_EVENT(event)
    assert_false(event->on);
    ++*(unsigned *)calls;
}

static void overflow(struct fake_event *event)
{
    siginfo_t info = {.si_signo = stallmap_overflow_signal(), .si_code = POLL_HUP};
    info.si_fd = (int)(event - kernel.events);
    assert_true(event->on && event->budget == 1);
    event->on = false;
    event->budget = 0;
    assert_int_equal(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), info.si_signo, &info), 0);
}

static void weighted_parts_share_a_period(void **state)
{
    unsigned calls = 0;
    kernel.counters = 8;
    assert_int_equal(try_open(*state, "flops", false), 0);
    assert_int_equal(stallmap_overflow_set(counters, 0, 25, count_call, &calls, NULL), 0);
    assert_int_equal(stallmap_counters_start(counters, NULL), 0);
    assert_int_equal(stallmap_overflow_set(counters, 0, 25, count_call, &calls, NULL), -EBUSY);
    EACH_FAKE_EVENT(event)
    {
        assert_true(event->attr.exclude_kernel);
        /* One 512-bit single-precision instruction is 16 operations. */
        for (int i = 0; event->attr.config == 0x80c7 && i < 25; i++)
            overflow(event);
    }
    assert_int_equal(calls, 16);
}

static struct stallmap_stat_result result_of(const struct stallmap_stat *stat, size_t index)
{
    struct stallmap_stat_result result = {.struct_size = sizeof result};
    assert_true(stallmap_stat_get(stat, index, &result));
    return result;
}

static void stat_scales_intervals_and_averages_runs(void **state)
{
    (void)state;
    struct stallmap_stat *stat;
    struct stallmap_stat_options options = {.struct_size = sizeof options,
                                            .events = (const char *[]){"cycles,instructions", NULL},
                                            .metrics = (const char *[]){"ipc=instructions/cycles", NULL},
                                            .threads = "1"};
    kernel.counters = 1;
    assert_int_equal(stallmap_stat_open(&options, &stat, NULL), 0);
    for (uint64_t run = 1; run <= 3; run++) {
        assert_int_equal(stallmap_stat_start(stat, NULL, NULL), 0);
        kernel_run(run * 1000);
        assert_int_equal(stallmap_stat_stop(stat, NULL, NULL), 0);
    }
    assert_true(result_of(stat, 0).value == 2000 && result_of(stat, 0).deviation == 1000);
    assert_true(result_of(stat, 2).value == 2 && result_of(stat, 2).status == STALLMAP_ESTIMATED);

    char text[1024] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_int_equal(stallmap_stat_write(stat, STALLMAP_FORMAT_TEXT, out, NULL), 0);
    fclose(out);
    assert_non_null(strstr(text, "2,000  cycles        +- 50.0%  estimated from 50% of the time\n"));

    assert_int_equal(stallmap_stat_start(stat, NULL, NULL), 0);
    kernel_run(1000);
    assert_int_equal(stallmap_stat_interval(stat, NULL), 0);
    kernel.counters = 2;
    kernel_run(30);
    assert_int_equal(stallmap_stat_interval(stat, NULL), 0);
    assert_true(result_of(stat, 0).value == 30 && result_of(stat, 0).status == STALLMAP_COUNTED);
    kernel.held_by_watchdog = 2;
    kernel_run(30);
    assert_int_equal(stallmap_stat_stop(stat, NULL, NULL), 0);
    assert_true(isnan(result_of(stat, 2).value) && result_of(stat, 2).status == STALLMAP_NOT_COUNTED);

    kernel.refusal = EACCES;
    assert_int_equal(stallmap_stat_start(stat, NULL, NULL), -EACCES);
    stallmap_stat_close(stat);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_list_that_fits_is_one_read),
        TEST(too_many_events_are_estimated),
        TEST(groups_are_kept_or_explained),
        TEST(topdown_events_get_their_leader),
        TEST(core_types_add_up_unscaled),
        TEST(refusals_are_conceded_or_explained),
#if defined(__x86_64__)
        TEST(the_own_thread_reads_without_the_kernel),
#endif
        TEST(weighted_parts_share_a_period),
        TEST(stat_scales_intervals_and_averages_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
