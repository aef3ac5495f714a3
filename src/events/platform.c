/* One row for each platform. A wrong code opens without complaint and counts something else, so a CPU that
 * is not listed gets no portable event. */
#include "events/platform.h"

#include "base/util.h"

/* Demand reads by where their DRAM is, from Ice Lake on. A cluster is a NUMA node within a socket. */
#define OTHER_SOCKET 0x730000001
#define OTHER_CLUSTER 0x708000001

// clang-format off
#define NOTED(config, config1, note) (&(const struct event_formula){{{config, config1, 1}}, note})
#define CODE(config) NOTED(config, 0, NULL)
#define OFFCORE(config, response) NOTED(config, response, NULL)
#define LATENCY(config) NOTED(config, 3, "tracks a random subset of the loads that take over 3 cycles")
#define X87(config) NOTED(config, 0, "x87 operations only")
#define NONE NULL
#define NEAREST(note) (&(const struct event_formula){{{0}}, note})

static const struct event_formula nehalem_flops = {{{0x0510, 0, 1}}, "executed x87 and SSE micro-ops, whatever their width"};
static const struct event_formula nehalem_taken = {{{0x4088, 0, 1}}, "executed branches, also those that never retire"};
static const struct event_formula sandy_flops = {
    {{0xa110, 0, 1}, {0x1010, 0, 2}, {0x4010, 0, 4}, {0x0211, 0, 4}, {0x0111, 0, 8}},
    "overcounts when operations are issued again"};
static const struct event_formula avx2_flops = {
    {{0x03c7, 0, 1}, {0x04c7, 0, 2}, {0x18c7, 0, 4}, {0x20c7, 0, 8}}, "SSE and AVX only"};
static const struct event_formula avx512_flops = {
    {{0x03c7, 0, 1}, {0x04c7, 0, 2}, {0x18c7, 0, 4}, {0x60c7, 0, 8}, {0x80c7, 0, 16}}, "SSE and AVX only"};
static const struct event_formula sve128_flops = {{{0x80c1, 0, 1}, {0x80c0, 0, 1}}, "speculative operations too"};
static const struct event_formula sve256_flops = {{{0x80c1, 0, 1}, {0x80c0, 0, 2}}, "speculative operations too"};
static const struct event_formula arm_remote = {{{0x31, 0, 1}}, "data from another chip, whether from its caches or its DRAM"};
static const struct event_formula power8_remote = {{{0x3c04a, 0, 1}, {0x4c04c, 0, 1}}, NULL};
static const struct event_formula power10_remote = {{{0x0d4040000003c040, 0, 1}, {0x0f4040000004c040, 0, 1}}, NULL};

#define INTEL VENDOR_INTEL, 6
#define AMD(family) VENDOR_AMD, family
#define NEOVERSE VENDOR_ARM, 0x41
#define NEHALEM(local, remote) {&nehalem_flops, &nehalem_taken, local, remote, LATENCY(0x100b), NONE}
#define BIG(flops, local, remote, stores) {flops, CODE(0x20c4), local, remote, LATENCY(0x1cd), CODE(stores)}
#define SMALL(flops, taken, local, remote) {flops, CODE(taken), local, remote, LATENCY(0x5d0), CODE(0x6d0)}
#define SKYLAKE_SP BIG(&avx512_flops, OFFCORE(0x1bb, 0x604000001), OFFCORE(0x1b7, 0x63b800001), 0x82d0)
#define RAPIDS BIG(&avx512_flops, OFFCORE(0x12b, 0x104000001), OFFCORE(0x12a, OTHER_SOCKET | OTHER_CLUSTER), 0x2cd)
#define IBS NEAREST("AMD samples loads and stores with IBS")
#define ZEN(flops) {NOTED(flops, 0, "SSE and AVX only"), CODE(0xc4), CODE(0x843), CODE(0x4043), IBS, IBS}
#define SPE NEAREST("Arm samples loads and stores with SPE")
#define ARM(flops, taken) {flops, taken, NONE, &arm_remote, SPE, SPE}

