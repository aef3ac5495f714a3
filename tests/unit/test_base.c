#include "unit.h"

#include "base/cursor.h"
#include "base/error.h"
#include "base/intern.h"
#include "base/sized.h"
#include "base/text.h"
#include "machine/files.h"

struct pair {
    uint64_t key, value;
};

static void table_agrees_with_an_array(void **state)
{
    (void)state;
    uint64_t expected[500] = {0}, seed = 1;
    struct table table = TABLE_OF(struct pair, key);
    for (uint64_t step = 1; step < 50000; step++) {
        uint64_t key = random_below(&seed, COUNT_OF(expected));
        const struct pair *found = table_find(&table, &key);
        assert_int_equal(found ? found->value : 0, expected[key]);
        expected[key] = random_below(&seed, 2) ? step : 0;
        if (expected[key])
            ((struct pair *)table_get(&table, &key, NULL))->value = step;
        else
            table_remove(&table, &key);
    }
    table_free(&table);
}

static void equal_strings_share_a_copy(void **state)
{
    (void)state;
    struct intern_pool pool = {0};
    assert_ptr_equal(intern(&pool, "a1"), intern_format(&pool, "a%d", 1));
    assert_string_equal(intern(&pool, "a2"), "a2");
    intern_pool_free(&pool);
}

static void cursor_stops_at_the_end(void **state)
{
    (void)state;
    struct cursor cursor = cursor_over("\x01\x02\xac\x02xy", 6);
    assert_int_equal(cursor_u16(&cursor), 0x201);
    assert_int_equal(cursor_varint(&cursor), 300);
    assert_false(cursor.overrun);
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.overrun);
}

static void varints_of_every_length_at_every_distance_from_the_end(void **state)
{
    (void)state;
    for (unsigned bits = 0; bits < 64; bits++) {
        uint64_t value = 0xd5a3c96e17b48f21u >> bits, rest = value;
        uint8_t bytes[20];
        memset(bytes, 0xff, sizeof bytes);
        size_t length = 0;
        for (; rest > 0x7f; rest >>= 7)
            bytes[length++] = (uint8_t)(rest | 0x80);
        bytes[length++] = (uint8_t)rest;
        for (size_t size = length - 1; size <= sizeof bytes; size++) {
            struct cursor cursor = cursor_over(bytes, size);
            uint64_t read = cursor_varint(&cursor);
            assert_int_equal(cursor.overrun, size < length);
            assert_true(size < length || (read == value && cursor.left == size - length));
        }
    }
}

static void names_stay_text(void **state)
{
    (void)state;
    assert_string_equal(printable("a\033[2J\n\xff\xc2\x9b\xc3\xa9").text,
                        "a\\x1b[2J\\x0a\\xff\\xc2\\x9b\xc3\xa9");
    assert_string_equal(printable_within("abcdefghij\xc3\xa9", 8).text, "abc..ij\xc3\xa9");
    char cell[32] = "";
    FILE *out = fmemopen(cell, sizeof cell, "w");
    csv_write_text(out, "=a,\"b");
    fclose(out);
    assert_string_equal(cell, "\"'=a,\"\"b\"");
}

static void long_names_lose_what_says_least(void **state)
{
    (void)state;
    const char *name = "std::map<long, std::vector<ns::item> >::find";
    assert_string_equal(printable_within(name, 44).text, name);
    assert_string_equal(printable_within(name, 40).text, "std::map<long, vector<item> >::find");
    assert_string_equal(printable_within(name, 32).text, "std::map<long, vector<> >::find");
    assert_string_equal(printable_within(name, 20).text, "std::map<>::find");
    assert_string_equal(printable_within(name, 12).text, "map<>::find");
    assert_string_equal(printable_within(name, 6).text, "find");
    assert_string_equal(printable_within("a::f<int>:7 < b::g:9", 17).text, "a::f<>:7 < b::g:9");
    name = "libz.so.1.3+0x4879 < build < deflate";
    assert_string_equal(printable_within(name, 30).text, "libz+0x4879 < build < deflate");
    assert_string_equal(printable_within(name, 26).text, "libz+0x4879 < .. < deflate");
    assert_string_equal(printable_within(name, 20).text, ".. < deflate");
    assert_string_equal(printable_within("chunk%tiles(i)%field%density0", 24).text, "chunk..field%density0");
    assert_string_equal(printable_within("simulation->mesh.faces->area", 17).text, "simulation..area");
    assert_string_equal(printable_within("simulation->mesh.faces->area", 12).text, "..area");
    assert_string_equal(printable_within("load_orders:31 via grow", 20).text, "load_orders:31");
    assert_string_equal(printable_within("rows (load:31 via grow)", 20).text, "rows (load:31)");
    assert_string_equal(printable_within("CalcHourglassControlForElems", 22).text, "CalcHourglas..ForElems");
    assert_string_equal(printable_within("dictkeys_generic_lookup", 18).text, "dictkeys_g..lookup");
    assert_string_equal(printable_within("ns::operator<", 12).text, "ns::o..ator<");
}

static void numbers_read_easily(void **state)
{
    (void)state;
    assert_string_equal(size_text(1536).text, "1.5 KiB");
    assert_string_equal(size_text(52 * 1024 + 470).text, "52 KiB");
    assert_string_equal(size_text((1 << 20) - 4).text, "1 MiB");
    assert_string_equal(size_text(256 << 20).text, "256 MiB");
    assert_string_equal(count_text(1015902).text, "1,015,902");
}

static void options_of_other_releases(void **state)
{
    (void)state;
    size_t ours[3], older[] = {2 * sizeof(size_t), 7, 9}, newer[] = {4 * sizeof(size_t), 1, 2, 3};
    assert_int_equal(sized_read(ours, sizeof ours, older, NULL), 0);
    assert_true(ours[1] == 7 && ours[2] == 0);
    assert_int_equal(sized_read(ours, sizeof ours, newer, NULL), -E2BIG);
}

static void cpu_lists(void **state)
{
    (void)state;
    id_list ids = {0};
    assert_int_equal(id_list_parse("0-2,8", &ids), 0);
    assert_memory_equal(ids.items, ((int[]){0, 1, 2, 8}), 4 * sizeof(int));
    assert_int_equal(id_list_parse("3-1", &ids), -EINVAL);
    assert_int_equal(id_list_parse("0-99999999999", &ids), -EINVAL);
    vec_free(&ids);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_agrees_with_an_array),
        cmocka_unit_test(equal_strings_share_a_copy),
        cmocka_unit_test(cursor_stops_at_the_end),
        cmocka_unit_test(names_stay_text),
        cmocka_unit_test(long_names_lose_what_says_least),
        cmocka_unit_test(numbers_read_easily),
        cmocka_unit_test(options_of_other_releases),
        cmocka_unit_test(cpu_lists),
        cmocka_unit_test(varints_of_every_length_at_every_distance_from_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
