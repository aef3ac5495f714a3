/* What a metric expression can ask about the machine. */
#include "base/table.h"
#include "count/metrics.h"

#include <math.h>

int place_of_cpu(const struct topology *topology, enum stallmap_stat_per per, int cpu)
{
    if (per == STALLMAP_PER_CPU)
        return cpu;
    const struct topology_cpu *known = topology_cpu(topology, cpu);
    return !known                       ? -1
           : per == STALLMAP_PER_SOCKET ? known->socket
           : per == STALLMAP_PER_NODE   ? known->node
                                        : -1;
}

struct machine_share machine_share_of(const struct topology *topology, enum stallmap_stat_per per, int place)
{
    struct topology_unit {
        int key[4]; /* how deep it lies, then its socket, die and core */
    };
    AUTO_TABLE struct table seen = TABLE_OF(struct topology_unit, key);
    struct machine_share share = {0};
    double *counts[] = {&share.packages, &share.dies, &share.cores};
    VEC_EACH (cpu, &topology->cpus) {
        if (per >= STALLMAP_PER_CPU && place_of_cpu(topology, per, cpu->id) != place)
            continue;
        share.cpus++;
        for (int depth = 0; depth < 3; depth++) {
            struct topology_unit part = {
                {depth, cpu->socket, depth > 0 ? cpu->die : 0, depth > 1 ? cpu->core : 0}};
            bool added;
            *counts[depth] += table_get(&seen, part.key, &added) ? (double)added : NAN;
        }
    }
    return share;
}

bool literal_of_share(const char *name, const struct machine_share *share, double *value)
{
    static const char *const names[] = {"num_cpus_online", "num_cores", "num_dies", "num_packages"};
    const double values[] = {share->cpus, share->cores, share->dies, share->packages};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(name, names[i]) == 0) {
            *value = values[i];
            return true;
        }
    }
    return false;
}

static bool smt_is_on(const struct metrics *metrics)
{
    struct machine_share all = machine_share_of(metrics->topology, STALLMAP_PER_TOTAL, -1);
    return machine_read_number(events_machine(metrics->names), all.cpus > all.cores,
                               "/sys/devices/system/cpu/smt/active");
}

static double present_cpus(const struct stallmap_machine *machine)
{
    AUTO_VEC id_list cpus = {0};
    return machine_read_ids(machine, &cpus, "/sys/devices/system/cpu/present") ? NAN : (double)cpus.count;
}

#if defined(__x86_64__)
/* Of a few tries, the one where the two clocks were read closest together. */
static void read_both_clocks(double *ticks, double *seconds)
{
    uint64_t closest = UINT64_MAX;
    for (int attempt = 0; attempt < 5; attempt++) {
        uint64_t before = __builtin_ia32_rdtsc(), now = monotonic_now(),
                 gap = __builtin_ia32_rdtsc() - before;
        if (gap <= closest) {
            closest = gap;
            *ticks = (double)before + (double)gap / 2;
            *seconds = (double)now / 1e9;
        }
    }
}

static double tsc_frequency(void)
{
    static _Atomic double known;
    if (known == 0) {
        double ticks[2] = {0}, seconds[2] = {0};
        read_both_clocks(&ticks[0], &seconds[0]);
        usleep(5000);
        read_both_clocks(&ticks[1], &seconds[1]);
        known = (ticks[1] - ticks[0]) / (seconds[1] - seconds[0]);
    }
    return known;
}
#else
static double tsc_frequency(void)
{
    return NAN;
}
#endif

static double issue_slots(const struct stallmap_machine *machine)
{
    AUTO_NAMES name_list pmus = {0};
    int64_t slots = 0;
    machine_list(machine, &pmus, PMU_FOLDER);
    for (size_t i = 0; !slots && i < pmus.count; i++)
        slots = machine_read_number(machine, 0, PMU_FOLDER "/%s/caps/slots", pmus.items[i]);
    return slots ? (double)slots : NAN;
}

bool literal_of_machine(const char *name, const struct metrics *metrics, double *value)
{
    const struct stallmap_machine *machine = events_machine(metrics->names);
    if (strcasecmp(name, "smt_on") == 0)
        *value = smt_is_on(metrics);
    else if (strcasecmp(name, "core_wide") == 0)
        *value = metrics->whole_machine;
    else if (strcasecmp(name, "num_cpus") == 0)
        *value = present_cpus(machine);
    else if (strcasecmp(name, "system_tsc_freq") == 0)
        *value = machine_is_live(machine) ? tsc_frequency() : NAN;
    else if (strcasecmp(name, "slots") == 0)
        *value = issue_slots(machine);
    else if (strcasecmp(name, "has_pmem") == 0)
        *value = machine_has(machine, "/sys/firmware/acpi/tables/NFIT");
    else
        return false;
    return true;
}

/* An Arm id also stands for the later revisions of its core. */
bool cpu_matches(const struct cpu_identity *cpu, const char *id)
{
    const uint64_t revision = 0x00f0000f;
    struct cpu_identity wanted;
    if (cpu_identity_parse(id, &wanted, NULL) < 0 || wanted.vendor != cpu->vendor)
        return false;
    if (cpu->vendor != VENDOR_ARM)
        return wanted.family == cpu->family && wanted.model == cpu->model;
    return (wanted.midr & ~revision) == (cpu->midr & ~revision) &&
           (cpu->midr & revision) >= (wanted.midr & revision);
}
