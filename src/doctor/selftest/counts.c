/* Compares the core's and the uncore's counts with work of known size. */
#include "base/error.h"
#include "doctor/selftest/selftest.h"
#include "machine/tasks.h"
#include "machine/topology.h"

#include <math.h>
#include <sched.h>
#include <stallmap/bandwidth.h>
#include <stallmap/counters.h>
#include <stallmap/mesh.h>
#include <sys/mman.h>

enum { PAGES = 2000, TURNS = 10000000, LINE = 64, BYTES_PER_HOP = 32, TIMES_L3 = 8 };
#define TRAFFIC (UINT64_C(1) << 31)
#define SMALLEST_ARRAY (UINT64_C(16) << 20)

struct known_count {
    const char *name, *test, *unit;
    double truth, least, most; /* the bounds are parts of the truth */
};

static void compare(struct stallmap_findings *findings, struct known_count known, double counted)
{
    bool right = counted >= known.least * known.truth && counted <= known.most * known.truth;
    findings_add(findings, known.name, known.test, right ? STALLMAP_VERDICT_WORKS : STALLMAP_VERDICT_FAILED,
                 "%.0f %s for %.0f (%.0f%% to %.0f%% needed)", counted, known.unit, known.truth,
                 100 * known.least, 100 * known.most);
}

static char *map_memory(size_t size, int advice)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, advice);
    return memory;
}

/* One fault for each page, then two instructions for each turn, of which one is a branch. */
__attribute__((no_sanitize("address", "thread", "undefined"))) static void do_known_work(volatile char *pages,
                                                                                         size_t page_size)
{
    for (size_t i = 0; i < PAGES; i++)
        pages[i * page_size] = 1;
    uint64_t turns = TURNS;
#ifdef __aarch64__
    __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(turns) : : "cc");
#else
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#endif
}

static int count_known_work(struct stallmap_count *counts, size_t count, struct stallmap_error *error)
{
    struct stallmap_counters *counters;
    struct stallmap_counters_options options = {.struct_size = sizeof options, .allow_missing = true};
    TRY(stallmap_counters_open("page-faults:u,instructions:u,branches:u", &options, &counters, error));
    size_t page_size = (size_t)getpagesize();
    char *pages = map_memory(PAGES * page_size, MADV_NOHUGEPAGE);
    int status = pages ? stallmap_counters_start(counters, error) : fail_memory(error);
    if (status == 0 && pages) {
        do_known_work(pages, page_size);
        status = stallmap_counters_read(counters, counts, count, error);
    }
    if (pages)
        munmap(pages, PAGES * page_size);
    stallmap_counters_close(counters);
    return status;
}

