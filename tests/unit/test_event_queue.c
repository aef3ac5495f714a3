#include "unit.h"

#include "base/error.h"
#include "sample/event_queue.h"

struct checker {
    size_t count;
    uint64_t time, until;
    uint32_t arrival;
};

static uint8_t pattern[200000];

/* Events carry their arrival number as their pid, and all else follows from it. */
static uint32_t stack_size_of(uint32_t arrival)
{
    return arrival % 997 ? arrival % 301 : sizeof pattern;
}

static int check(void *context, const struct event *event, struct stallmap_error *error)
{
    struct checker *checker = context;
    char text[32];
    snprintf(text, sizeof text, "name %u", event->pid);
    assert_true(event->time <= checker->until);
    assert_true(event->time > checker->time ||
                (event->time == checker->time && event->pid > checker->arrival));
    if (event->kind == EVENT_MAP)
        assert_string_equal(event->map.path, text);
    if (event->kind == EVENT_EXEC)
        assert_string_equal(event->name, text);
    if (event->kind == EVENT_ALLOCATE)
        assert_int_equal(event->block.chain, event->pid);
    if (event->kind == EVENT_SAMPLE) {
        assert_int_equal(event->sample.state->registers[31], event->pid);
        assert_int_equal(event->sample.state->stack_size, stack_size_of(event->pid));
        assert_memory_equal(event->sample.state->stack, pattern, stack_size_of(event->pid));
    }
    *checker = (struct checker){checker->count + 1, event->time, checker->until, event->pid};
    return (void)error, 0;
}

static void add(struct event_queue *queue, uint32_t arrival, uint64_t time)
{
    char text[32];
    snprintf(text, sizeof text, "name %u", arrival);
    struct thread_state state = {.stack = pattern, .stack_size = stack_size_of(arrival)};
    state.registers[31] = arrival;
    struct event events[] = {
        {.kind = EVENT_MAP, .map.path = text},
        {.kind = EVENT_EXEC, .name = text},
        {.kind = EVENT_ALLOCATE, .block.chain = arrival},
        {.kind = EVENT_SAMPLE, .sample.state = &state},
    };
    struct event *event = &events[arrival % COUNT_OF(events)];
    event->pid = arrival;
    event->time = time;
    struct event_sink input = event_queue_input(queue);
    assert_int_equal(event_deliver(&input, event, NULL), 0);
}

static void orders_stably_and_keeps_copies(void **unused)
{
    (void)unused;
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (uint8_t)random_below(&seed, 256);
    struct event_queue *queue = event_queue_new();
    struct checker checker = {0};
    struct event_sink sink = {check, &checker};
    uint32_t added = 0;
    for (int round = 0; round < 40; round++) {
        for (int ring = 0; ring < 20; ring++) {
            uint64_t time = checker.until + 1 + random_below(&seed, 100);
            for (uint64_t left = random_below(&seed, 100); left; left--)
                add(queue, ++added, time += random_below(&seed, 3));
        }
        checker.until += random_below(&seed, 150);
        assert_int_equal(event_queue_release(queue, checker.until, &sink, NULL), 0);
    }
    checker.until = UINT64_MAX;
    size_t half = event_queue_bytes(queue) / 2;
    assert_int_equal(event_queue_shrink(queue, half, &sink, NULL), 0);
    assert_in_range(event_queue_bytes(queue), 1, half);
    assert_int_equal(event_queue_release(queue, UINT64_MAX, &sink, NULL), 0);
    assert_int_equal(checker.count, added);
    assert_int_equal(event_queue_bytes(queue), 0);
    event_queue_free(queue);
}

static int refuse(void *context, const struct event *event, struct stallmap_error *error)
{
    *(uint32_t *)context = event->pid;
    return fail(error, ENOSPC, "full");
}

static void stops_when_the_sink_fails(void **unused)
{
    (void)unused;
    struct event_queue *queue = event_queue_new();
    for (uint32_t arrival = 1; arrival <= 3; arrival++)
        add(queue, arrival, 10 - arrival);
    uint32_t last = 0;
    assert_int_equal(event_queue_release(queue, 10, &(struct event_sink){refuse, &last}, NULL), -ENOSPC);
    assert_int_equal(last, 3);
    event_queue_free(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(orders_stably_and_keeps_copies),
        cmocka_unit_test(stops_when_the_sink_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
