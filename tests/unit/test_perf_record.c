#include "unit.h"

#include "base/error.h"
#include "sample/formats/data_source.h"
#include "sample/perf_record.h"

#define HEADER(type, misc) ((uint64_t)(misc) << 32 | (type))
#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))

/* Also checks that every shorter copy is refused. */
static void parse(const struct perf_event_attr *attr, const uint64_t *words, size_t size,
                  struct perf_record *record)
{
    for (size_t cut = 0; cut < size && !attr->sample_id_all; cut++)
        assert_int_equal(perf_record_parse(attr, ARCHITECTURE_X86_64, words, cut, record), -EBADMSG);
    assert_int_equal(perf_record_parse(attr, ARCHITECTURE_X86_64, words, size, record), 1);
}

static void reads_a_sample_with_every_variable_part(void **unused)
{
    (void)unused;
    struct perf_event_attr attr = {
        .sample_type = ((PERF_SAMPLE_IDENTIFIER << 1) - 1 - PERF_SAMPLE_WEIGHT) | PERF_SAMPLE_WEIGHT_STRUCT,
        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED,
        .branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX,
        .sample_regs_user = 0x800382, /* bx, sp, ip, flags, r15 */
    };
    // clang-format off
    uint64_t words[] = {
        HEADER(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER),
        9, 0x401000, PAIR(10, 11), 5000, 0xdead0, 9, 9, 3, 777,
        2, 1, 1, 9, 1, 8,                          /* counters */
        1, 0x401000,                               /* call chain */
        PAIR(4, 0xabcd),                           /* raw */
        1, 0, 1, 2, 3,                             /* branches */
        2, 0xb, 0x7ff0, 0x401000, 0x246, 0x15,     /* registers */
        16, 0x1122, 0x3344, 8,                     /* stack */
        PAIR(250, 300), PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, L2),
    };
    // clang-format on
    struct perf_record record;
    parse(&attr, words, sizeof words, &record);
    struct stallmap_sample wanted = {5000,
                                     0x401000,
                                     0xdead0,
                                     777,
                                     10,
                                     11,
                                     3,
                                     250,
                                     .level = STALLMAP_LEVEL_L2,
                                     .method = STALLMAP_METHOD_EVENT,
                                     .flags = STALLMAP_SAMPLE_ADDRESS | STALLMAP_SAMPLE_READ |
                                              STALLMAP_SAMPLE_LATENCY};
    assert_memory_equal(&record.event.sample.taken, &wanted,
                        offsetof(struct stallmap_sample, method) + sizeof wanted.method);
    assert_int_equal(cursor_u32(&record.raw), 0xabcd);
    const struct thread_state *state = record.event.sample.state;
    assert_int_equal(state->known, 1 << 3 | 1 << 7 | 1 << 15);
    assert_int_equal(state->registers[3], 0xb);
    assert_int_equal(state->registers[15], 0x15);
    assert_int_equal(state->flags, 0x246);
    uint64_t value = 0;
    assert_true(thread_state_read(state, 0x7ff0, 8, &value));
    assert_int_equal(value, 0x1122);
    assert_false(thread_state_read(state, 0x7ff8, 8, &value));

    words[2] = 0x400ff0;
    parse(&attr, words, sizeof words, &record);
    assert_null(record.event.sample.state);
}

static void reads_a_mapping_and_its_trailer(void **unused)
{
    (void)unused;
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
                                   .sample_id_all = 1};
    // clang-format off
    uint64_t words[] = {
        HEADER(PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID | PERF_RECORD_MISC_MMAP_DATA),
        PAIR(7, 8), 0x1000, 0x2000, 0x3000, PAIR(4, 0x04030201), 0, 0, PAIR(3, 1), '/' | 'a' << 8,
        PAIR(7, 8), 4242, 1,
    };
    // clang-format on
    struct perf_record record;
    parse(&attr, words, sizeof words, &record);
    const struct mapping_event *map = &record.event.map;
    assert_int_equal(record.event.time, 4242);
    assert_string_equal(map->path, "/a");
    assert_true(map->shared && !map->executable && map->file_offset == 0x3000);
    assert_int_equal(map->file.build_id_size, 4);
    assert_memory_equal(map->file.build_id, "\1\2\3\4", 4);
    assert_int_equal(perf_record_parse(&attr, ARCHITECTURE_X86_64, words, 16, &record), -EBADMSG);
}

static void names_the_levels_of_each_vendor(void **unused)
{
    (void)unused;
#define LEVEL(name) PERF_MEM_S(LVL, name)
#define NUMBER(name) PERF_MEM_S(LVLNUM, name)
    const uint64_t hit = LEVEL(HIT), remote = PERF_MEM_S(REMOTE, REMOTE), hitm = PERF_MEM_S(SNOOP, HITM);
    const uint64_t peer = UINT64_C(2) << 38, same_node = UINT64_C(1) << 43;
    const uint64_t cases[][2] = {
        {0x1e05080021, STALLMAP_LEVEL_UNKNOWN},
        {hit | LEVEL(LFB), STALLMAP_LEVEL_FILL_BUFFER},
        {LEVEL(MISS) | LEVEL(L1), STALLMAP_LEVEL_MISSED_L1},
        {LEVEL(MISS) | LEVEL(L3) | NUMBER(L3), STALLMAP_LEVEL_MISSED_L3},
        {hit | LEVEL(L3) | NUMBER(L3) | hitm, STALLMAP_LEVEL_L3},
        {hit | LEVEL(REM_RAM1) | NUMBER(L3) | remote, STALLMAP_LEVEL_REMOTE_DRAM},
        {hit | LEVEL(REM_CCE1) | NUMBER(L3) | remote, STALLMAP_LEVEL_REMOTE_CACHE},
        {hit | NUMBER(ANY_CACHE) | remote | hitm, STALLMAP_LEVEL_REMOTE_CACHE},
        {hit | NUMBER(RAM) | remote | hitm, STALLMAP_LEVEL_REMOTE_CACHE},
        {hit | NUMBER(RAM) | remote, STALLMAP_LEVEL_REMOTE_DRAM},
        {hit | LEVEL(L3) | LEVEL(REM_CCE1), STALLMAP_LEVEL_L3},
        {hit | LEVEL(REM_CCE1) | NUMBER(ANY_CACHE) | remote | same_node, STALLMAP_LEVEL_PEER_CACHE},
        {NUMBER(PMEM), STALLMAP_LEVEL_FAR_MEMORY},
        {hit | LEVEL(L2) | NUMBER(L2) | peer, STALLMAP_LEVEL_PEER_CACHE},
        {LEVEL(NA) | NUMBER(NA) | remote | peer, STALLMAP_LEVEL_REMOTE_CACHE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stallmap_sample sample = {0};
        data_source_apply(cases[i][0], &sample);
        assert_int_equal(sample.level, cases[i][1]);
        assert_int_equal(!!(sample.flags & STALLMAP_SAMPLE_HITM), !!(cases[i][0] & hitm));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_a_sample_with_every_variable_part),
        cmocka_unit_test(reads_a_mapping_and_its_trailer),
        cmocka_unit_test(names_the_levels_of_each_vendor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
