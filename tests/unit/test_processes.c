#include "binary/cache.h"
#include "process/diagnosis.h"
#include "process/processes.h"
#include "unit/unit.h"

static struct journal journal;
static struct processes processes;

static void start(struct processes_options options)
{
    journal = journal_start((struct entry_sink){0});
    processes_start(&processes, &journal, options);
}

static int tear_down(void **unused)
{
    (void)unused;
    processes_free(&processes);
    journal_free(&journal);
    return 0;
}

static void a_full_cache_starts_over(void **unused)
{
    (void)unused;
    struct square {
        uint64_t key, value;
    };
    struct table cache = {0};
    for (uint64_t number = 0; number < 3 * CACHE_BYTES_MAX / sizeof(struct square); number++) {
        bool added;
        struct square *row = CACHE_ROW(&cache, struct square, &number, &added);
        assert_true(added);
        row->value = number * number;
        row = CACHE_ROW(&cache, struct square, &number, &added);
        assert_false(added);
        assert_int_equal(row->value, number * number);
        assert_in_range(cache.count * sizeof *row, 1, CACHE_BYTES_MAX);
    }
    table_free(&cache);
}

static void dropped_routines_are_decoded_again(void **unused)
{
    (void)unused;
    start((struct processes_options){.live = true, .attached = true, .without_debug_files = true});
    const struct process *own = thread_get(&processes, (uint32_t)getpid(), (uint32_t)getpid())->process;
    struct linked_address code = link_code(own, code_at(own, (uintptr_t)tear_down));
    char before[128], after[128];
    assert_true(
        routine_describe(binary_routine(code.binary, code.address), code.address, before, sizeof before));
    size_t bytes = binary_routine_bytes(code.binary);
    assert_false(modules_bound_routines(&processes.modules, bytes));
    assert_true(modules_bound_routines(&processes.modules, bytes - 1));
    assert_int_equal(binary_routine_bytes(code.binary), 0);
    assert_true(
        routine_describe(binary_routine(code.binary, code.address), code.address, after, sizeof after));
    assert_string_equal(after, before);
}

static void sample_and_end(uint32_t pid)
{
    for (int i = 0; i < 100; i++)
        diagnose_at_sample(thread_get(&processes, pid, pid)->process, true, true);
    processes_apply(&processes, &(struct event){.kind = EVENT_EXIT, .pid = pid, .tid = pid});
}

static void a_process_whose_start_was_lost_is_not_said_to_lack_the_tracker(void **unused)
{
    (void)unused;
    start((struct processes_options){.expects_tracker = true});
    sample_and_end(7);
    assert_int_equal(journal.notes.count, 0);
    processes_apply(&processes, &(struct event){.kind = EVENT_EXEC, .pid = 8, .tid = 8, .name = "server"});
    sample_and_end(8);
    assert_int_equal(journal.notes.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_cache_starts_over),
        cmocka_unit_test_teardown(dropped_routines_are_decoded_again, tear_down),
        cmocka_unit_test_teardown(a_process_whose_start_was_lost_is_not_said_to_lack_the_tracker, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
