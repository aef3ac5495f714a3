#include "base/util.h"
#include "binary/jit_map.h"
#include "unit/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

static char path[64];
static struct jit_map *map;

static int set_up(void **unused)
{
    (void)unused;
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unlink(path);
    map = jit_map_open(getpid());
    return !map;
}

static int tear_down(void **unused)
{
    (void)unused;
    jit_map_close(map);
    unlink(path);
    return 0;
}

static void append(const char *text)
{
    FILE *file = fopen(path, "ae");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static const char *name_at(uint64_t address)
{
    struct jit_function function;
    return jit_map_find(map, address, &function) ? function.name : "";
}

static void follows_the_file_as_it_grows(void **unused)
{
    (void)unused;
    assert_string_equal(name_at(0x1000), "");
    append("1000 20 LazyCompile:*add file.js:3\n0x2000 0x10 half");
    assert_string_equal(name_at(0x101f), "LazyCompile:*add file.js:3");
    assert_string_equal(name_at(0x1020), "");
    assert_string_equal(name_at(0x2000), "");
    append(" written\n1010 8 newer\n");
    assert_string_equal(name_at(0x2000), "half written");
    assert_string_equal(name_at(0x1010), "newer");
    assert_int_equal(truncate(path, 0), 0);
    append("3000 8 anew\n");
    assert_string_equal(name_at(0x3000), "anew");
    assert_string_equal(name_at(0x1010), "");
}

static void skips_what_is_not_an_entry(void **unused)
{
    (void)unused;
    append("\xef\xbb\xbf"
           "1A00 10 first\r\n\r\nnonsense\n2000 10\n3000 0 empty\nffffffffffffffff 10 wraps\n4000 10 ");
    static char long_name[200000];
    append(memset(long_name, 'x', sizeof long_name - 1));
    append("\n5000 10 last\n");
    assert_string_equal(name_at(0x1a00), "first");
    for (uint64_t address = 0x2000; address <= 0x4000; address += 0x1000)
        assert_string_equal(name_at(address), "");
    assert_string_equal(name_at(0x5000), "last");
}

static void never_opens_a_fifo(void **unused)
{
    (void)unused;
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_string_equal(name_at(0x1000), "");
}

static void the_newest_overlapping_entry_wins(void **unused)
{
    (void)unused;
    enum { COUNT = 400, RANGE = 1 << 24 };
    uint64_t seed = 1, starts[COUNT], sizes[COUNT];
    char text[64];
    for (int i = 0; i < COUNT; i++) {
        starts[i] = random_below(&seed, RANGE);
        sizes[i] = 1 + random_below(&seed, UINT64_C(1) << random_below(&seed, 23));
        snprintf(text, sizeof text, "%" PRIx64 " %" PRIx64 " %d\n", starts[i], sizes[i], i + 1);
        append(text);
    }
    for (int i = 0; i < 4 * COUNT; i++) {
        uint64_t address = starts[i / 4] + (i & 1 ? sizes[i / 4] : 0) - (i & 2 ? 1 : 0);
        int newest = COUNT;
        while (newest && address - starts[newest - 1] >= sizes[newest - 1])
            newest--;
        assert_int_equal(strtol(name_at(address), NULL, 10), newest);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(follows_the_file_as_it_grows, set_up, tear_down),
        cmocka_unit_test_setup_teardown(skips_what_is_not_an_entry, set_up, tear_down),
        cmocka_unit_test_setup_teardown(never_opens_a_fifo, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_newest_overlapping_entry_wins, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
