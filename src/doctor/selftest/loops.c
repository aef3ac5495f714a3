/* Loops whose accesses are known, and what each method must say about them. */
#include "base/error.h"
#include "doctor/selftest/selftest.h"
#include "record/locator.h"
#include "tracker/tracker.h"

#include <dlfcn.h>
#include <signal.h>
#include <stallmap/sampler.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    TABLE_SIZE = 128 << 20,
    ROW_SIZE = 256,
    FIELD_OFFSET = 40,
    LOOP_CODE_SIZE = 512,
    FETCH_BLOCK = 64,
    STACK_REACH = 1 << 16,
    STEPS = 50000, /* a round: a few milliseconds */
    ROUNDS = 4,
    ENOUGH_SAMPLES = 150,
    FEWEST_SAMPLES = 15,
    SLOW_CYCLES = 30,
};

#define LOOP_TIME (1100 * MILLISECOND) /* for each of at most five loops, and twice that for two more */
#define LOOP __attribute__((noinline, no_sanitize("address", "undefined")))

struct subject {
    char *table;
    uint64_t seed;
    volatile uint64_t *hot; /* one word, which never leaves L1 */
};

/* Each step misses at one field of a row that depends on the step before, and hits at the hot word. */
LOOP static void load_rows(struct subject *subject)
{
    const char *table = subject->table;
    volatile uint64_t *hot = subject->hot;
    uint64_t seed = subject->seed;
    for (int i = 0; i < STEPS; i++) {
        seed = seed * 6364136223846793005u + *hot * 2 + 1;
        const char *row = table + (seed >> 33) % (TABLE_SIZE / ROW_SIZE) * ROW_SIZE;
        __asm__ volatile("" : "+r"(row));
        seed += *(const volatile uint64_t *)(row + FIELD_OFFSET);
        __asm__ volatile("" : : "r"(row), "r"(seed)); /* so that the load does not overwrite its address */
    }
    subject->seed = seed;
}

/* Atomic, since plain stores take no time. */
LOOP static void store_word(struct subject *subject)
{
    volatile uint64_t *hot = subject->hot;
    for (int i = 0; i < STEPS; i++)
        __atomic_fetch_add(hot, 1, __ATOMIC_SEQ_CST);
}

enum loop_test_kind { LOOP_LOADS, LOOP_STORES, LOOP_FETCHES };

struct loop_test {
    struct subject *subject;
    enum loop_test_kind kind;
    struct pipeline *pipeline; /* of the signal method */
    /* Samples. An unoptimised build's accesses to its stack are left out. */
    unsigned all, addressed, at_field, in_table, at_hot, in_loop, table_in_loop;
    unsigned table_far, table_slow, hot_near, writes, writes_at_hot;
};

static bool is_near(enum stallmap_level level)
{
    return level >= STALLMAP_LEVEL_L1 && level <= STALLMAP_LEVEL_L2;
}

static int tally(const struct stallmap_sample *sample, void *context)
{
    struct loop_test *loop = context;
    uint64_t offset = sample->address - (uintptr_t)loop->subject->table;
    bool addressed = sample->flags & STALLMAP_SAMPLE_ADDRESS, write = sample->flags & STALLMAP_SAMPLE_WRITE;
    bool in_table = addressed && offset < TABLE_SIZE,
         at_hot = addressed && sample->address == (uintptr_t)loop->subject->hot;
    bool in_loop = sample->ip - ((uintptr_t)load_rows - FETCH_BLOCK) < FETCH_BLOCK + LOOP_CODE_SIZE;
    bool word_sized = sample->size == 0 || sample->size == sizeof(uint64_t);
    if (addressed &&
        sample->address - ((uintptr_t)__builtin_frame_address(0) - STACK_REACH) < 2 * STACK_REACH)
        return 0;
    loop->all++;
    loop->addressed += addressed;
    loop->in_loop += in_loop;
    loop->in_table += in_table;
    loop->at_hot += at_hot;
    loop->at_field += in_table && offset % ROW_SIZE == FIELD_OFFSET && word_sized && !write;
    loop->table_in_loop += in_table && in_loop;
    loop->table_far += in_table && sample->level && !is_near(sample->level);
    loop->table_slow += in_table && sample->flags & STALLMAP_SAMPLE_LATENCY && sample->latency >= SLOW_CYCLES;
    loop->hot_near += at_hot && is_near(sample->level);
    loop->writes += addressed && write;
    loop->writes_at_hot += at_hot && write;
    return 0;
}

