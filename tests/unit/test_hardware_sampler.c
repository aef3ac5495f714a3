/* The public sampler on IBS, PEBS and SPE, through the stand-in kernel. */
#include "unit/unit.h"

#include "base/util.h"
#include "sample/source.h"
#include "standin/sampling/standin.h"

#include <errno.h>
#include <ftw.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stallmap/sampler.h>

enum { CODE = 0x401000, DATA = 0x7f0000001000, OTHER_THREAD = 4194001 };

static const struct standin_setup every_method[] = {
    {"zen2", "6.1", 0, 0},
    {"zen3", "6.2", 1, 0},
    {"zen5", "6.14", 2, 0},
    {"skylake-sp", "5.10", 2, 0},
    {"sapphire-rapids", "6.1", 2, 0},
    {"alder-lake", "6.1", 2, 0},
    {"sierra-forest", "6.8", 2, 0},
    {"neoverse", "6.1", 2, 0},
    {"zen5", "6.15", 2, 0},
    {0},
};

static char folder[64];

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    return remove(path);
}

static int clean_up(void **state)
{
    (void)state;
    if (*folder)
        nftw(folder, remove_one, 16, FTW_DEPTH | FTW_PHYS);
    *folder = '\0';
    return standin_open_events() ? -1 : 0;
}

