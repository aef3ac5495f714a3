/* The analysis, on recordings made up so that the answer is certain. */
#include "unit.h"

#include "analyze/figures.h"
#include "analyze/tally.h"
#include "format/writer.h"
#include "render/advice.h"

#include <stallmap/diff.h>

enum { LEFT = 1, RIGHT, LINE = 0x1000 };

struct script {
    char path[32];
    struct writer *writer;
    uint64_t time;
    struct stallmap_profile_options options;
    struct stallmap_profile *profile;
};

static void add(struct script *script, enum entry_kind kind, const void *body)
{
    assert_int_equal(writer_add(script->writer, kind, body, NULL), 0);
}

static int begin(void **state)
{
    struct script *script = *state = malloc(sizeof *script);
    *script = (struct script){.path = "/tmp/stallmap-XXXXXX", .time = SECOND};
    close(mkstemp(script->path));
    assert_int_equal(writer_open(script->path, false, &script->writer, NULL), 0);
    struct node_entry nodes[] = {{0, "0"}, {1, "1"}, {2, ""}};
    add(script, ENTRY_RUN,
        &(struct run_entry){.method = STALLMAP_METHOD_TIMER,
                            .frequency = 1000,
                            .cache_sizes = {32 << 10, 1 << 20, 32 << 20},
                            .nodes = nodes,
                            .node_count = 3});
    add(script, ENTRY_CODE,
        &(struct code_entry){
            .id = 1, .module = "m", .frames = &(struct frame){.function = "f"}, .frame_count = 1});
    for (uint32_t id = 1; id <= 3; id++)
        add(script, ENTRY_THREAD, &(struct thread_entry){id, 1, id, "t"});
    add(script, ENTRY_OBJECT, &(struct object_entry){.id = LEFT, .name = "left", .named = true});
    add(script, ENTRY_OBJECT, &(struct object_entry){.id = RIGHT, .name = "right", .named = true});
    return 0;
}

static int end(void **state)
{
    struct script *script = *state;
    writer_close(script->writer);
    unlink(script->path);
    stallmap_profile_free(script->profile);
    free(script);
    return 0;
}

static const struct stallmap_profile *analyse(struct script *script)
{
    assert_int_equal(writer_flush(script->writer, NULL), 0);
    script->options.struct_size = sizeof script->options;
    assert_int_equal(stallmap_profile_new(&script->options, &script->profile, NULL), 0);
    assert_int_equal(stallmap_profile_add_file(script->profile, script->path, NULL), 0);
    assert_int_equal(stallmap_profile_finish(script->profile, NULL), 0);
    return script->profile;
}

struct touch {
    uint32_t thread, cpu, offset;
    bool write, watched;
    uint32_t node, more_flags;
};

static void touch(struct script *script, uint64_t after, struct touch touch)
{
    add(script, touch.watched ? ENTRY_WATCH_HIT : ENTRY_SAMPLE,
        &(struct sample_entry){.time = script->time += after,
                               .thread = touch.thread,
                               .cpu = touch.cpu,
                               .code = 1,
                               .finding = FINDING_EXACT,
                               .size = 8,
                               .flags = (touch.write ? STALLMAP_SAMPLE_WRITE : STALLMAP_SAMPLE_READ) |
                                        touch.more_flags,
                               .place = {.address = LINE + touch.offset,
                                         .offset = touch.offset,
                                         .extent = 64,
                                         .object = LEFT,
                                         .node = touch.node}});
}

static void alternate(struct script *script, struct touch one, struct touch other)
{
    for (int i = 0; i < 200; i++) {
        touch(script, MILLISECOND / 2, one);
        touch(script, MILLISECOND / 2, other);
    }
}

static void one_stray_read_does_not_make_sharing_true(void **state)
{
    alternate(*state, (struct touch){1, 0, 0, .write = true}, (struct touch){2, 1, 8, .write = true});
    touch(*state, 1, (struct touch){1, 0, 8, .write = false});
    const struct stallmap_profile *profile = analyse(*state);
    assert_true(profile->contended.count == 1 && profile->contended.items->is_false);
    assert_int_equal(profile->contended.items->samples.count, 401);
}

static void a_reader_of_written_bytes_shares_truly(void **state)
{
    alternate(*state, (struct touch){1, 0, 0, .write = true}, (struct touch){2, 1, 4, .write = false});
    const struct stallmap_profile *profile = analyse(*state);
    assert_true(profile->contended.count == 1 && !profile->contended.items->is_false);
}

