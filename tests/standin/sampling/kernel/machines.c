/* The machines, and their /sys and /proc. */
#include "kernel.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

#define PMUS "sys/bus/event_source/devices"

static const struct model models[] = {
    {"zen2", "AuthenticAMD", 0x17, 0x31, .ibs_capabilities = 0x3ff},
    {"zen3", "AuthenticAMD", 0x19, 0x01, .ibs_capabilities = 0x3ff},
    {"zen4", "AuthenticAMD", 0x19, 0x11, .ibs_capabilities = 0xbff},
    {"zen5", "AuthenticAMD", 0x1a, 0x02, .ibs_capabilities = 0x81bff},
    {"nehalem", "GenuineIntel", 6, 0x1a, .cores = {{"cpu", 4, 0, 3, 1, 0x100b, 0, false}}},
    {"skylake-sp", "GenuineIntel", 6, 0x55, .cores = {{"cpu", 4, 0, 3, 3, 0x01cd, 0x82d0, false}}},
    {"skylake-guest", "GenuineIntel", 6, 0x55, .cores = {{"cpu", 4, 0, 3, 0, 0x01cd, 0x82d0, false}}},
    {"sapphire-rapids", "GenuineIntel", 6, 0x8f, .cores = {{"cpu", 4, 0, 3, 3, 0x01cd, 0x02cd, true}}},
    {"sierra-forest", "GenuineIntel", 6, 0xaf, .cores = {{"cpu", 4, 0, 3, 3, 0x05d0, 0x06d0, false}}},
    {"alder-lake", "GenuineIntel", 6, 0x97,
     .cores = {{"cpu_core", 4, 0, 1, 3, 0x01cd, 0x02cd, true},
               {"cpu_atom", 8, 2, 3, 3, 0x05d0, 0x06d0, false}}},
    {"neoverse", .midr = 0x411fd401},
};

struct kernel kernel = {.lock = PTHREAD_MUTEX_INITIALIZER, .cpus = STANDIN_CPUS};
static char root[PATH_MAX / 2], folder[256];

PRINTF_LIKE(1, 2) static void enter(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(folder, sizeof folder, format, arguments);
    va_end(arguments);
}

PRINTF_LIKE(2, 3) static void put(const char *name, const char *format, ...)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s/%s", root, folder, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0755);
    }
    FILE *file = fopen(path, "w");
    if (!file)
        abort();
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fputc('\n', file);
    fclose(file);
}

static void write_proc(const struct standin_setup *setup, const struct model *model)
{
    enter("proc");
    if (model->vendor)
        put("cpuinfo",
            "processor\t: 0\nvendor_id\t: %s\ncpu family\t: %u\nmodel\t\t: %u\nmodel name\t: %s\nstepping\t: "
            "1",
            model->vendor, model->family, model->model, model->name);
    else
        put("cpuinfo", "processor\t: 0\nCPU implementer\t: 0x41\nCPU variant\t: 0x1\nCPU part\t: 0xd40\nCPU "
                       "revision\t: 1");
    put("self/status", "Name:\tstallmap\nCapEff:\t0000000000000000\nSeccomp:\t0");
    enter("proc/sys/kernel");
    put("osrelease", "%s.0", setup->kernel);
    put("perf_event_paranoid", "%d", setup->paranoid);
    put("perf_event_max_sample_rate", "%d", MOST_SAMPLE_RATE);
    put("perf_event_mlock_kb", "516");
}

static void write_topology(void)
{
    enter("sys/devices/system");
    put("cpu/online", "0-%d", STANDIN_CPUS - 1);
    put("cpu/cpu0/cpufreq/base_frequency", "2000000");
    put("node/online", "0-1");
    for (int cpu = 0; cpu < STANDIN_CPUS; cpu++) {
        enter("sys/devices/system/cpu/cpu%d/topology", cpu);
        put("physical_package_id", "%d", cpu / 2);
        put("core_id", "%d", cpu % 2);
        enter("sys/devices/system/node/node%d", cpu / 2);
        put("cpulist", "%d-%d", cpu & ~1, cpu | 1);
        put("meminfo", "Node %d MemTotal: 8388608 kB", cpu / 2);
    }
}