static void boot(struct standin_setup setup)
{
    assert_int_equal(clean_up(NULL), 0);
    /* A disk can take milliseconds to remove each of the thousands of folders. */
    sprintf(folder, "%s/stallmap-sysroot-XXXXXX", access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp");
    assert_non_null(mkdtemp(folder));
    standin_boot(&setup, folder);
}

static struct stallmap_sampler *started(struct stallmap_sampler_options options)
{
    struct stallmap_sampler *sampler = NULL;
    struct stallmap_error error = {0};
    options.struct_size = sizeof options;
    if (stallmap_sampler_open(&options, &sampler, &error) < 0)
        assert_string_equal(error.message, "");
    assert_int_equal(stallmap_sampler_start(sampler, NULL), 0);
    return sampler;
}

static struct stallmap_error refusal(struct stallmap_sampler_options options)
{
    struct stallmap_sampler *sampler;
    struct stallmap_error error;
    options.struct_size = sizeof options;
    assert_true(stallmap_sampler_open(&options, &sampler, &error) < 0);
    return error;
}

static struct act ours(enum act_kind kind, unsigned count)
{
    return (struct act){kind, getpid(), gettid(), .count = count, CODE, DATA, 8, BY_DRAM, 250};
}

static void perform(struct act act)
{
    standin_perform(&act);
}

static struct stallmap_sampler_status status_of(struct stallmap_sampler *sampler)
{
    struct stallmap_sampler_status status = {.struct_size = sizeof status};
    stallmap_sampler_get_status(sampler, &status);
    return status;
}

struct reading {
    struct stallmap_sampler *sampler;
    unsigned count, limit, of_other_thread;
    struct stallmap_sample last;
    uint8_t raw[128];
    size_t raw_size;
};

static int keep(const struct stallmap_sample *sample, void *context)
{
    struct reading *reading = context;
    const void *raw = stallmap_sampler_raw(reading->sampler, &reading->raw_size);
    if (raw)
        memcpy(reading->raw, raw, MIN(reading->raw_size, sizeof reading->raw));
    reading->last = *sample;
    reading->of_other_thread += sample->tid == OTHER_THREAD;
    return ++reading->count == reading->limit ? -ECANCELED : 0;
}

/* Stopping is what makes SPE hand over a part-filled page. */
static struct reading read_all(struct stallmap_sampler *sampler)
{
    struct reading reading = {.sampler = sampler};
    assert_int_equal(stallmap_sampler_stop(sampler, NULL), 0);
    assert_int_equal(stallmap_sampler_read(sampler, keep, &reading, NULL), 0);
    assert_int_equal(stallmap_sampler_start(sampler, NULL), 0);
    return reading;
}

static uint64_t ibs_register(const struct reading *reading, size_t index)
{
    uint64_t value;
    memcpy(&value, reading->raw + 4 + 8 * index, sizeof value);
    return value;
}

static void a_load_reads_the_same_by_every_method(void **state)
{
    (void)state;
    for (const struct standin_setup *setup = every_method; setup->machine; setup++) {
        boot(*setup);
        struct stallmap_sampler *sampler = started((struct stallmap_sampler_options){.period = 8192});
        struct act load = ours(ACT_LOAD, 1);
        load.tlb_miss = true;
        load.cpu = 3;
        uint64_t before = monotonic_now();
        usleep(200);
        perform(load);
        struct reading reading = read_all(sampler);
        assert_int_equal(reading.count, 1);
        assert_int_equal(reading.last.ip, CODE);
        assert_int_equal(reading.last.address, DATA);
        assert_int_equal(reading.last.pid, getpid());
        assert_int_equal(reading.last.tid, gettid());
        assert_int_equal(reading.last.period, 8192);
        assert_int_equal(reading.last.latency, 250);
        assert_int_equal(reading.last.level, STALLMAP_LEVEL_DRAM);
        assert_int_equal(reading.last.tlb, STALLMAP_TLB_MISS);
        assert_int_equal(reading.last.flags,
                         STALLMAP_SAMPLE_ADDRESS | STALLMAP_SAMPLE_READ | STALLMAP_SAMPLE_LATENCY);
        assert_in_range(reading.last.time, before, monotonic_now());
        stallmap_sampler_close(sampler);
    }
}

static void a_store_is_no_load_by_any_method(void **state)
{
    (void)state;
    for (const struct standin_setup *setup = every_method; setup->machine; setup++) {
        boot(*setup);
        struct stallmap_sampler *sampler = started((struct stallmap_sampler_options){0});
        struct act store = ours(ACT_STORE, 1);
        store.cpu = 3;
        perform(store);
        assert_int_equal(read_all(sampler).last.flags & (STALLMAP_SAMPLE_READ | STALLMAP_SAMPLE_WRITE),
                         STALLMAP_SAMPLE_WRITE);
        stallmap_sampler_close(sampler);
    }
}

static void counts_pauses_and_resets(void **state)
{
    (void)state;
    for (const struct standin_setup *setup = every_method; setup->machine; setup++) {
        boot(*setup);
        struct stallmap_sampler *sampler =
            started((struct stallmap_sampler_options){.flags = STALLMAP_SAMPLER_MEMORY_ONLY});
        unsigned others = status_of(sampler).method == STALLMAP_METHOD_IBS ? 7 : 0;
        perform(ours(ACT_LOAD, 30));
        perform(ours(ACT_STORE, 12));
        perform(ours(ACT_ARITHMETIC, 7));
        assert_int_equal(stallmap_sampler_stop(sampler, NULL), 0);
        perform(ours(ACT_LOAD, 100));
        assert_false(status_of(sampler).running);
        assert_int_equal(status_of(sampler).pending, 42 + others);

        struct reading first = {.sampler = sampler, .limit = 10};
        assert_int_equal(stallmap_sampler_read(sampler, keep, &first, NULL), -ECANCELED);
        assert_int_equal(status_of(sampler).pending, 32 + others);
        assert_int_equal(read_all(sampler).count, 32);
        struct stallmap_sampler_status status = status_of(sampler);
        assert_true(status.samples == 42 + others && status.memory == 42 && status.stores == 12 &&
                    !status.pending);

        perform(ours(ACT_LOAD, 64));
        assert_int_equal(stallmap_sampler_reset(sampler, NULL), 0);
        assert_int_equal(status_of(sampler).samples + read_all(sampler).count, 0);
        stallmap_sampler_close(sampler);
    }
}

static void wakes_at_the_threshold(void **state)
{
    (void)state;
    for (const struct standin_setup *setup = every_method; setup->machine; setup++) {
        boot(*setup);
        struct stallmap_sampler *sampler = started((struct stallmap_sampler_options){.wakeup = 1024});
        struct pollfd query = {.fd = stallmap_sampler_fd(sampler), .events = POLLIN};
        perform(ours(ACT_LOAD, 1023));
        assert_int_equal(poll(&query, 1, 0), 0);
        assert_false(stallmap_sampler_wait(sampler, 1));
        perform(ours(ACT_LOAD, 1));
        assert_int_equal(poll(&query, 1, 0), 1);
        assert_true(stallmap_sampler_wait(sampler, -1));
        assert_int_equal(read_all(sampler).count, 1024);
        assert_int_equal(poll(&query, 1, 0), 0);
        stallmap_sampler_close(sampler);
    }
}

static void a_full_buffer_is_reported_and_recovers(void **state)
{
    (void)state;
    size_t size = 2 * (size_t)getpagesize();
    for (const struct standin_setup *setup = every_method; setup->machine; setup++) {
        boot(*setup);
        struct stallmap_sampler *sampler =
            started((struct stallmap_sampler_options){.buffer_size = size - 100});
        assert_int_equal(status_of(sampler).buffer_size, size);
        struct reading reading = {.sampler = sampler};
        for (unsigned round = 1; round <= 20; round++) { /* wraps at every offset */
            perform(ours(ACT_LOAD, 5000));
            unsigned before = reading.count;
            assert_int_equal(stallmap_sampler_read(sampler, keep, &reading, NULL), 0);
            assert_in_range(reading.count - before, size / 200, size / 64);
            assert_int_equal(reading.last.address, DATA + 8 * (reading.count - before - 1));
        }
        perform(ours(ACT_LOAD, 1));
        unsigned total = reading.count + read_all(sampler).count;
        struct stallmap_sampler_status status = status_of(sampler);
        if (status.method == STALLMAP_METHOD_SPE)
            assert_int_equal(status.throttles, 20);
        else
            assert_int_equal(total + status.lost, 100001);
        stallmap_sampler_close(sampler);
    }
}

static void tells_threads_apart_and_drops_strangers(void **state)
{
    (void)state;
    for (const struct standin_setup *setup = every_method; setup->machine; setup++) {
        boot(*setup);
        struct stallmap_sampler *sampler =
            started((struct stallmap_sampler_options){.scope = STALLMAP_SAMPLER_PROCESS});
        struct act other = ours(ACT_LOAD, 5);
        other.pid = other.tid = OTHER_THREAD;
        perform(other); /* the id is still another program's */
        perform((struct act){ACT_FORK, OTHER_THREAD, OTHER_THREAD, getpid(), gettid(), .cpu = 3});
        for (int turn = 0; turn < 3; turn++) {
            perform(ours(ACT_LOAD, 4));
            perform(other);
        }
        struct reading reading = read_all(sampler);
        assert_int_equal(reading.count, 27);
        assert_int_equal(reading.of_other_thread, 15);
        stallmap_sampler_close(sampler);
    }
}

static pthread_t newborn;
static pthread_barrier_t newborn_step;
static uint32_t newborn_tid;

static void *wait_for_the_end(void *unused)
{
    newborn_tid = gettid();
    pthread_barrier_wait(&newborn_step);
    pthread_barrier_wait(&newborn_step);
    return unused;
}

static void start_a_thread(void)
{
    if (!standin_open_events())
        return;
    standin_before_open = NULL;
    pthread_create(&newborn, NULL, wait_for_the_end, NULL);
    pthread_barrier_wait(&newborn_step);
    perform((struct act){ACT_FORK, getpid(), newborn_tid, getpid(), gettid(), .cpu = 0});
}

static void a_thread_born_while_attaching_is_sampled_once(void **state)
{
    (void)state;
    pthread_barrier_init(&newborn_step, NULL, 2);
    for (const struct standin_setup *setup = every_method; setup->machine; setup++) {
        boot(*setup);
        standin_before_open = start_a_thread;
        struct stallmap_sampler *sampler =
            started((struct stallmap_sampler_options){.scope = STALLMAP_SAMPLER_PROCESS});
        struct act load = ours(ACT_LOAD, 5);
        load.tid = newborn_tid;
        for (int turn = 0; turn < 4; turn++)
            perform(load);
        assert_int_equal(read_all(sampler).count, 20);
        stallmap_sampler_close(sampler);
        pthread_barrier_wait(&newborn_step);
        pthread_join(newborn, NULL);
    }
}

static void filters_by_latency(void **state)
{
    (void)state;
    for (const struct standin_setup *setup = every_method; setup->machine; setup++) {
        boot(*setup);
        struct stallmap_sampler *sampler = started((struct stallmap_sampler_options){.least_latency = 200});
        struct act quick = ours(ACT_LOAD, 9);
        quick.latency = 150;
        perform(quick);
        perform(ours(ACT_LOAD, 4));
        assert_int_equal(read_all(sampler).count, 4);
        stallmap_sampler_close(sampler);
    }
}

static void sets_ibs_control_bits(void **state)
{
    (void)state;
    boot((struct standin_setup){"zen4", "6.14", 2, 0});
    struct stallmap_sampler *sampler = started((struct stallmap_sampler_options){0});
    perform(ours(ACT_LOAD, 1));
    struct reading reading = read_all(sampler);
    assert_int_equal(reading.raw_size, 68);
    assert_int_equal(ibs_register(&reading, 0), 1 << 19 | 3 << 17 | 0x4000); /* the toolkit's defaults */
    assert_int_equal(ibs_register(&reading, 5), DATA);
    assert_int_equal(stallmap_sampler_set_period(sampler, 1000, NULL), 0);
    assert_int_equal(status_of(sampler).period, 992);
    assert_int_equal(stallmap_sampler_set_period(sampler, 1, NULL), 0);
    assert_int_equal(status_of(sampler).period, 144);
    stallmap_sampler_close(sampler);

    sampler = started((struct stallmap_sampler_options){.flags = STALLMAP_SAMPLER_CYCLES});
    perform(ours(ACT_LOAD, 1));
    reading = read_all(sampler);
    assert_false(ibs_register(&reading, 0) >> 19 & 1);
    stallmap_sampler_close(sampler);

    for (uint32_t fixed = 0; fixed < 2; fixed++) {
        sampler = started((struct stallmap_sampler_options){.flags = STALLMAP_SAMPLER_FETCHES |
                                                                     fixed * STALLMAP_SAMPLER_NO_JITTER});
        perform(ours(ACT_LOAD, 1));
        perform(ours(ACT_FETCH, 1));
        reading = read_all(sampler);
        assert_true(reading.count == 1 && reading.last.flags & STALLMAP_SAMPLE_FETCH);
        assert_int_equal(ibs_register(&reading, 0) & (UINT64_C(1) << 57 | 0xffff),
                         (uint64_t)!fixed << 57 | 0x1000);
        stallmap_sampler_close(sampler);
    }
}

static void samples_chosen_cpus_in_both_modes(void **state)
{
    (void)state;
    for (const struct standin_setup *setup = every_method; setup->machine; setup++) {
        boot((struct standin_setup){setup->machine, setup->kernel, 0, 0});
        struct stallmap_sampler *sampler =
            started((struct stallmap_sampler_options){.scope = STALLMAP_SAMPLER_MACHINE,
                                                      .flags = STALLMAP_SAMPLER_KERNEL,
                                                      .cpus = (int[]){0, 2},
                                                      .cpu_count = 2});
        for (int cpu = 0; cpu < STANDIN_CPUS; cpu++)
            perform((struct act){ACT_LOAD, OTHER_THREAD, OTHER_THREAD, .cpu = cpu, 1u << cpu,
                                 0xffffffff81000000, DATA, 0, BY_L3, 70});
        struct reading reading = read_all(sampler);
        assert_int_equal(reading.of_other_thread, 1 + 4);
        assert_true(reading.last.cpu == 2 && reading.last.flags & STALLMAP_SAMPLE_KERNEL);
        stallmap_sampler_close(sampler);
    }
}

static void shrinks_under_the_locked_memory_limit(void **state)
{
    (void)state;
    size_t page = (size_t)getpagesize();
    struct stallmap_sampler_options process = {.scope = STALLMAP_SAMPLER_PROCESS};
    for (const struct standin_setup *setup = every_method; setup->machine; setup++) {
        boot((struct standin_setup){setup->machine, setup->kernel, setup->paranoid, 40 * page});
        struct stallmap_sampler *sampler = started(process);
        assert_in_range(status_of(sampler).buffer_size, page, 8 * page);
        perform(ours(ACT_LOAD, 3));
        assert_int_equal(read_all(sampler).count, 3);
        stallmap_sampler_close(sampler);
        boot((struct standin_setup){setup->machine, setup->kernel, setup->paranoid, page});
        assert_non_null(strstr(refusal(process).message, "ulimit -l"));
    }
}

static void auto_says_why_it_went_down(void **state)
{
    (void)state;
    static const struct {
        struct standin_setup setup;
        enum stallmap_method method;
        const char *reason;
    } cases[] = {
        {{"zen4", "6.1", 0, 0}, STALLMAP_METHOD_IBS, "whole CPUs"},
        {{"zen4", "6.1", 1, 0}, STALLMAP_METHOD_TIMER, "ibs is not permitted"},
        {{"zen4", "6.2", 1, 0}, STALLMAP_METHOD_IBS, "hardware"},
        {{"zen4", "6.2", 2, 0}, STALLMAP_METHOD_TIMER, "ibs is not permitted"},
        {{"nehalem", "4.19", 2, 0}, STALLMAP_METHOD_PEBS, "loads only"},
        {{"skylake-guest", "6.1", 2, 0}, STALLMAP_METHOD_TIMER, "no hardware sampler here"},
    };
    struct source *source;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        boot(cases[i].setup);
        assert_int_equal(source_open(&(struct source_request){.pid = getpid()}, &source, NULL), 0);
        assert_int_equal(source_method(source), cases[i].method);
        assert_non_null(strstr(source_reason(source), cases[i].reason));
        source_close(source);
    }
    boot((struct standin_setup){"zen4", "6.14", 3, 0});
    assert_int_equal(source_open(&(struct source_request){.pid = getpid()}, &source, NULL), -EACCES);
}