static void a_successor_in_the_same_slot_is_not_a_partner(void **state)
{
    alternate(*state, (struct touch){1, 0, 0, .write = true}, (struct touch){2, 1, 8, .write = true});
    alternate(*state, (struct touch){3, 0, 0, .write = true}, (struct touch){2, 1, 8, .write = true});
    const struct stallmap_profile *profile = analyse(*state);
    assert_true(profile->contended.count == 1 && profile->contended.items->is_false);
    assert_int_equal(profile->pairs.count, 2);
}

static void readers_one_cpu_and_rare_writers_do_not_contend(void **state)
{
    alternate(*state, (struct touch){1, 0, 0, .write = false}, (struct touch){2, 1, 8, .write = false});
    alternate(*state, (struct touch){1, 0, 64, .write = true}, (struct touch){2, 0, 72, .write = true});
    alternate(*state, (struct touch){1, 0, 128, .write = false},
              (struct touch){2, 1, 136, .write = true, .watched = true});
    assert_int_equal(analyse(*state)->contended.count, 0);
}

static void hardware_proves_sharing_without_a_meeting(void **state)
{
    for (int i = 0; i < 5; i++) {
        touch(*state, 100 * MILLISECOND, (struct touch){1, 0, 0, .more_flags = STALLMAP_SAMPLE_HITM});
        touch(*state, 100 * MILLISECOND, (struct touch){2, 1, 8, .write = true});
    }
    const struct stallmap_profile *profile = analyse(*state);
    assert_true(profile->contended.count == 1 && profile->contended.items->is_false &&
                profile->contended.items->hitm == 5);
}

struct neighbour {
    uint64_t code_distance, bytes_per_thread;
    uint32_t uncontended; /* further samples at the contended store */
};

/* Ten stores to a falsely shared line, and 990 to other data. Returns the share that is advised on. */
static double sharing_stake_beside(struct script *script, struct neighbour neighbour)
{
    add(script, ENTRY_CODE,
        &(struct code_entry){.id = 2,
                             .module = "m",
                             .offset = neighbour.code_distance,
                             .frames = &(struct frame){.function = "f"},
                             .frame_count = 1});
    for (uint32_t i = 0; i < 10; i++)
        touch(script, MILLISECOND / 2, (struct touch){1 + i % 2, i % 2, i % 2 * 8, .write = true});
    for (uint32_t i = 0; i < neighbour.uncontended; i++)
        touch(script, MILLISECOND / 2, (struct touch){1, 0, 64, .write = true});
    for (uint32_t i = 0; i < 990; i++) {
        uint64_t offset = (i % 2 * neighbour.bytes_per_thread) +
                          (i * UINT64_C(2654435761) % neighbour.bytes_per_thread & ~UINT64_C(7));
        add(script, ENTRY_SAMPLE,
            &(struct sample_entry){.time = script->time += MILLISECOND / 2,
                                   .thread = 1 + i % 2,
                                   .cpu = i % 2,
                                   .code = 2,
                                   .finding = FINDING_EXACT,
                                   .size = 8,
                                   .flags = STALLMAP_SAMPLE_WRITE,
                                   .place = {.address = (1 << 30) + offset,
                                             .offset = offset,
                                             .extent = 2 * neighbour.bytes_per_thread,
                                             .object = RIGHT}});
    }
    const struct stallmap_profile *profile = analyse(script);
    assert_int_equal(profile->contended.count, 1);
    VEC_EACH (advice, &profile->advice)
        if (advice->kind == ADVICE_FALSE_SHARING)
            return advice->share;
    return 0;
}

static void stores_behind_a_contended_store_are_at_stake(void **state)
{
    assert_true(sharing_stake_beside(*state, (struct neighbour){20, 256, 0}) > 0.99);
    assert_false(memory_is_no_problem(((struct script *)*state)->profile));
}

static void distant_stores_are_not_behind_it(void **state)
{
    assert_true(sharing_stake_beside(*state, (struct neighbour){2000, 256, 0}) < 0.02);
}

static void stores_that_miss_wait_for_themselves(void **state)
{
    assert_true(sharing_stake_beside(*state, (struct neighbour){20, 64 << 20, 0}) < 0.02);
}

static void a_store_that_is_seldom_contended_holds_up_no_others(void **state)
{
    assert_true(sharing_stake_beside(*state, (struct neighbour){20, 256, 100}) < 0.02);
}

static void the_hottest_of_very_many_contended_lines_stay_whole(void **state)
{
    enum { LINES = 100000 };
    alternate(*state, (struct touch){1, 0, 0, .write = true}, (struct touch){2, 1, 8, .write = true});
    for (uint32_t i = 0; i < 8 * LINES; i++)
        touch(*state, MILLISECOND,
              (struct touch){1 + i % 2, i % 2, 128 + i / 8 * 64 + i % 2 * 8, .write = true});
    alternate(*state, (struct touch){1, 0, 64, .write = true}, (struct touch){2, 1, 72, .write = true});
    const struct stallmap_profile *profile = analyse(*state);
    assert_in_range(profile->contended.count, 1000, LINES / 4);
    assert_int_equal(profile->contended.items[0].samples.count, 400);
    assert_int_equal(profile->contended.items[1].samples.count, 400);
    assert_non_null(strstr(profile->notes.items[profile->notes.count - 1], "coolest"));
}