static void write_ibs(uint32_t capabilities)
{
    for (int op = 0; op < 2; op++) {
        enter(PMUS "/%s", op ? "ibs_op" : "ibs_fetch");
        put("type", "%d", op ? TYPE_IBS_OP : TYPE_IBS_FETCH);
        put(op ? "format/cnt_ctl" : "format/rand_en", "config:%d", op ? 19 : 57);
        if (capabilities & BIT(11) && kernel.version >= VERSION(5, 19)) {
            put("format/l3missonly", "config:%d", op ? 16 : 59);
            put("caps/zen4_ibs_extensions", "1");
        }
        if (kernel.version >= VERSION(6, 14))
            put("format/swfilt", "config2:0");
        if (op && capabilities & BIT(12) && kernel.version >= VERSION(6, 15))
            put("format/ldlat", "config1:0-11");
    }
}

static void write_core(const struct core_type *core)
{
    enter(PMUS "/%s", core->pmu);
    put("type", "%u", core->type);
    if (strcmp(core->pmu, "cpu") != 0)
        put("cpus", "%d-%d", core->first_cpu, core->last_cpu);
    put("caps/max_precise", "%d", core->most_precise);
    put("format/event", "config:0-7");
    put("format/umask", "config:8-15");
    put("format/ldlat", "config1:0-15");
    put("events/mem-loads", "event=%#x,umask=%#x,ldlat=3", core->loads & 0xff, core->loads >> 8);
    if (core->stores)
        put("events/mem-stores", "event=%#x,umask=%#x", core->stores & 0xff, core->stores >> 8);
    if (core->needs_leader)
        put("events/mem-loads-aux", "event=0x03,umask=0x82");
}

static void write_spe(void)
{
    enter(PMUS "/arm_spe_0");
    put("type", "%d", TYPE_SPE);
    put("cpumask", "0-%d", kernel.cpus - 1);
    put("caps/min_interval", "1024");
    put("format/ts_enable", "config:0");
    put("format/pa_enable", "config:1");
    put("format/pct_enable", "config:2");
    put("format/jitter", "config:16");
    put("format/branch_filter", "config:32");
    put("format/load_filter", "config:33");
    put("format/store_filter", "config:34");
    put("format/event_filter", "config1:0-63");
    put("format/min_latency", "config2:0-11");
}

void standin_boot(const struct standin_setup *setup, const char *where)
{
    const struct model *model = models;
    while (strcmp(model->name, setup->machine) != 0)
        if (++model == models + COUNT_OF(models))
            abort();
    char *dot;
    long major = strtol(setup->kernel, &dot, 10);
    kernel.model = model;
    kernel.version = (int)VERSION(major, strtol(dot + 1, NULL, 10));
    kernel.paranoid = setup->paranoid;
    kernel.lockable = setup->lockable ? setup->lockable : SIZE_MAX;
    vec_free(&kernel.tasks);

    snprintf(root, sizeof root, "%s", where);
    write_proc(setup, model);
    write_topology();
    enter(PMUS "/software");
    put("type", "%d", PERF_TYPE_SOFTWARE);
    if (model->ibs_capabilities)
        write_ibs(model->ibs_capabilities);
    for (size_t i = 0; i < COUNT_OF(model->cores) && model->cores[i].pmu; i++)
        write_core(&model->cores[i]);
    if (model->midr)
        write_spe();
}

/* The linker sends the library's opens here, so that processes are real and the machine is not. */
int __real_open(const char *path, int flags, ...);

int __wrap_open(const char *path, int flags, mode_t mode)
{
    static const char *const ours[] = {"/sys/", "/proc/cpuinfo", "/proc/sys/kernel/", "/proc/self/status"};
    char moved[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(ours); i++) {
        if (starts_with(path, ours[i]) && !(kernel.live && starts_with(path, "/sys/devices/system"))) {
            snprintf(moved, sizeof moved, "%s%s", root, path);
            return __real_open(moved, flags, mode);
        }
    }
    return __real_open(path, flags, mode);
}

int __wrap___open_2(const char *path, int flags)
{
    return __wrap_open(path, flags, 0);
}
