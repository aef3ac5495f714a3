#include "base/util.h"

#include <stallmap/sample.h>

const char *stallmap_method_name(enum stallmap_method method)
{
    static const char *const names[] = {"auto", "ibs", "pebs", "spe", "timer", "signal", "event"};
    return method < COUNT_OF(names) ? names[method] : NULL;
}

const char *stallmap_level_name(enum stallmap_level level)
{
    static const char *const names[] = {
        "unknown",     "L1", "fill buffer", "L2",       "L3",  "peer cache", "remote cache", "DRAM",
        "remote DRAM", "L4", "far memory",  "uncached", "I/O", "missed L1",  "missed L3"};
    return level < COUNT_OF(names) ? names[level] : NULL;
}

const char *stallmap_tlb_name(enum stallmap_tlb tlb)
{
    static const char *const names[] = {"unknown", "hit", "L1 hit", "L2 hit", "miss"};
    return tlb < COUNT_OF(names) ? names[tlb] : NULL;
}