static bool wants_more(const struct loop_test *loop, uint64_t began)
{
    unsigned useful = loop->kind == LOOP_LOADS    ? loop->in_table
                      : loop->kind == LOOP_STORES ? loop->writes
                                                  : loop->all;
    if (loop->pipeline) /* signals come only as fast as the kernel's tick */
        return useful < ENOUGH_SAMPLES / 3 && monotonic_now() - began < 2 * LOOP_TIME;
    return useful < ENOUGH_SAMPLES && monotonic_now() - began < LOOP_TIME;
}

static void run_loop(const struct loop_test *loop)
{
    (loop->kind == LOOP_STORES ? store_word : load_rows)(loop->subject);
}

static int sample_loop(struct stallmap_sampler *sampler, struct loop_test *loop, struct stallmap_error *error)
{
    for (uint64_t began = monotonic_now(); wants_more(loop, began);) {
        TRY(stallmap_sampler_start(sampler, error));
        /* Several rounds, since the first read may be slow enough to use up the time. */
        for (int round = 0; round < ROUNDS; round++)
            run_loop(loop);
        TRY(stallmap_sampler_stop(sampler, error));
        TRY(stallmap_sampler_read(sampler, tally, loop, error));
    }
    return 0;
}

static int try_sampler(const struct stallmap_findings *findings, enum stallmap_method method,
                       struct loop_test *loop, struct stallmap_error *error)
{
    static const uint64_t periods[] = {
        [STALLMAP_METHOD_IBS] = 16384, [STALLMAP_METHOD_SPE] = 16384, [STALLMAP_METHOD_TIMER] = 250007};
    struct stallmap_sampler *sampler;
    struct stallmap_sampler_options options = {.struct_size = sizeof options,
                                               .machine = findings->options.machine,
                                               .method = method,
                                               .flags =
                                                   loop->kind == LOOP_FETCHES ? STALLMAP_SAMPLER_FETCHES : 0,
                                               .period = periods[method]};
    TRY(stallmap_sampler_open(&options, &sampler, error));
    int status = sample_loop(sampler, loop, error);
    stallmap_sampler_close(sampler);
    return status;
}

/* A fork has our addresses, which a new program would not. Loading the tracker starts its sampling. */
static _Noreturn void loop_under_tracker(char *const *environment, const struct loop_test *loop)
{
    environ = (char **)environment;
    char *library = getenv("LD_PRELOAD");
    if (!library || !dlopen(strtok(library, ": "), RTLD_NOW))
        _exit(1);
    for (uint64_t end = monotonic_now() + 3 * LOOP_TIME; monotonic_now() < end;)
        run_loop(loop);
    _exit(0);
}

static int take_signalled(void *pipeline, const struct event *event, struct stallmap_error *error)
{
    return event->kind == EVENT_SAMPLE ? pipeline_take(pipeline, event, error) : 0;
}

static int watch_child(struct tracker *tracker, struct loop_test *loop, struct stallmap_error *error)
{
    char *const *environment = tracker_environment(tracker);
    pid_t child = fork();
    if (child < 0)
        return fail_errno(error, errno, "cannot start a process to sample");
    if (child == 0)
        loop_under_tracker(environment, loop);
    int status = 0;
    for (uint64_t began = monotonic_now(); status == 0 && wants_more(loop, began);) {
        struct tracker_progress progress;
        usleep(10000);
        status =
            tracker_drain(tracker, &(struct event_sink){take_signalled, loop->pipeline}, &progress, error);
    }
    kill(child, SIGKILL);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        ;
    return status;
}

static int try_signal(const struct stallmap_findings *findings, struct loop_test *loop,
                      struct stallmap_error *error)
{
    struct tracker *tracker;
    TRY(findings_open_tracker(findings, true, &tracker, error));
    struct locator locator = {.visit = tally, .context = loop};
    int status = locator_start(&locator, true, error);
    loop->pipeline = locator.pipeline;
    if (status == 0)
        status = watch_child(tracker, loop, error);
    pipeline_free(locator.pipeline);
    tracker_close(tracker);
    return status;
}