/* The first row that fits wins, for each core type. */
static const struct platform platforms[] = {
    /* name, CPU, libpfm's table, {flops, taken-branches, local-dram, remote-dram, mem-loads, mem-stores} */
    {"P6", INTEL, "01-0b 0d 0e 15", NULL, .events = {X87(0xc1), CODE(0xc9)}},
    {"Pentium 4", VENDOR_INTEL, 15, "00-02", "netburst", .events = {NONE}},
    {"Pentium 4", VENDOR_INTEL, 15, "03-06", "netburst_p", .events = {NONE}},
    {"Core 2", INTEL, "0f 16 17 1d", "core", .events = {X87(0xfec1), CODE(0xcc4)}},
    {"Nehalem", INTEL, "1a 1e 1f", "nhm", .events = NEHALEM(OFFCORE(0x1b7, 0x4011), OFFCORE(0x1b7, 0x2011))},
    {"Nehalem EX", INTEL, "2e", "nhm_ex", .events = NEHALEM(OFFCORE(0x1b7, 0x4011), OFFCORE(0x1b7, 0x2011))},
    {"Westmere", INTEL, "25", "wsm", .events = NEHALEM(NONE, NONE)},
    {"Westmere EP", INTEL, "2c", "wsm_dp",
     .events = NEHALEM(NOTED(0x1bb, 0x5011, "hits in a remote cache too"), OFFCORE(0x1b7, 0x2011))},
    {"Westmere EX", INTEL, "2f", "wsm_dp", .events = NEHALEM(OFFCORE(0x1bb, 0x4011), OFFCORE(0x1b7, 0x2011))},
    {"Sandy Bridge", INTEL, "2a", "snb", BIG(&sandy_flops, NONE, NONE, 0x2cd), .libpfm_uncore = "snb"},
    {"Sandy Bridge EP", INTEL, "2d", "snb_ep",
     BIG(&sandy_flops, OFFCORE(0x1bb, 0x600400001), OFFCORE(0x1b7, 0x67f800001), 0x2cd), .libpfm_uncore = "snbep"},
    {"Ivy Bridge", INTEL, "3a", "ivb", BIG(&sandy_flops, NONE, NONE, 0x2cd), .libpfm_uncore = "ivb"},
    {"Ivy Bridge EP", INTEL, "3e", "ivb_ep",
     BIG(&sandy_flops, OFFCORE(0x1bb, 0x600400001), OFFCORE(0x1b7, 0x67f800001), 0x2cd), .libpfm_uncore = "ivbep"},
    {"Haswell", INTEL, "3c 45 46", "hsw", .events = BIG(NONE, NONE, NONE, 0x82d0)},
    {"Haswell EP", INTEL, "3f", "hsw_ep",
     BIG(NONE, OFFCORE(0x1bb, 0x600400001), OFFCORE(0x1b7, 0x63f800001), 0x82d0), .libpfm_uncore = "hswep"},
    {"Broadwell", INTEL, "3d 47 56", "bdw", .events = BIG(&avx2_flops, NONE, NONE, 0x82d0)},
    {"Broadwell EP", INTEL, "4f", "bdw_ep",
     BIG(&avx2_flops, OFFCORE(0x1bb, 0x604000001), OFFCORE(0x1b7, 0x63bc00001), 0x82d0), .libpfm_uncore = "bdx"},
    {"Skylake", INTEL, "4e 5e 8e 9e a5 a6", "skl", .events = BIG(&avx2_flops, NONE, NONE, 0x82d0)},
    {"Cascade Lake", INTEL, "55", "clx", SKYLAKE_SP, .libpfm_uncore = "skx", UNCORE_SKX, .first_stepping = 5},
    {"Skylake-SP", INTEL, "55", "skx", SKYLAKE_SP, .libpfm_uncore = "skx", UNCORE_SKX},
    {"Ice, Tiger or Rocket Lake", INTEL, "7d 7e 8c 8d a7", "icl", .events = BIG(&avx512_flops, NONE, NONE, 0x82d0)},
    {"Ice Lake-SP", INTEL, "6a 6c", "icx",
     BIG(&avx512_flops, OFFCORE(0x1bb, 0x104000001), OFFCORE(0x1b7, OTHER_SOCKET | OTHER_CLUSTER), 0x82d0),
     .libpfm_uncore = "icx", UNCORE_ICX},
    {"Sapphire Rapids", INTEL, "8f", "spr", RAPIDS, .libpfm_uncore = "spr", UNCORE_SPR},
    {"Emerald Rapids", INTEL, "cf", "emr", RAPIDS, .uncore = UNCORE_SPR},
    {"Granite Rapids", INTEL, "ad ae", "gnr", RAPIDS, .libpfm_uncore = "gnr", UNCORE_GNR},

    {"Alder or Raptor Lake", INTEL, "97 9a b7 ba bf", "adl_glc", BIG(&avx2_flops, NONE, NONE, 0x2cd), .pmu = "cpu_core"},
    {"Alder or Raptor Lake", INTEL, "97 9a b7 ba bf", "adl_grt", SMALL(NONE, 0xc0c4, NONE, NONE), .pmu = "cpu_atom"},
    {"Meteor, Lunar or Arrow Lake", INTEL, "aa ac b5 bd c5 c6", NULL, BIG(&avx2_flops, NONE, NONE, 0x2cd), .pmu = "cpu_core"},
    {"Meteor, Lunar or Arrow Lake", INTEL, "aa ac b5 bd c5 c6", NULL, SMALL(CODE(0x3c8), 0xc0c4, NONE, NONE), .pmu = "cpu_atom"},
    {"Arrow Lake H", INTEL, "c5", NULL, SMALL(CODE(0x3c8), 0xc0c4, NONE, NONE), .pmu = "cpu_lowpower"},
    {"Panther Lake", INTEL, "cc d5 e5", NULL, {&avx2_flops, CODE(0xfbc4), NONE, NONE, LATENCY(0x1cd), CODE(0x2cd)},
     .pmu = "cpu_core"},
    {"Panther Lake", INTEL, "cc d5 e5", NULL, SMALL(CODE(0x3c8), 0xfbc4, NONE, NONE), .pmu = "cpu_atom"},

    {"Bonnell", INTEL, "1c 26 27 35 36", "atom", .events = {NONE, CODE(0xcc4)}},
    {"Silvermont", INTEL, "37 4a 4c 4d 5a", "slm", .events = {NONE, CODE(0x80c4)}},
    {"Goldmont", INTEL, "5c 5f", "glm", .events = {NONE, CODE(0x80c4)}},
    {"Goldmont Plus", INTEL, "7a", NULL, .events = {NONE, CODE(0x80c4)}},
    {"Tremont", INTEL, "86 96 9c", "tmt", .events = {NONE, NEAREST("rfec4 counts the conditional ones only")}},
    {"Alder Lake-N", INTEL, "be", "adl_grt", .events = SMALL(NONE, 0xc0c4, NONE, NONE)},
    {"Grand Ridge", INTEL, "b6", NULL, SMALL(CODE(0x3c8), 0xc0c4, NONE, NONE), .uncore = UNCORE_GNR},
    {"Sierra Forest", INTEL, "af", NULL,
     SMALL(CODE(0x3c8), 0xc0c4, OFFCORE(0x2b7, 0x184000001), OFFCORE(0x1b7, OTHER_SOCKET)), .uncore = UNCORE_GNR},
    {"Clearwater Forest", INTEL, "dd", NULL,
     SMALL(CODE(0x3c8), 0xfbc4, OFFCORE(0x2b7, 0x784000001), OFFCORE(0x1b7, OTHER_SOCKET)), .uncore = UNCORE_GNR},
    {"Knights Landing", INTEL, "57", "knl", {NONE}, .libpfm_uncore = "knl"},
    {"Knights Mill", INTEL, "85", "knm", {NONE}, .libpfm_uncore = "knm"},

    {"K7", AMD(6), "00-0f", "amd64_k7", .events = {NONE, CODE(0xc4)}},
    {"K8", AMD(0xf), "00-ff", "amd64_k8_revb", .events = {X87(0x1cb), CODE(0xc4)}},
    {"Family 10h", AMD(0x10), "00-ff", "amd64_fam10h_barcelona",
     .events = {&(const struct event_formula){{{0x1cb, 0, 1}, {0x7f03, 0, 1}}, "x87 instructions and SSE operations"}, CODE(0xc4)}},
    {"Family 11h", AMD(0x11), "00-ff", "amd64_fam11h_turion", .events = {NONE, CODE(0xc4)}},
    {"Llano", AMD(0x12), "00-ff", "amd64_fam12h_llano", .events = {NONE, CODE(0xc4)}},
    {"Bobcat", AMD(0x14), "00-ff", "amd64_fam14h_bobcat", .events = {NONE, CODE(0xc4)}},
    {"Family 15h", AMD(0x15), "00-ff", "amd64_fam15h_interlagos", .events = {CODE(0xff03), CODE(0xc4)}},
    {"Jaguar", AMD(0x16), "00-ff", "amd64_fam16h", .events = {NONE, CODE(0xc4)}},
    {"Zen 1", AMD(0x17), "00-2f 50-5f", "amd64_fam17h_zen1", ZEN(0xff03), .uncore = UNCORE_ZEN1},
    {"Zen 2", AMD(0x17), "30-4f 60-7f 90-91 a0-af", "amd64_fam17h_zen2", ZEN(0xf03), .uncore = UNCORE_ZEN1},
    {"Zen 3", AMD(0x19), "00-0f 20-5f", "amd64_fam19h_zen3", ZEN(0xf03), .uncore = UNCORE_ZEN1},
    {"Zen 4", AMD(0x19), "10-1f 60-af", "amd64_fam19h_zen4", ZEN(0x1f03), .uncore = UNCORE_ZEN4},
    {"Zen 5", AMD(0x1a), "00-2f 40-4f 60-7f d0-d7", "amd64_fam1ah_zen5", ZEN(0xf03), .uncore = UNCORE_ZEN5},

    {"Neoverse N1", NEOVERSE, "d0c", "arm_n1", .events = ARM(NONE, NONE)},
    {"Neoverse V1", NEOVERSE, "d40", "arm_v1", .events = ARM(&sve256_flops, NONE)},
    {"Neoverse N2", NEOVERSE, "d49", "arm_n2", .events = ARM(&sve128_flops, NONE)},
    {"Neoverse V2", NEOVERSE, "d4f", "arm_v2", .events = ARM(&sve128_flops, NONE)},
    {"Neoverse N3", NEOVERSE, "d8e", "arm_n3", .events = ARM(&sve128_flops, CODE(0x0c))},
    {"Neoverse V3", NEOVERSE, "d84", "arm_v3", .events = ARM(&sve128_flops, CODE(0x0c))},

    {"POWER8", VENDOR_POWER, 0, "4b-4d", "power8", .events = {NONE, NONE, CODE(0x2c048), &power8_remote}},
    {"POWER9", VENDOR_POWER, 0, "4e", "power9", .events = {NONE, NONE, CODE(0x2c048), &power8_remote}},
    {"Power10 or 11", VENDOR_POWER, 0, "80 82", "power10",
     .events = {NONE, NONE, CODE(0x094040000002c040), &power10_remote}},
};
// clang-format on

