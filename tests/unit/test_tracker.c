/* Runs this program again under the tracker. The child states the truth about its blocks as arena marks,
 * which reach the parent in time order with the tracker's own reports. */
#include "base/util.h"
#include "preload/channel.h"
#include "record/heap.h"
#include "sample/event_queue.h"
#include "sample/tracker.h"
#include "unit/unit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stallmap/command.h>
#include <stallmap/marks.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#define NOINLINE __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

struct held {
    _Atomic bool busy;
    char *block;
    size_t size;
    bool mapped;
    void *site;
};

static struct held all_held[512];

static NOINLINE void allocate(struct held *held, uint64_t how)
{
    void *block = NULL;
    if (held->mapped)
        block = mmap(NULL, held->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    else if (held->block)
        block = realloc(held->block, held->size);
    else if (how == 0)
        block = calloc(held->size, 1);
    else if (how == 1)
        block = memalign(64, held->size);
    else if (how > 2 || posix_memalign(&block, 256, held->size) != 0)
        block = malloc(held->size);
    held->block = block;
    held->site = __builtin_return_address(0);
}

static void state_truth(const struct held *held)
{
    char site[32];
    snprintf(site, sizeof site, "%p", held->site);
    stallmap_name_arena(held->block, held->size, site);
}

static void change(struct held *held, uint64_t *seed)
{
    static const size_t limits[] = {8, 24, 40, 40, 100, 100, 300, 300, 1100, 1100, 5000, 300000};
    if (held->block && random_below(seed, 4) == 0)
        state_truth(held);
    if (held->mapped || random_below(seed, 8)) {
        held->mapped ? (void)munmap(held->block, held->size) : free(held->block);
        held->block = NULL;
    }
    held->size = 1 + random_below(seed, limits[random_below(seed, COUNT_OF(limits))]);
    held->mapped = !held->block && random_below(seed, 100) == 0;
    /* Mostly one site, so that most reports can be skipped. */
    if (random_below(seed, 8)) {
        allocate(held, random_below(seed, 30));
        __asm__ volatile("nop");
    } else {
        allocate(held, random_below(seed, 5));
        NO_TAIL_CALL();
    }
}

static void *change_blocks(void *first_seed)
{
    uint64_t seed = (uintptr_t)first_seed;
    for (int step = 0; step < 40000; step++) {
        struct held *held = &all_held[random_below(&seed, COUNT_OF(all_held))];
        if (!atomic_exchange(&held->busy, true)) {
            change(held, &seed);
            held->busy = false;
        }
    }
    return NULL;
}

static void child_random(void)
{
    pthread_t other;
    pthread_create(&other, NULL, change_blocks, (void *)1);
    change_blocks((void *)2);
    pthread_join(other, NULL);
}

static void child_repeat(void)
{
    for (int i = 0; i < 100000; i++) {
        void *volatile block = malloc(40);
        free(block);
    }
}

/* Each round is reported, and there are enough to fill a ring several times. */
static void child_flood(void)
{
    for (int i = 0; i < 2 * SHORT_SLOTS; i++) {
        void *volatile block = malloc(2000);
        free(block);
    }
}

static void allocate_and_state(void)
{
    all_held[0] = (struct held){.size = 100};
    allocate(&all_held[0], 9);
    state_truth(&all_held[0]);
}

static void child_switch_stacks(void)
{
    static ucontext_t back, there;
    size_t size = 1 << 16;
    char *stack = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + size, size, PROT_NONE);
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    there.uc_link = &back;
    makecontext(&there, allocate_and_state, 0);
    swapcontext(&back, &there);
}

static void child_fork_three_ways(void)
{
    for (int way = 0; way < 3; way++) {
        long child = way == 0 ? fork() : way == 1 ? _Fork() : syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L);
        if (child == 0) {
            stallmap_name_arena(NULL, (size_t)getpid(), "pid");
            _exit(0);
        }
        wait(NULL);
    }
}

static void child_spin(void)
{
    stallmap_phase_begin();
    while (clock() < CLOCKS_PER_SEC / 5)
        for (volatile int i = 0; i < 1000000; i++)
            ;
    stallmap_phase_end();
}

static int be_child(const char *name)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } children[] = {{"random", child_random},        {"repeat", child_repeat},        {"flood", child_flood},
                    {"switch", child_switch_stacks}, {"fork", child_fork_three_ways}, {"spin", child_spin}};
    for (size_t i = 0; i < COUNT_OF(children); i++)
        if (strcmp(name, children[i].name) == 0)
            children[i].run();
    _exit(0);
}