struct method_test {
    struct stallmap_findings *findings;
    const char *method;
};

static void expect(const struct method_test *tested, const char *test, unsigned right, unsigned total,
                   unsigned percent, const char *claim)
{
    if (total < FEWEST_SAMPLES)
        findings_add(tested->findings, tested->method, test, STALLMAP_VERDICT_FAILED,
                     "only %u samples to judge by", total);
    else
        findings_add(tested->findings, tested->method, test,
                     100 * right >= percent * total ? STALLMAP_VERDICT_WORKS : STALLMAP_VERDICT_FAILED,
                     "%u of %u %s (%u%% needed)", right, total, claim, percent);
}

static void judge_loads(const struct method_test *tested, const struct loop_test *loop, bool hardware)
{
    expect(tested, "address", loop->at_field + loop->at_hot, loop->addressed, 90,
           "addresses are the loop's own");
    expect(tested, "code", loop->table_in_loop, loop->in_table, 90, "misses are placed in the loop");
    if (!hardware) {
        expect(tested, "time", loop->in_table, loop->all, 50, "samples fall on the load that misses");
        return;
    }
    expect(tested, "level", loop->table_far, loop->in_table, 60, "misses came from beyond L2");
    expect(tested, "latency", loop->table_slow, loop->in_table, 60, "misses took 30 cycles or more");
    if (loop->at_hot >= FEWEST_SAMPLES) /* PEBS leaves hits out */
        expect(tested, "hits", loop->hot_near, loop->at_hot, 80, "hits came from L1 or L2");
}

/* False if the method did not open. */
static bool run_test(const struct method_test *tested, enum stallmap_method method, struct loop_test *loop)
{
    struct stallmap_error error;
    int status = method == STALLMAP_METHOD_SIGNAL ? try_signal(tested->findings, loop, &error)
                                                  : try_sampler(tested->findings, method, loop, &error);
    if (status < 0 && (loop->all || loop->kind != LOOP_LOADS))
        findings_add(tested->findings, tested->method, NULL, STALLMAP_VERDICT_FAILED, "%s", error.message);
    else if (status < 0)
        findings_add_error(tested->findings, tested->method, &error);
    return status == 0;
}

static bool test_method(struct stallmap_findings *findings, enum stallmap_method method,
                        struct subject *subject)
{
    struct method_test tested = {findings, stallmap_method_name(method)};
    struct loop_test loads = {.subject = subject, .kind = LOOP_LOADS},
                     stores = {.subject = subject, .kind = LOOP_STORES},
                     fetches = {.subject = subject, .kind = LOOP_FETCHES};
    if (!run_test(&tested, method, &loads))
        return false;
    judge_loads(&tested, &loads, method < STALLMAP_METHOD_TIMER);
    if (run_test(&tested, method, &stores))
        expect(&tested, "stores", stores.writes_at_hot, stores.writes, 90, "writes are at the loop's word");
    if (method == STALLMAP_METHOD_IBS && run_test(&tested, method, &fetches))
        expect(&tested, "fetches", fetches.in_loop, fetches.all, 60, "fetches are of the loop");
    return true;
}

bool test_loops(struct stallmap_findings *findings, enum stallmap_method method)
{
    if (method == STALLMAP_METHOD_SIGNAL && !getauxval(AT_BASE)) {
        findings_add(findings, stallmap_method_name(method), "address", STALLMAP_VERDICT_UNTRIED,
                     "a static program cannot load the tracker into itself");
        return true;
    }
    char *memory = mmap(NULL, TABLE_SIZE + ROW_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    findings->out_of_memory |= memory == MAP_FAILED;
    if (memory == MAP_FAILED)
        return false;
    bool opened = test_method(findings, method,
                              &(struct subject){.table = memory, .hot = (uint64_t *)(memory + TABLE_SIZE)});
    munmap(memory, TABLE_SIZE + ROW_SIZE);
    return opened;
}