void test_counters(struct stallmap_findings *findings)
{
    static const struct known_count known[] = {{"counters", "page-faults", "counted", PAGES, 1, 1.1},
                                               {"counters", "instructions", "counted", 2 * TURNS, 0.9, 1.1},
                                               {"counters", "branches", "counted", TURNS, 0.9, 1.1}};
    struct stallmap_count counts[COUNT_OF(known)] = {0};
    struct stallmap_error error;
    if (count_known_work(counts, COUNT_OF(counts), &error) < 0) {
        findings_add_error(findings, "counters", &error);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (counts[i].status <= STALLMAP_ESTIMATED)
            compare(findings, known[i], (double)counts[i].value);
        else
            findings_add(findings, known[i].name, known[i].test, STALLMAP_VERDICT_UNTRIED, "%s",
                         stallmap_count_status_name(counts[i].status));
}

/* So much larger than the caches that nearly all of it comes from DRAM. */
struct traffic_source {
    char *array; /* NULL until it is needed */
    size_t size;
};

static int prepare(struct traffic_source *source, struct stallmap_error *error)
{
    if (!source->array && (source->array = map_memory(source->size, MADV_HUGEPAGE)))
        memset(source->array, 1, source->size);
    return source->array ? 0 : fail_memory(error);
}

static void make_traffic(const struct traffic_source *source)
{
    for (uint64_t offset = 0; offset < TRAFFIC; offset += LINE)
        (void)((const volatile char *)source->array)[offset & (source->size - 1)];
}

static int test_bandwidth(struct stallmap_findings *findings, struct stallmap_bandwidth *bandwidth,
                          struct traffic_source *source, struct stallmap_error *error)
{
    TRY(stallmap_bandwidth_start(bandwidth, error));
    TRY(prepare(source, error));
    TRY(stallmap_bandwidth_read(bandwidth, error));
    make_traffic(source);
    TRY(stallmap_bandwidth_read(bandwidth, error));
    double bytes = 0;
    struct stallmap_traffic traffic = {.struct_size = sizeof traffic};
    for (size_t i = 0; stallmap_bandwidth_get(bandwidth, i, &traffic); i++)
        if (traffic.kind == STALLMAP_TRAFFIC_MEMORY)
            bytes += isnan(traffic.in_bytes) ? fmax(0, traffic.bytes) : traffic.in_bytes;
    compare(findings, (struct known_count){"bandwidth", "reads", "MiB read", TRAFFIC >> 20, 0.7, 1.4},
            bytes / (1 << 20));
    return 0;
}

/* All the data arrives at the reader's tile. Lines that leave its L2 add to the traffic of other tiles. */
static int test_mesh(struct stallmap_findings *findings, struct stallmap_mesh *mesh,
                     struct traffic_source *source, struct stallmap_error *error)
{
    TRY(stallmap_mesh_start(mesh, error));
    TRY(prepare(source, error));
    TRY(stallmap_mesh_read(mesh, false, error));
    make_traffic(source);
    TRY(stallmap_mesh_read(mesh, false, error));
    double most = 0;
    struct stallmap_tile tile = {.struct_size = sizeof tile};
    for (size_t i = 0; stallmap_mesh_tile(mesh, i, &tile); i++) {
        double arrivals = 0;
        for (size_t way = 0; way < COUNT_OF(tile.traffic[0]); way++)
            arrivals += fmax(0, tile.traffic[STALLMAP_RING_BL][way]);
        most = fmax(most, arrivals);
    }
    compare(findings,
            (struct known_count){"mesh", "data", "MiB into the busiest tile", TRAFFIC >> 20, 0.7, 1.8},
            most * BYTES_PER_HOP / (1 << 20));
    return 0;
}

void test_uncore(struct stallmap_findings *findings)
{
    const struct stallmap_machine *machine = findings->options.machine;
    struct traffic_source source = {NULL, SMALLEST_ARRAY};
    for (uint64_t l3 = topology_caches(machine).level[2]; source.size < MIN(TIMES_L3 * l3, TRAFFIC);)
        source.size *= 2;
    cpu_set_t allowed;
    bool pinned = sched_getaffinity(0, sizeof allowed, &allowed) == 0 && pin_to_cpu(MAX(sched_getcpu(), 0));

    struct stallmap_error error;
    struct stallmap_bandwidth *bandwidth = NULL;
    if (stallmap_bandwidth_open(machine, &bandwidth, &error) < 0 ||
        test_bandwidth(findings, bandwidth, &source, &error) < 0)
        findings_add_error(findings, "bandwidth", &error);
    stallmap_bandwidth_close(bandwidth);

    struct stallmap_mesh *mesh = NULL;
    struct stallmap_mesh_options options = {
        .struct_size = sizeof options, .machine = machine, .no_heat = true};
    if (stallmap_mesh_open(&options, &mesh, &error) < 0 || test_mesh(findings, mesh, &source, &error) < 0)
        findings_add_error(findings, "mesh", &error);
    stallmap_mesh_close(mesh);

    if (pinned)
        sched_setaffinity(0, sizeof allowed, &allowed);
    if (source.array)
        munmap(source.array, source.size);
}