static bool is_listed(const char *models, unsigned long model)
{
    for (char *end; *models; models = end) {
        unsigned long first = strtoul(models, &end, 16),
                      last = *end == '-' ? strtoul(end + 1, &end, 16) : first;
        if (model >= first && model <= last)
            return true;
    }
    return false;
}

static bool fits(const struct platform *row, const struct cpu_identity *cpu)
{
    bool arm = cpu->vendor == VENDOR_ARM;
    return row->vendor == cpu->vendor && row->family == (arm ? (cpu->midr >> 24 & 0xff) : cpu->family) &&
           is_listed(row->models, arm ? cpu->midr >> 4 & 0xfff : cpu->model) &&
           cpu->stepping >= row->first_stepping;
}

const struct platform *platform_next(const struct cpu_identity *cpu, const struct platform *previous)
{
    if (previous && !previous->pmu)
        return NULL;
    for (const struct platform *row = previous ? previous + 1 : platforms;
         row < platforms + COUNT_OF(platforms); row++)
        if (fits(row, cpu))
            return row;
    return NULL;
}

enum uncore_design platform_uncore(const struct cpu_identity *cpu)
{
    const struct platform *row = platform_next(cpu, NULL);
    return row ? row->uncore : UNCORE_UNKNOWN;
}

bool platform_counts_clusters(const struct cpu_identity *cpu)
{
    const struct platform *row = platform_next(cpu, NULL);
    const struct event_formula *remote = row ? row->events[REMOTE_DRAM] : NULL;
    return remote && (remote->codes[0].config1 & OTHER_CLUSTER) == OTHER_CLUSTER;
}

bool is_intel_model(const struct cpu_identity *cpu, const char *models)
{
    return cpu->vendor == VENDOR_INTEL && cpu->family == 6 && is_listed(models, cpu->model);
}
