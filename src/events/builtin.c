/* Intel's names that must mean the same without a catalogue as with one, but that libpfm lacks or encodes
 * otherwise. */
#include "events/platform.h"
#include "events/resolver.h"

#define EVERY_MODEL "00-ff"
#define SANDY_BRIDGE "2a 2d"
#define IVY_BRIDGE "3a 3e"
#define HASWELL_AND_BROADWELL "3c 3d 3f 45-47 4f 56"
#define SKYLAKE "4e 55 5e 8e 9e a5 a6"
#define ICE_LAKE "6a 6c 7d 7e 8c 8d a7"
#define SAPPHIRE_RAPIDS "8f cf"
#define GOLDMONT "5c 5f"

static const struct builtin_event {
    const char *name, *models, *terms;
} builtin_events[] = {
    /* The fixed counters, which the kernel knows by these codes. */
    {"INST_RETIRED.ANY", EVERY_MODEL, "event=0xc0"},
    {"CPU_CLK_UNHALTED.THREAD", EVERY_MODEL, "event=0x3c"},
    {"CPU_CLK_UNHALTED.CORE", EVERY_MODEL, "event=0x3c"},
    {"CPU_CLK_UNHALTED.REF_TSC", EVERY_MODEL, "umask=3"},
    {"CPU_CLK_UNHALTED.THREAD_ANY", SANDY_BRIDGE " " IVY_BRIDGE " " HASWELL_AND_BROADWELL " " SKYLAKE,
     "event=0x3c,any=1"},

    {"BR_INST_RETIRED.ALL_BRANCHES", SANDY_BRIDGE, "event=0xc4"},
    {"BR_MISP_RETIRED.ALL_BRANCHES", SANDY_BRIDGE, "event=0xc5"},
    {"MEM_LOAD_UOPS_LLC_MISS_RETIRED.LOCAL_DRAM", "3e", "event=0xd3,umask=3"},
    {"MOVE_ELIMINATION.INT_ELIMINATED", "3e", "event=0x58,umask=1"},
    {"MOVE_ELIMINATION.INT_NOT_ELIMINATED", "3e", "event=0x58,umask=4"},
    {"L2_RQSTS.CODE_RD_HIT", HASWELL_AND_BROADWELL, "event=0x24,umask=0xc4"},
    {"L2_RQSTS.DEMAND_DATA_RD_HIT", HASWELL_AND_BROADWELL, "event=0x24,umask=0xc1"},
    {"L2_RQSTS.RFO_HIT", HASWELL_AND_BROADWELL, "event=0x24,umask=0xc2"},
    {"L2_RQSTS.L2_PF_HIT", HASWELL_AND_BROADWELL, "event=0x24,umask=0xd0"},
    {"L2_RQSTS.L2_PF_MISS", HASWELL_AND_BROADWELL, "event=0x24,umask=0x30"},
    {"UOPS_RETIRED.TOTAL_CYCLES", HASWELL_AND_BROADWELL, "event=0xc2,umask=1,inv=1,cmask=16"},
    {"UOPS_RETIRED.TOTAL_CYCLES", SKYLAKE, "event=0xc2,umask=2,inv=1,cmask=16"},
    {"UOPS_RETIRED.STALL_CYCLES", SKYLAKE, "event=0xc2,umask=2,inv=1,cmask=1"},
    {"MEM_LOAD_MISC_RETIRED.UC", ICE_LAKE, "event=0xd4,umask=4"},
    {"TOPDOWN.BACKEND_BOUND_SLOTS", ICE_LAKE " " SAPPHIRE_RAPIDS, "event=0xa4,umask=2"},
    {"TOPDOWN.BAD_SPEC_SLOTS", SAPPHIRE_RAPIDS, "event=0xa4,umask=4"},
    {"TOPDOWN.BR_MISPREDICT_SLOTS", SAPPHIRE_RAPIDS, "event=0xa4,umask=8"},
    {"TOPDOWN.MEMORY_BOUND_SLOTS", SAPPHIRE_RAPIDS, "event=0xa4,umask=0x10"},
    {"MEM_TRANS_RETIRED.STORE_SAMPLE", SAPPHIRE_RAPIDS, "event=0xcd,umask=2"},
    {"EXE.AMX_BUSY", SAPPHIRE_RAPIDS, "event=0xb7,umask=2"},
    {"ARITH.IDIV_ACTIVE", SAPPHIRE_RAPIDS, "event=0xb0,umask=8,cmask=1"},
    {"ARITH.INT_DIVIDER_ACTIVE", SAPPHIRE_RAPIDS, "event=0xb0,umask=8,cmask=1"},
    {"INT_MISC.UNKNOWN_BRANCH_CYCLES", SAPPHIRE_RAPIDS, "event=0xad,umask=0x40,frontend=7"},
    {"UOPS_RETIRED.MS", SAPPHIRE_RAPIDS, "event=0xc2,umask=4,frontend=8"},
    {"CPU_CLK_UNHALTED.CORE_P", GOLDMONT, "event=0x3c"},
    {"CPU_CLK_UNHALTED.REF", GOLDMONT, "event=0x3c,umask=1"},
};

int builtin_find(struct lookup *lookup, const char *name)
{
    for (const struct builtin_event *event = builtin_events;
         event < builtin_events + COUNT_OF(builtin_events); event++)
        if (same_word(name, event->name) && is_intel_model(events_cpu(lookup->events), event->models))
            return lookup_add_terms(lookup, "cpu", event->terms, 1);
    return 0;
}
