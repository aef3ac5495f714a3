#include "unit.h"

#include "events/events.h"

#include <errno.h>

static int open_tremont(void **state)
{
    struct stallmap_events_options options = {sizeof options, .cpu = "GenuineIntel-6-96-1"};
    setenv("STALLMAP_CATALOG", "", 1);
    return stallmap_events_open(&options, (struct stallmap_events **)state, NULL);
}

static int close_events(void **state)
{
    stallmap_events_close(*state);
    return 0;
}

static void a_missing_event_is_not_a_typo(void **state)
{
    event_list list = {0};
    assert_int_equal(
        events_resolve(*state, "flops,skx::INST_RETIRED:ANY_P,tmt::ITLB,duration_time", &list, NULL), 0);
    assert_non_null(list.items[0].missing);
    assert_non_null(list.items[1].missing); /* it would open, and count something else */
    assert_null(list.items[2].missing);
    assert_int_equal(list.items[3].kind, EVENT_DURATION);
    assert_int_equal(events_resolve(*state, "cs,flopz", &list, NULL), -ENOENT);
    assert_int_equal(events_resolve(*state, "cs,{", &list, NULL), -EINVAL);
    assert_int_equal(list.count, 4);
    event_list_free(&list);
}

static void encodings_grow_and_survive_a_failure(void **state)
{
    struct stallmap_encodings *encodings = NULL;
    assert_int_equal(stallmap_events_encode(*state, "flops", &encodings, NULL), -ENODEV);
    assert_null(encodings);
    assert_int_equal(stallmap_events_encode(*state, "{cs,faults}", &encodings, NULL), 0);
    assert_int_equal(stallmap_events_encode(*state, "cs,flops", &encodings, NULL), -ENODEV);
    assert_int_equal(stallmap_events_encode(*state, "{r1d1:u}", &encodings, NULL), 0);

    struct stallmap_encoding encoding = {.struct_size = sizeof encoding};
    assert_true(stallmap_encodings_get(encodings, 2, &encoding));
    assert_string_equal(encoding.name, "r1d1:u");
    assert_int_equal(encoding.group, 2);
    assert_false(stallmap_encodings_get(encodings, 3, &encoding));

    struct perf_event_attr attr = {.sample_regs_user = 7};
    assert_true(stallmap_encodings_attr(encodings, 2, &attr, PERF_ATTR_SIZE_VER1));
    assert_true(attr.size == PERF_ATTR_SIZE_VER1 && attr.config == 0x1d1 && attr.exclude_kernel);
    assert_int_equal(attr.sample_regs_user, 7); /* past the size given */
    stallmap_encodings_free(encodings);
}

static void libpfm_leaves_the_environment_alone(void **state)
{
    event_list list = {0};
    assert_int_equal(events_resolve(*state, "tmt::ITLB", &list, NULL), 0);
    assert_null(getenv("LIBPFM_ENCODE_INACTIVE"));
    event_list_free(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_missing_event_is_not_a_typo),
                                       cmocka_unit_test(encodings_grow_and_survive_a_failure),
                                       cmocka_unit_test(libpfm_leaves_the_environment_alone)};
    return cmocka_run_group_tests(tests, open_tremont, close_events);
}
