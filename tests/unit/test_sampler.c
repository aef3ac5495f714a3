/* The public sampler's timer method against the real kernel. */
#include "unit/unit.h"

#include "base/util.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stallmap/command.h>
#include <stallmap/sampler.h>

enum { PERIOD = 200000 };

static uint32_t counter;

static struct stallmap_sampler *opened(struct stallmap_sampler_options options)
{
    struct stallmap_sampler *sampler = NULL;
    struct stallmap_error error;
    options.struct_size = sizeof options;
    options.method = STALLMAP_METHOD_TIMER;
    need_perf_events();
    assert_int_equal(stallmap_sampler_open(&options, &sampler, &error), 0);
    return sampler;
}

static struct stallmap_sampler_status status_of(struct stallmap_sampler *sampler)
{
    struct stallmap_sampler_status status = {.struct_size = sizeof status};
    stallmap_sampler_get_status(sampler, &status);
    return status;
}

__attribute__((noinline, no_sanitize("address", "undefined"))) static void work(void)
{
    for (int i = 0; i < 100000; i++)
        __atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST);
}

static void work_until_pending(struct stallmap_sampler *sampler, uint64_t samples)
{
    assert_int_equal(stallmap_sampler_start(sampler, NULL), 0);
    for (int round = 0; round < 10000 && status_of(sampler).pending < samples; round++)
        work();
    assert_int_equal(stallmap_sampler_stop(sampler, NULL), 0);
}

struct tally {
    unsigned all, limit, at_counter, addressed;
    uint64_t period;
};

static int count(const struct stallmap_sample *sample, void *context)
{
    struct tally *tally = context;
    uint32_t wanted = STALLMAP_SAMPLE_ADDRESS | STALLMAP_SAMPLE_WRITE | STALLMAP_SAMPLE_LOCKED;
    tally->addressed += sample->flags & STALLMAP_SAMPLE_ADDRESS;
    tally->at_counter += (sample->flags & wanted) == wanted && sample->address == (uintptr_t)&counter &&
                         sample->size == sizeof counter && sample->ip - (uintptr_t)work < 256;
    tally->period = sample->period;
    return ++tally->all == tally->limit ? -ECANCELED : 0;
}

static void gives_the_address_size_and_direction(void **state)
{
    (void)state;
    struct stallmap_sampler *sampler = opened((struct stallmap_sampler_options){.period = PERIOD});
    work();
    assert_int_equal(status_of(sampler).pending, 0);
    work_until_pending(sampler, 200);
    uint64_t pending = status_of(sampler).pending;
    struct tally tally = {.limit = 50};
    assert_int_equal(stallmap_sampler_read(sampler, count, &tally, NULL), -ECANCELED);
    assert_int_equal(status_of(sampler).pending, pending - 50);
    assert_int_equal(stallmap_sampler_read(sampler, count, &tally, NULL), 0);
    assert_int_equal(tally.all, pending);
    assert_true(tally.at_counter > tally.all / 2);
    assert_int_equal(status_of(sampler).memory, tally.addressed);
    assert_true(status_of(sampler).stores >= tally.at_counter);

    work_until_pending(sampler, 5);
    assert_int_equal(stallmap_sampler_reset(sampler, NULL), 0);
    assert_int_equal(status_of(sampler).pending + status_of(sampler).samples, 0);
    assert_int_equal(stallmap_sampler_set_period(sampler, 2 * PERIOD, NULL), 0);
    work_until_pending(sampler, 5);
    assert_int_equal(stallmap_sampler_read(sampler, count, &tally, NULL), 0);
    assert_int_equal(tally.period, 2 * PERIOD);
    stallmap_sampler_close(sampler);
}

static struct stallmap_sampler *signalling;
static volatile sig_atomic_t signals, signalled_thread;

static void on_sample(int signal)
{
    (void)signal;
    signalled_thread = gettid(); // NOLINT(bugprone-signal-handler): a bare system call
    if (++signals == 10)
        stallmap_sampler_stop(signalling, NULL); // NOLINT(bugprone-signal-handler): documented as safe
}

static void signals_the_sampled_thread(void **state)
{
    (void)state;
    signal(SIGRTMIN, on_sample);
    signalling = opened((struct stallmap_sampler_options){.signal = SIGRTMIN});
    assert_int_equal(stallmap_sampler_start(signalling, NULL), 0);
    for (int round = 0; round < 10000 && signals < 10; round++)
        work();
    for (int round = 0; round < 10; round++)
        work();
    assert_in_range(signals, 10, 11);
    assert_int_equal(status_of(signalling).pending, signals);
    assert_int_equal(signalled_thread, gettid());
    stallmap_sampler_close(signalling);
}

static void waits_for_a_command_until_it_ends(void **state)
{
    (void)state;
    char *arguments[] = {"sh", "-c", "i=0; while [ $i -lt 60000 ]; do i=$((i+1)); done", NULL};
    struct stallmap_command *command;
    assert_int_equal(stallmap_command_prepare(arguments, NULL, &command, NULL), 0);
    struct stallmap_sampler *sampler =
        opened((struct stallmap_sampler_options){.scope = STALLMAP_SAMPLER_COMMAND,
                                                 .pid = stallmap_command_pid(command),
                                                 .period = PERIOD,
                                                 .wakeup = 20});
    assert_false(stallmap_sampler_wait(sampler, 5));
    assert_int_equal(stallmap_command_start(command, NULL), 0);
    assert_int_equal(poll(&(struct pollfd){stallmap_sampler_fd(sampler), POLLIN, 0}, 1, 60000), 1);
    struct tally tally = {0};
    while (stallmap_sampler_wait(sampler, -1)) {
        assert_true(status_of(sampler).pending >= 20);
        assert_int_equal(stallmap_sampler_read(sampler, count, &tally, NULL), 0);
    }
    assert_true(stallmap_command_wait(command, 5000, NULL));
    assert_true(tally.all >= 40 && tally.addressed > 0);
    stallmap_sampler_close(sampler);
    stallmap_command_free(command);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_the_address_size_and_direction),
        cmocka_unit_test(signals_the_sampled_thread),
        cmocka_unit_test(waits_for_a_command_until_it_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