static void remote_data_gets_advice(void **state)
{
    for (uint32_t i = 0; i < 100; i++)
        touch(*state, MILLISECOND, (struct touch){1, 0, 0, .node = i < 75 ? 3 : 1});
    const struct stallmap_profile *profile = analyse(*state);
    assert_true(remote_share(profile->objects.items[0]) == 0.75);
    assert_string_equal(advice_text(profile, profile->advice.items).evidence,
                        "left is 75% remote, mostly node 0 reading memory-only node 2.");
    assert_string_equal(advice_text(profile, profile->advice.items).remedy,
                        "Node 0 does the reading: bind it there.");
}

/* Ten samples that lost their address, then a burst whose even and odd hits are in these objects. */
static void stretch(struct script *script, uint32_t even, uint32_t odd)
{
    struct place hits[10];
    for (size_t i = 0; i < COUNT_OF(hits); i++) {
        add(script, ENTRY_SAMPLE,
            &(struct sample_entry){
                .time = script->time++, .thread = 1, .code = 1, .finding = FINDING_OVERWRITTEN});
        hits[i] = (struct place){.address = LINE + i * 8, .object = i % 2 ? odd : even};
    }
    add(script, ENTRY_BURST,
        &(struct burst_entry){.thread = 1, .code = 1, .size = 8, .hits = hits, .hit_count = COUNT_OF(hits)});
}

static void bursts_name_phases_but_not_their_border(void **state)
{
    for (int i = 0; i < 30; i++)
        stretch(*state, i < 20 ? LEFT : RIGHT, i < 20 ? LEFT : RIGHT);
    const struct stallmap_profile *profile = analyse(*state);
    assert_int_equal(profile->objects.items[0]->samples.count, 190);
    assert_int_equal(profile->objects.items[1]->samples.count, 80);
    assert_int_equal(profile->objects.items[0]->behaviour.pattern, PATTERN_SEQUENTIAL);
}

static void a_load_that_sometimes_alternates_names_nothing(void **state)
{
    for (int i = 0; i < 30; i++)
        stretch(*state, LEFT, i % 10 ? LEFT : RIGHT);
    assert_int_equal(analyse(*state)->with_address.count, 0);
}

static void phases_shorter_than_bursts_name_no_time_but_keep_their_pattern(void **state)
{
    for (int i = 0; i < 30; i++) {
        uint32_t object = i < 6 || i % 2 ? LEFT : RIGHT;
        stretch(*state, object, object);
    }
    add(*state, ENTRY_SAMPLE,
        &(struct sample_entry){.time = 1000,
                               .thread = 1,
                               .code = 1,
                               .finding = FINDING_EXACT,
                               .flags = STALLMAP_SAMPLE_WRITE,
                               .place = {.address = LINE, .object = LEFT}});
    const struct stallmap_profile *profile = analyse(*state);
    assert_int_equal(profile->with_address.count, 1);
    assert_int_equal(profile->objects.items[0]->behaviour.pattern, PATTERN_SEQUENTIAL);
}

static void footprints_are_within_a_factor_of_two(void **state)
{
    (void)state;
    uint64_t seed = 5, addresses[1000];
    for (uint64_t size = 4096; size <= UINT64_C(1) << 36; size *= 4) {
        for (uint64_t stride = 64; stride <= 256; stride *= 4) {
            for (size_t i = 0; i < COUNT_OF(addresses); i++)
                addresses[i] = (UINT64_C(1) << 40) + random_below(&seed, size / stride) * stride;
            uint64_t truth = size / stride * 64;
            assert_in_range(estimate_footprint(addresses, COUNT_OF(addresses), 64, (struct behaviour){0}),
                            truth / 2, truth * 2);
        }
    }
    assert_int_equal(estimate_footprint(addresses, 3, 64, (struct behaviour){0}), 0);
    /* One variable, sampled once in each of 20 processes. */
    for (size_t i = 0; i < 20; i++)
        addresses[i] = random_below(&seed, UINT64_C(1) << 28) << 12;
    assert_int_equal(estimate_footprint(addresses, 20, 64, (struct behaviour){0}), 0);
}