static void refuses_what_cannot_be(void **state)
{
    (void)state;
    boot((struct standin_setup){"zen3", "6.1", 0, 0});
    assert_int_equal(
        refusal((struct stallmap_sampler_options){.method = STALLMAP_METHOD_IBS, .signal = SIGUSR1}).code,
        EOPNOTSUPP);
    assert_int_equal(refusal((struct stallmap_sampler_options){.method = STALLMAP_METHOD_PEBS}).code, ENODEV);
    assert_int_equal(refusal((struct stallmap_sampler_options){.method = STALLMAP_METHOD_SIGNAL}).code,
                     EINVAL);
    assert_int_equal(refusal((struct stallmap_sampler_options){.flags = 1 << 20}).code, EINVAL);
    assert_int_equal(refusal((struct stallmap_sampler_options){.scope = STALLMAP_SAMPLER_COMMAND}).code,
                     EINVAL);
    assert_string_equal(
        refusal((struct stallmap_sampler_options){.cpus = (int[]){9}, .cpu_count = 1}).message,
        "CPU 9 is not online");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_load_reads_the_same_by_every_method),
        cmocka_unit_test(a_store_is_no_load_by_any_method),
        cmocka_unit_test(counts_pauses_and_resets),
        cmocka_unit_test(wakes_at_the_threshold),
        cmocka_unit_test(a_full_buffer_is_reported_and_recovers),
        cmocka_unit_test(tells_threads_apart_and_drops_strangers),
        cmocka_unit_test(a_thread_born_while_attaching_is_sampled_once),
        cmocka_unit_test(filters_by_latency),
        cmocka_unit_test(sets_ibs_control_bits),
        cmocka_unit_test(samples_chosen_cpus_in_both_modes),
        cmocka_unit_test(shrinks_under_the_locked_memory_limit),
        cmocka_unit_test(auto_says_why_it_went_down),
        cmocka_unit_test(refuses_what_cannot_be),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
