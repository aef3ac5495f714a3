#include "fake_root.h"

#include "machine/cpu.h"
#include "machine/refusal.h"
#include "machine/topology.h"

#include <errno.h>

#define SYSTEM "/sys/devices/system"

static void cpus_are_identified(void **state)
{
    struct fake_root *root = *state;
    assert_string_equal(cpu_identify(root->machine).id, "unknown");
    fake_root_write(root, "/proc/cpuinfo",
                    "processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel name\t: 9 Xeon\n"
                    "model\t\t: 85\nstepping\t: 11\n");
    assert_string_equal(cpu_identify(root->machine).id, "GenuineIntel-6-55-B");
    fake_root_write(root, "/proc/cpuinfo",
                    "processor\t: 0\nCPU implementer\t: 0x41\nCPU variant\t: 0x3\nCPU part\t: 0xd0c\n"
                    "CPU revision\t: 1\n");
    assert_string_equal(cpu_identify(root->machine).id, "0x00000000413fd0c1");
    fake_root_write(root, "/proc/cpuinfo", "processor\t: 0\nrevision\t: 2.1 (pvr 004e 1201)\n");
    assert_string_equal(cpu_identify(root->machine).id, "0x004e1201");
}

static void ids_are_parsed(void **state)
{
    (void)state;
    struct cpu_identity cpu;
    assert_int_equal(cpu_identity_parse("authenticamd-25-a1", &cpu, NULL), 0);
    assert_string_equal(cpu.id, "AuthenticAMD-25-A1");
    assert_true(cpu.vendor == VENDOR_AMD && cpu.family == 25 && cpu.model == 0xa1);
    assert_int_equal(cpu_identity_parse("0X410FD0C0", &cpu, NULL), 0);
    assert_true(cpu.vendor == VENDOR_ARM && cpu.midr == 0x410fd0c0);
    assert_int_equal(cpu_identity_parse("0x004e1202", &cpu, NULL), 0);
    assert_true(cpu.vendor == VENDOR_POWER && cpu.model == 0x4e);
    const char *bad[] = {"", "0x", "GenuineIntel-6", "GenuineIntel-6-55-", "GenuineIntel-A-55", "Intel-6-55"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(cpu_identity_parse(bad[i], &cpu, NULL), -EINVAL);
}

static void odd_topologies_are_read(void **state)
{
    struct fake_root *root = *state;
    struct topology topology;
    fake_root_write(root, SYSTEM "/cpu/cpu0/topology/core_id", "7\n");
    fake_root_write(root, SYSTEM "/cpu/cpu1/online", "0\n");
    fake_root_write(root, SYSTEM "/cpu/cpu33/online", "1\n");
    fake_root_write(root, "/proc/meminfo", "MemTotal:  4 kB\n");
    assert_int_equal(topology_read(root->machine, &topology, NULL), 0);
    assert_int_equal(topology.nodes.count, 1);
    assert_int_equal(topology.nodes.items[0].memory_bytes, 4096);
    assert_int_equal(topology.nodes.items[0].cpus.count, 2);
    topology_free(&topology);

    fake_root_write(root, SYSTEM "/node/node2/cpumap", "00000002,00000002\n");
    fake_root_write(root, SYSTEM "/node/node10/cpulist", "\n");
    assert_int_equal(topology_read(root->machine, &topology, NULL), 0);
    assert_null(topology_cpu(&topology, 1));
    assert_int_equal(topology_cpu(&topology, 0)->core, 7);
    assert_int_equal(topology_cpu(&topology, 33)->node, 2);
    assert_int_equal(topology.nodes.items[0].cpus.count, 1);
    assert_int_equal(topology.nodes.items[1].id, 10);
    assert_int_equal(topology.nodes.items[1].cpus.count, 0);
    topology_free(&topology);
}

static void refusals_name_their_cause(void **state)
{
    struct fake_root *root = *state;
    static const struct {
        const char *paranoid, *status;
        int cause, pid;
        bool user_only;
        const char *expected;
    } cases[] = {
        {"3", "\nCapEff:\t4000000000", EACCES, 0, true, "paranoid=2"},
        {"2", "", EACCES, 0, false, "paranoid=1"},
        {"1", "", EACCES, -1, false, "paranoid=0"},
        {"2", "\nSeccomp:\t2", EPERM, 0, true, "(EPERM): a seccomp filter"},
        {"2", "\nCapEff:\t4000000000", EACCES, -1, false, "security module"},
        {"2", "", ENOENT, 0, true, "no PMU"},
        {"2", "", EMFILE, 0, true, "ulimit -n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stallmap_error error;
        struct perf_event_attr attr = {.exclude_kernel = cases[i].user_only};
        fake_root_write(root, "/proc/sys/kernel/perf_event_paranoid", cases[i].paranoid);
        fake_root_write(root, "/proc/self/status", cases[i].status);
        assert_int_equal(
            explain_refusal(root->machine, -cases[i].cause, "cycles", &attr, cases[i].pid, &error),
            -cases[i].cause);
        assert_non_null(strstr(error.message, cases[i].expected));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FAKE_ROOT_TEST(cpus_are_identified),
        cmocka_unit_test(ids_are_parsed),
        FAKE_ROOT_TEST(odd_topologies_are_read),
        FAKE_ROOT_TEST(refusals_name_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
