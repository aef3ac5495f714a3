/* The kernel's formats, for encoding where there is no sysfs to ask. */
#include "events/platform.h"
#include "events/resolver.h"

// clang-format off
#define X86_CONTROL {"edge", "config:18"}, {"inv", "config:23"}
#define INTEL_BOX X86_CONTROL, {"event", "config:0-7,21"}

static const struct pmu_field intel_core[] = {
    X86_CONTROL, {"event", "config:0-7"}, {"umask", "config:8-15,40-47"}, {"pc", "config:19"},
    {"any", "config:21"}, {"cmask", "config:24-31"}, {"in_tx", "config:32"}, {"in_tx_cp", "config:33"},
    {"eq", "config:36"}, {"offcore_rsp", "config1:0-63"}, {"ldlat", "config1:0-15"},
    {"frontend", "config1:0-23"}, {0}};
static const struct pmu_field amd_core[] = {
    X86_CONTROL, {"event", "config:0-7,32-35"}, {"umask", "config:8-15"}, {"cmask", "config:24-31"}, {0}};
static const struct pmu_field arm_core[] = {
    {"event", "config:0-15"}, {"long", "config1:0"}, {"rdpmc", "config1:1"}, {0}};
static const struct pmu_field other_core[] = {{"event", "config:0-63"}, {0}};

static const struct pmu_field intel_box[] = {
    INTEL_BOX, {"umask", "config:8-15,32-63"}, {"thresh", "config:24-31"}, {0}};
static const struct pmu_field skx_cha[] = {
    INTEL_BOX, {"umask", "config:8-15"}, {"thresh", "config:24-31"}, {"tid_en", "config:19"},
    {"filter_tid", "config1:0-8"}, {"filter_state", "config1:17-26"}, {"filter_rem", "config1:32"},
    {"filter_loc", "config1:33"}, {"filter_all_op", "config1:35"}, {"filter_nm", "config1:36"},
    {"filter_not_nm", "config1:37"}, {"filter_opc0", "config1:41-50"}, {"filter_opc1", "config1:51-60"},
    {"filter_nc", "config1:62"}, {"filter_isoc", "config1:63"}, {0}};
static const struct pmu_field icx_cha[] = {
    INTEL_BOX, {"umask", "config:8-15,32-57"}, {"thresh", "config:24-31"}, {"tid_en", "config:19"},
    {"filter_tid", "config1:0-9"}, {0}};
static const struct pmu_field spr_cha[] = {
    INTEL_BOX, {"umask", "config:8-15,32-63"}, {"thresh", "config:24-31"}, {"tid_en", "config:16"},
    {"filter_tid", "config1:0-9"}, {0}};
static const struct pmu_field skx_iio[] = {
    INTEL_BOX, {"umask", "config:8-15"}, {"thresh", "config:24-35"}, {"ch_mask", "config:36-43"},
    {"fc_mask", "config:44-46"}, {0}};
static const struct pmu_field later_iio[] = {
    INTEL_BOX, {"umask", "config:8-15"}, {"thresh", "config:24-35"}, {"ch_mask", "config:36-47"},
    {"fc_mask", "config:48-50"}, {0}};

static const struct pmu_field amd_l3[] = {
    {"event", "config:0-7"}, {"umask", "config:8-15"}, {"coreid", "config:42-44"}, {"enallslices", "config:46"},
    {"enallcores", "config:47"}, {"sliceid", "config:48-50"}, {"threadmask", "config:56-57"}, {0}};
static const struct pmu_field zen1_fabric[] = {{"event", "config:0-7,32-35,59-60"}, {"umask", "config:8-15"}, {0}};
static const struct pmu_field zen4_fabric[] = {{"event", "config:0-7,32-37"}, {"umask", "config:8-15,24-27"}, {0}};
static const struct pmu_field amd_umc[] = {{"event", "config:0-7"}, {"rdwrmask", "config:8-9"}, {0}};
// clang-format on

static const struct pmu_field *intel_uncore_model(const char *box, enum uncore_design design)
{
    if (starts_with(box, "cha") && !starts_with(box, "chacms"))
        return design == UNCORE_SKX ? skx_cha : design == UNCORE_ICX ? icx_cha : spr_cha;
    if (starts_with(box, "iio"))
        return design == UNCORE_SKX ? skx_iio : later_iio;
    return intel_box;
}

const struct pmu_field *pmu_model(struct stallmap_events *events, const char *name)
{
    const struct cpu_identity *cpu = events_cpu(events);
    enum uncore_design design = platform_uncore(cpu);
    bool intel = cpu->vendor == VENDOR_INTEL, amd = cpu->vendor == VENDOR_AMD;
    if (starts_with(name, "cpu") || starts_with(name, "armv"))
        return intel ? intel_core : amd ? amd_core : cpu->vendor == VENDOR_ARM ? arm_core : other_core;
    if (intel && starts_with(name, "uncore_"))
        return intel_uncore_model(name + strlen("uncore_"), design);
    if (amd && strcmp(name, "amd_l3") == 0)
        return amd_l3;
    if (amd && (strcmp(name, "amd_df") == 0 || strcmp(name, "amd_nb") == 0))
        return design >= UNCORE_ZEN4 ? zen4_fabric : zen1_fabric;
    return amd && starts_with(name, "amd_umc") ? amd_umc : NULL;
}
