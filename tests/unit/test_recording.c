#include "unit.h"

#include "base/range_map.h"
#include "format/codec.h"

static void samples_and_lists_come_back(void **state)
{
    (void)state;
    struct sample_entry samples[] = {{.time = 900, .thread = 1, .place = {.address = UINT64_MAX, .node = 3}},
                                     {.time = 5, .presumed = true}};
    struct frame frames[] = {{"inner", NULL, 0, 0, true, false}, {"", "a.c", 7, 12, false, false}};
    struct encoder encoder = {0};
    assert_true(entry_encode(&encoder, ENTRY_SAMPLE, &samples[0]) &&
                entry_encode(&encoder, ENTRY_WATCH_HIT, &samples[1]));
    assert_true(entry_encode(&encoder, ENTRY_CODE,
                             &(struct code_entry){.id = 300, .frames = frames, .frame_count = 2}));

    struct cursor input = cursor_over(encoder.bytes.items, encoder.bytes.count);
    struct decoder decoder = {0};
    assert_int_equal(entry_decode(&decoder, &input), ENTRY_SAMPLE);
    assert_true(decoder.body.sample.time == 900 && decoder.body.sample.place.address == UINT64_MAX &&
                decoder.body.sample.place.node == 3);
    assert_int_equal(entry_decode(&decoder, &input), ENTRY_WATCH_HIT);
    assert_true(decoder.body.sample.time == 5 && decoder.body.sample.presumed);
    assert_int_equal(entry_decode(&decoder, &input), ENTRY_CODE);
    const struct code_entry *code = &decoder.body.code;
    assert_true(code->id == 300 && code->frame_count == 2 && !code->frames[0].file &&
                code->frames[1].line == 7);
    assert_string_equal(code->frames[1].function, "");
    assert_int_equal(input.left, 0);
    arena_free(&decoder.lists);
    vec_free(&encoder.bytes);
}

static void other_releases_entries_are_read(void **state)
{
    (void)state;
    /* An unknown kind; a thread with a field that we lack; a thread without its last fields; a cut one. */
    static const uint8_t bytes[] = {
        99, 2, 1, 1, ENTRY_THREAD, 7, 1, 2, 3, 2, 'a', 0, 42, ENTRY_THREAD, 1, 2, ENTRY_THREAD, 9, 1};
    struct cursor input = cursor_over(bytes, sizeof bytes);
    struct decoder decoder = {0};
    assert_int_equal(entry_decode(&decoder, &input), 0);
    assert_int_equal(entry_decode(&decoder, &input), ENTRY_THREAD);
    assert_string_equal(decoder.body.thread.name, "a");
    assert_int_equal(entry_decode(&decoder, &input), ENTRY_THREAD);
    assert_true(decoder.body.thread.id == 2 && !decoder.body.thread.name);
    assert_int_equal(entry_decode(&decoder, &input), -1);
}

static void ranges_agree_with_an_array(void **state)
{
    (void)state;
    enum { SIZE = 4000 };
    const void *expected[SIZE] = {0};
    struct range_map map = {0}, copy;
    uint64_t seed = 3;
    for (uintptr_t step = 1; step < 30000; step++) {
        /* Mostly short ones, so that leaves split; now and then one that covers several leaves. */
        uint64_t start = random_below(&seed, SIZE), longest = step % 2500 ? 3 : SIZE;
        uint64_t size = random_below(&seed, MIN(SIZE - start, longest) + 1), count = 0;
        const void *value = step % 3 ? (const void *)step : NULL;
        assert_true(range_map_set(&map, start, size, value));
        for (uint64_t at = start; at < start + size; at++)
            expected[at] = value;
        if (step % 100)
            continue;
        assert_true(range_map_copy(&copy, &map));
        for (uint64_t at = 0; at < SIZE; at++)
            assert_ptr_equal(range_map_value(&copy, at), expected[at]);
        RANGE_EACH (range, &copy)
            count++;
        assert_int_equal(count, map.count);
        range_map_free(&copy);
    }
    range_map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_and_lists_come_back),
        cmocka_unit_test(other_releases_entries_are_read),
        cmocka_unit_test(ranges_agree_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
