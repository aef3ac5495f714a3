/* Watches tests/tracker/subject.c through the tracker. */
#include "base/util.h"
#include "preload/channel.h"
#include "process/heap.h"
#include "sample/event_queue.h"
#include "tracker/tracker.h"
#include "unit/unit.h"

#include <fcntl.h>
#include <stallmap/command.h>
#include <sys/mman.h>

static struct observer {
    struct tracker *tracker;
    struct stallmap_command *command;
    struct heap *heap;
    struct {
        uint32_t inner;
        uint64_t return_address;
    } links[1 << CHAIN_BITS];
    long counts[EVENT_ARENA + 1], samples_with_stack;
    long estimated_blocks, unnamed_blocks;
    bool skipping;
    uint64_t sampled_time;
} seen;

/* The return address of the second frame: the call to `allocate`. */
static uint64_t site_at(uint64_t address)
{
    struct heap_block block;
    assert_true(heap_find(seen.heap, address, &block));
    uint32_t link = block.chain;
    while (seen.links[seen.links[link].inner].inner)
        link = seen.links[link].inner;
    return seen.links[link].return_address;
}

static void check_truth(const struct event *event)
{
    if (strcmp(event->arena.name, "pid") == 0) {
        assert_int_equal(event->pid, event->arena.size);
        return;
    }
    uint64_t site = strtoull(event->arena.name, NULL, 16);
    uint64_t last = event->arena.address + event->arena.size - 1;
    struct heap_block block;
    if (seen.skipping && event->arena.size <= LARGEST_SKIPPED_BLOCK && !heap_find(seen.heap, last, &block)) {
        assert_false(heap_find(seen.heap, event->arena.address, &block));
        seen.unnamed_blocks++;
        return;
    }
    assert_int_equal(site_at(event->arena.address), site);
    assert_int_equal(site_at(last), site);
}

static int observe(void *unused, const struct event *event, struct stallmap_error *error)
{
    (void)unused, (void)error;
    seen.counts[event->kind]++;
    struct heap_block block = {event->block.address, event->block.size, event->block.chain,
                               event->block.skipped};
    if (event->kind == EVENT_CALL) {
        seen.links[event->call.id].inner = event->call.inner;
        seen.links[event->call.id].return_address = event->call.return_address;
    } else if (event->kind == EVENT_ALLOCATE || event->kind == EVENT_MMAP_CALL) {
        assert_true(heap_add(seen.heap, block));
        seen.estimated_blocks += 1 + block.skipped;
    } else if (event->kind == EVENT_FREE) {
        assert_true(heap_remove(seen.heap, block.address, &block));
    } else if (event->kind == EVENT_MUNMAP_CALL) {
        assert_true(heap_clear_range(seen.heap, block.address, block.size));
    } else if (event->kind == EVENT_ARENA) {
        check_truth(event);
    } else if (event->kind == EVENT_SAMPLE) {
        const struct thread_state *state = event->sample.state;
        uint64_t top;
        seen.sampled_time += event->sample.taken.period;
        seen.samples_with_stack +=
            state && thread_state_read(state, state->registers[stack_register(ARCHITECTURE_HOST)], 8, &top);
    }
    return 0;
}

static void open_tracker(void)
{
    memset(&seen, 0, sizeof seen);
    assert_int_equal(tracker_open(TRACKER_PATH, &seen.tracker, NULL), 0);
}

static void start_child(const char *name)
{
    char *arguments[] = {SUBJECT_PATH, (char *)name, NULL};
    assert_int_equal(
        stallmap_command_prepare(arguments, tracker_environment(seen.tracker), &seen.command, NULL), 0);
    assert_int_equal(stallmap_command_start(seen.command, NULL), 0);
}

static void watch_child(void)
{
    struct event_queue *queue = event_queue_new();
    struct event_sink input = event_queue_input(queue), output = {observe, NULL};
    struct stallmap_command_result result = {.struct_size = sizeof result};
    seen.heap = heap_new();
    for (bool ended = false; !ended;) {
        ended = stallmap_command_wait(seen.command, 2, &result);
        uint64_t now = monotonic_now();
        struct tracker_progress progress;
        assert_int_equal(tracker_drain(seen.tracker, &input, &progress, NULL), 0);
        uint64_t until = ended ? UINT64_MAX : MIN(now, progress.complete_until);
        assert_int_equal(event_queue_release(queue, until, &output, NULL), 0);
    }
    assert_int_equal(result.wait_status, 0);
    assert_int_equal(seen.counts[EVENT_TRACKER_START], 1);
    assert_int_equal(seen.counts[EVENT_TRACKER_LOST], 0);
    heap_free(seen.heap);
    event_queue_free(queue);
    stallmap_command_free(seen.command);
    tracker_close(seen.tracker);
}

static void run_child(const char *name)
{
    open_tracker();
    start_child(name);
    watch_child();
}

static void every_live_byte_has_its_site(void **allocator)
{
    if (*allocator) {
        char probe[256];
        snprintf(probe, sizeof probe, "LD_PRELOAD=%s cat /proc/self/maps 2>&1 | grep -q /%s",
                 (char *)*allocator, (char *)*allocator);
        if (system(probe) != 0)
            SKIP_BECAUSE("that allocator is not installed");
        setenv("LD_PRELOAD", *allocator, true);
    }
    open_tracker();
    unsetenv("LD_PRELOAD");
    start_child("random");
    watch_child();
    assert_true(seen.counts[EVENT_ARENA] > 10000);
}