static struct observer {
    struct tracker *tracker;
    struct stallmap_command *command;
    struct heap *heap;
    struct {
        uint32_t inner;
        uint64_t return_address;
    } links[1 << CHAIN_BITS];
    long counts[EVENT_ARENA + 1], samples_with_stack;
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
    assert_int_equal(site_at(event->arena.address), site);
    assert_int_equal(site_at(event->arena.address + event->arena.size - 1), site);
}

static int observe(void *unused, const struct event *event, struct stallmap_error *error)
{
    (void)unused, (void)error;
    seen.counts[event->kind]++;
    struct heap_block block = {event->block.address, event->block.size, event->block.chain};
    if (event->kind == EVENT_CALL) {
        seen.links[event->call.id].inner = event->call.inner;
        seen.links[event->call.id].return_address = event->call.return_address;
    } else if (event->kind == EVENT_ALLOCATE || event->kind == EVENT_MMAP_CALL) {
        assert_true(heap_add(seen.heap, block));
    } else if (event->kind == EVENT_FREE) {
        assert_true(heap_remove(seen.heap, block.address));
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
    char library[4096];
    const char *build = getenv("STALLMAP_BUILD");
    snprintf(library, sizeof library, "%s/libstallmap-preload.so", build ? build : "build");
    memset(&seen, 0, sizeof seen);
    assert_int_equal(tracker_open(library, &seen.tracker, NULL), 0);
}

static void start_child(const char *name)
{
    char *arguments[] = {"/proc/self/exe", (char *)name, NULL};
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
#ifdef __SANITIZE_ADDRESS__
        SKIP_BECAUSE("the sanitizer is the allocator");
#endif
        pid_t trial = fork();
        if (trial == 0)
            _exit(!dlopen(*allocator, RTLD_LAZY) && strstr(dlerror(), "No such file"));
        int status;
        if (waitpid(trial, &status, 0) == trial && WIFEXITED(status) && WEXITSTATUS(status) == 1)
            SKIP_BECAUSE("that allocator is not installed");
        setenv("LD_PRELOAD", *allocator, true);
    }
    open_tracker();
    unsetenv("LD_PRELOAD");
    start_child("random");
    watch_child();
    assert_true(seen.counts[EVENT_ARENA] > 10000);
}

static void a_block_that_comes_back_is_not_reported_again(void **unused)
{
    (void)unused;
#ifdef __SANITIZE_ADDRESS__
    SKIP_BECAUSE("the sanitizer does not reuse addresses");
#endif
    run_child("repeat");
    assert_in_range(seen.counts[EVENT_ALLOCATE] + seen.counts[EVENT_FREE], 1, 20);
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

static struct channel *map_channel(void)
{
    char *const *variable = tracker_environment(seen.tracker), path[64];
    while (sscanf(*variable, CHANNEL_VARIABLE "=%63[^:]", path) != 1)
        variable++;
    AUTO_CLOSE int fd = open(path, O_RDWR);
    return mmap(NULL, sizeof(struct channel), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

static void writers_that_died_in_a_ring_cost_nothing(void **unused)
{
    (void)unused;
    open_tracker();
    struct channel *channel = map_channel();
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
        assert_true(seen.counts[EVENT_PHASE_BEGIN] == 1 && seen.counts[EVENT_PHASE_END] == 1);
    }
}

int main(int count, char **arguments)
{
    if (count > 1)
        return be_child(arguments[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_live_byte_has_its_site),
        cmocka_unit_test_prestate(every_live_byte_has_its_site, "libjemalloc.so.2"),
        cmocka_unit_test_prestate(every_live_byte_has_its_site, "libtcmalloc_minimal.so.4"),
        cmocka_unit_test_prestate(every_live_byte_has_its_site, "libmimalloc.so.2"),
        cmocka_unit_test(a_block_that_comes_back_is_not_reported_again),
        cmocka_unit_test(a_switched_stack_is_unwound),
        cmocka_unit_test(the_pid_is_right_after_any_fork),
        cmocka_unit_test(writers_that_died_in_a_ring_cost_nothing),
        cmocka_unit_test(closing_releases_a_waiting_program),
        cmocka_unit_test(signal_samples_add_up_to_the_cpu_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