/* Two million samples: every tenth is on one of 256 hot lines, and the others never repeat. */
static void a_hot_few_survive_among_millions(void **state)
{
    enum { COLD_CODES = 500, SAMPLES = 2000000, HOT_LINES = 256 };
    struct script *script = *state;
    for (uint32_t id = 2; id < 2 + COLD_CODES; id++)
        add(script, ENTRY_CODE,
            &(struct code_entry){.id = id,
                                 .module = "m",
                                 .offset = id,
                                 .frames = &(struct frame){.function = "f"},
                                 .frame_count = 1});
    uint64_t seed = 1;
    for (uint64_t n = 0; n < SAMPLES; n++) {
        bool hot = n % 10 == 0;
        if (n % 300001 == 0) /* makes the reader wait for the counting thread */
            add(script, ENTRY_TOTALS, &(struct totals_entry){0});
        add(script, ENTRY_SAMPLE,
            &(struct sample_entry){
                .time = n + 1,
                .thread = 1,
                .code = hot ? 1 : 2 + (uint32_t)random_below(&seed, COLD_CODES),
                .finding = FINDING_EXACT,
                .place = {.address = 64 * (hot ? random_below(&seed, HOT_LINES) : HOT_LINES + n),
                          .object = hot ? LEFT : RIGHT}});
    }
    script->options.view = STALLMAP_VIEW_LINE;
    const struct stallmap_profile *profile = analyse(script);
    uint64_t on_hot_lines = 0, points = 0;
    for (size_t i = 0; i < HOT_LINES; i++)
        on_hot_lines += profile->lines.items[i].samples.count;
    assert_int_equal(profile->samples.count, SAMPLES);
    assert_int_equal(on_hot_lines, SAMPLES / 10);
    assert_in_range(profile->lines.count, HOT_LINES, 1 << 19);
    VEC_EACH (use, &profile->uses)
        points += use->points.count;
    assert_in_range(points, 100000, 300000);
    const struct object *left = profile->objects.items[1];
    assert_in_range(left->uses->points.count, 2000, 4096);
    assert_in_range(left->behaviour.footprint, HOT_LINES * 60, HOT_LINES * 68);
}

static void the_library_compares_profiles(void **state)
{
    struct script *script = *state;
    struct touch read = {.thread = 1};
    alternate(script, read, read);
    struct stallmap_profile *before = (struct stallmap_profile *)analyse(script);
    for (int i = 0; i < 3; i++)
        alternate(script, read, read);
    struct stallmap_diff *diff;
    assert_int_equal(stallmap_diff_new(before, analyse(script), NULL, &diff, NULL), 0);
    struct stallmap_diff_object object = {.struct_size = sizeof object};
    assert_true(stallmap_diff_object(diff, 0, &object));
    assert_string_equal(object.name, "left");
    assert_int_equal(object.change, STALLMAP_CHANGE_GREW);
    assert_in_range((uint64_t)(object.seconds_after * 1000), 1599, 1600);
    assert_false(stallmap_diff_object(diff, 1, &object));
    assert_int_equal(stallmap_diff_check(diff, STALLMAP_LIMIT_GROWTH, 3.5, NULL, NULL), 0);
    assert_null(stallmap_diff_failure(diff, 0));
    assert_int_equal(stallmap_diff_check(diff, STALLMAP_LIMIT_GROWTH, 2.5, "left", NULL), 0);
    assert_string_equal(stallmap_diff_failure(diff, 0), "left grew by 300%, over the limit of 250%");
    stallmap_diff_free(diff);
    stallmap_profile_free(before);
}

#define SCRIPTED(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPTED(one_stray_read_does_not_make_sharing_true),
        SCRIPTED(a_reader_of_written_bytes_shares_truly),
        SCRIPTED(a_successor_in_the_same_slot_is_not_a_partner),
        SCRIPTED(readers_one_cpu_and_rare_writers_do_not_contend),
        SCRIPTED(hardware_proves_sharing_without_a_meeting),
        SCRIPTED(stores_behind_a_contended_store_are_at_stake),
        SCRIPTED(distant_stores_are_not_behind_it),
        SCRIPTED(stores_that_miss_wait_for_themselves),
        SCRIPTED(a_store_that_is_seldom_contended_holds_up_no_others),
        SCRIPTED(the_hottest_of_very_many_contended_lines_stay_whole),
        SCRIPTED(remote_data_gets_advice),
        SCRIPTED(bursts_name_phases_but_not_their_border),
        SCRIPTED(phases_shorter_than_bursts_name_no_time_but_keep_their_pattern),
        SCRIPTED(a_load_that_sometimes_alternates_names_nothing),
        SCRIPTED(the_library_compares_profiles),
        SCRIPTED(a_hot_few_survive_among_millions),
        cmocka_unit_test(footprints_are_within_a_factor_of_two),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