static void run_child_on_little(const char *name)
{
    open_tracker();
    seen.skipping = true;
    tracker_allow(seen.tracker, MILLISECOND, 0);
    start_child(name);
    watch_child();
}

static void a_skipped_block_has_no_site_and_a_large_one_is_never_skipped(void **unused)
{
    (void)unused;
    run_child_on_little("random");
    assert_in_range(seen.unnamed_blocks, 1000, seen.counts[EVENT_ARENA] - 1000);
}

static void few_reports_stand_for_many_blocks(void **unused)
{
    (void)unused;
    run_child_on_little("repeat");
    assert_in_range(seen.counts[EVENT_ALLOCATE], 500, 5000);
    assert_in_range(seen.estimated_blocks, 900000, 1100000); /* five standard errors */
}

static void pages_that_stay_are_followed_and_brief_ones_skipped(void **unused)
{
    (void)unused;
    run_child_on_little("pages");
    assert_int_equal(seen.counts[EVENT_ARENA], 2000);
    assert_int_equal(seen.unnamed_blocks, 0);
    assert_in_range(seen.counts[EVENT_FREE], 8, 1000); /* of 100,000 */
}

static void a_failed_call_leaves_the_block_as_it_was(void **unused)
{
    (void)unused;
    run_child("fail");
    assert_int_equal(seen.counts[EVENT_ARENA], 3);
}

static void a_switched_stack_is_unwound(void **unused)
{
    (void)unused;
    run_child("switch");
    assert_int_equal(seen.counts[EVENT_ARENA], 1);
}

static void the_pid_is_right_after_any_fork(void **unused)
{
    (void)unused;
    run_child("fork");
    assert_int_equal(seen.counts[EVENT_ARENA], 3);
    open_tracker();
    assert_int_equal(tracker_sample_by_signal(seen.tracker, 0, NULL), 0);
    start_child("fork");
    watch_child();
    assert_int_equal(seen.counts[EVENT_FORK], 3);
}

static struct tracker_channel *map_channel(void)
{
    char *const *variable = tracker_environment(seen.tracker), path[64];
    while (sscanf(*variable, CHANNEL_VARIABLE "=%63[^:]", path) != 1)
        variable++;
    AUTO_CLOSE int fd = open(path, O_RDWR);
    return mmap(NULL, sizeof(struct tracker_channel), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

static void writers_that_died_in_a_ring_cost_nothing(void **unused)
{
    (void)unused;
    open_tracker();
    struct tracker_channel *channel = map_channel();
    channel->rings[0].head = 2; /* one had only drawn its position, the other was writing */
    slot_at(channel, 0, 1)->state = slot_state(1, REPORT_UNFINISHED);
    munmap(channel, sizeof *channel);
    start_child("flood");
    usleep(200000); /* the ring fills, and the child waits for us */
    watch_child();
    assert_in_range(seen.counts[EVENT_FREE], 2 * SHORT_SLOTS, 2 * SHORT_SLOTS + 20);
}

static void closing_releases_a_waiting_program(void **unused)
{
    (void)unused;
    open_tracker();
    start_child("flood");
    usleep(100000);
    tracker_close(seen.tracker);
    struct stallmap_command_result result = {.struct_size = sizeof result};
    assert_true(stallmap_command_wait(seen.command, -1, &result));
    assert_int_equal(result.wait_status, 0);
    stallmap_command_free(seen.command);
}

static void signal_samples_add_up_to_the_cpu_time(void **unused)
{
    (void)unused;
    for (int paused = 0; paused < 2; paused++) {
        open_tracker();
        assert_int_equal(tracker_sample_by_signal(seen.tracker, 0, NULL), 0);
        tracker_pause(seen.tracker, paused);
        start_child("spin");
        watch_child();
        assert_in_range(seen.sampled_time, paused ? 0 : 100 * MILLISECOND, paused ? 0 : 300 * MILLISECOND);
        assert_true(seen.samples_with_stack >= seen.counts[EVENT_SAMPLE] / 2);
        assert_true(seen.counts[EVENT_EXEC] == 1 && seen.counts[EVENT_MAP] > 4);
        /* One end comes at the start. */
        assert_true(seen.counts[EVENT_PHASE_BEGIN] == 1 && seen.counts[EVENT_PHASE_END] == 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_live_byte_has_its_site),
        cmocka_unit_test_prestate(every_live_byte_has_its_site, "libjemalloc.so.2"),
        cmocka_unit_test_prestate(every_live_byte_has_its_site, "libtcmalloc_minimal.so.4"),
        cmocka_unit_test_prestate(every_live_byte_has_its_site, "libmimalloc.so.2"),
        cmocka_unit_test(a_skipped_block_has_no_site_and_a_large_one_is_never_skipped),
        cmocka_unit_test(few_reports_stand_for_many_blocks),
        cmocka_unit_test(pages_that_stay_are_followed_and_brief_ones_skipped),
        cmocka_unit_test(a_failed_call_leaves_the_block_as_it_was),
        cmocka_unit_test(a_switched_stack_is_unwound),
        cmocka_unit_test(the_pid_is_right_after_any_fork),
        cmocka_unit_test(writers_that_died_in_a_ring_cost_nothing),
        cmocka_unit_test(closing_releases_a_waiting_program),
        cmocka_unit_test(signal_samples_add_up_to_the_cpu_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
