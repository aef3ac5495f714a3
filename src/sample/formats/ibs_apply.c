/* Reduces IBS registers to the sample that all methods share. */
#include "sample/formats/ibs.h"

static bool is_set(const struct ibs_sample *ibs, enum ibs_field field)
{
    return ibs_value(ibs, field) && ibs_valid(ibs, field);
}

static bool is_clear(const struct ibs_sample *ibs, enum ibs_field field)
{
    return !ibs_value(ibs, field) && ibs_valid(ibs, field);
}

/* Zen 1 to 3 give one code for every cache of the node, and most such hits are in the L3. */
static bool has_one_local_source(const struct ibs_hardware *hardware)
{
    return hardware->family >= 0x17 && !(hardware->capabilities & IBS_HAS_ZEN4);
}

static enum stallmap_level op_level(const struct ibs_sample *ibs)
{
    bool remote = is_set(ibs, IBS_REMOTE_NODE);
    switch (ibs_source(ibs)) {
    case IBS_SOURCE_L3:
        return STALLMAP_LEVEL_L3;
    case IBS_SOURCE_OTHER_CACHE:
        if (remote)
            return STALLMAP_LEVEL_REMOTE_CACHE;
        return has_one_local_source(&ibs->hardware) ? STALLMAP_LEVEL_L3 : STALLMAP_LEVEL_PEER_CACHE;
    case IBS_SOURCE_REMOTE_CACHE:
        return STALLMAP_LEVEL_REMOTE_CACHE;
    case IBS_SOURCE_DRAM:
        return remote ? STALLMAP_LEVEL_REMOTE_DRAM : STALLMAP_LEVEL_DRAM;
    case IBS_SOURCE_SLOW_DIMM:
    case IBS_SOURCE_EXTENSION_MEMORY:
    case IBS_SOURCE_PEER_AGENT:
        return STALLMAP_LEVEL_FAR_MEMORY;
    case IBS_SOURCE_IO:
        return STALLMAP_LEVEL_IO;
    case IBS_SOURCE_RESERVED:
        /* Undocumented for Zen 1 and 2, where the kernel reads it as on Zen 3. */
        if (ibs->hardware.family == 0x17 && ibs_value(ibs, IBS_DATA_SOURCE) == 4)
            return STALLMAP_LEVEL_REMOTE_CACHE;
        break;
    case IBS_SOURCE_NONE:
        break;
    }
    if (is_set(ibs, IBS_UNCACHEABLE))
        return STALLMAP_LEVEL_UNCACHED;
    if (is_clear(ibs, IBS_L1_MISS))
        return STALLMAP_LEVEL_L1;
    if (is_clear(ibs, IBS_L2_MISS))
        return STALLMAP_LEVEL_L2;
    return is_set(ibs, IBS_JOINED_FILL) ? STALLMAP_LEVEL_FILL_BUFFER : STALLMAP_LEVEL_MISSED_L1;
}

static enum stallmap_level fetch_level(const struct ibs_sample *ibs)
{
    if (is_set(ibs, IBS_FETCH_L3_MISS))
        return STALLMAP_LEVEL_MISSED_L3;
    if (is_set(ibs, IBS_FETCH_L2_MISS))
        return is_clear(ibs, IBS_FETCH_L3_MISS) ? STALLMAP_LEVEL_L3 : STALLMAP_LEVEL_MISSED_L1;
    if (is_set(ibs, IBS_FETCH_L1_MISS))
        return is_clear(ibs, IBS_FETCH_L2_MISS) ? STALLMAP_LEVEL_L2 : STALLMAP_LEVEL_MISSED_L1;
    return is_clear(ibs, IBS_FETCH_L1_MISS) && is_set(ibs, IBS_FETCH_COMPLETED) ? STALLMAP_LEVEL_L1
                                                                                : STALLMAP_LEVEL_UNKNOWN;
}

static enum stallmap_tlb tlb_result(const struct ibs_sample *ibs, enum ibs_field l1_miss,
                                    enum ibs_field l2_miss)
{
    if (is_clear(ibs, l1_miss))
        return STALLMAP_TLB_L1_HIT;
    if (is_clear(ibs, l2_miss))
        return STALLMAP_TLB_L2_HIT;
    return is_set(ibs, l2_miss) ? STALLMAP_TLB_MISS : STALLMAP_TLB_UNKNOWN;
}

static void apply_access(const struct ibs_sample *ibs, struct stallmap_sample *sample)
{
    sample->flags |= (is_set(ibs, IBS_LOAD) ? STALLMAP_SAMPLE_READ : 0u) |
                     (is_set(ibs, IBS_STORE) ? STALLMAP_SAMPLE_WRITE : 0u) |
                     (is_set(ibs, IBS_LOCKED) ? STALLMAP_SAMPLE_LOCKED : 0u) |
                     (is_clear(ibs, IBS_LINE_OWNED) ? STALLMAP_SAMPLE_HITM : 0u);
    if (ibs_valid(ibs, IBS_LINEAR_ADDRESS)) {
        sample->flags |= STALLMAP_SAMPLE_ADDRESS;
        sample->address = ibs_value(ibs, IBS_LINEAR_ADDRESS);
    }
    if (ibs_valid(ibs, IBS_MISS_LATENCY)) {
        sample->flags |= STALLMAP_SAMPLE_LATENCY;
        sample->latency = (uint32_t)ibs_value(ibs, IBS_MISS_LATENCY);
    }
    if (ibs_valid(ibs, IBS_WIDTH))
        sample->size = (uint16_t)ibs_value(ibs, IBS_WIDTH);
    sample->level = (uint8_t)op_level(ibs);
    sample->tlb = (uint8_t)tlb_result(ibs, IBS_L1_TLB_MISS, IBS_L2_TLB_MISS);
}

static void apply_fetch(const struct ibs_sample *ibs, struct stallmap_sample *sample)
{
    sample->flags |= STALLMAP_SAMPLE_FETCH | STALLMAP_SAMPLE_LATENCY;
    sample->latency = (uint32_t)ibs_value(ibs, IBS_FETCH_LATENCY);
    sample->level = (uint8_t)fetch_level(ibs);
    /* A fetch that was given up before its translation has not hit anything. */
    if (is_set(ibs, IBS_FETCH_COMPLETED) || is_set(ibs, IBS_FETCH_PHYSICAL_VALID))
        sample->tlb = (uint8_t)tlb_result(ibs, IBS_FETCH_L1_TLB_MISS, IBS_FETCH_L2_TLB_MISS);
}

bool ibs_apply(const struct ibs_sample *ibs, struct stallmap_sample *sample)
{
    enum ibs_field ip = ibs->fetch ? IBS_FETCH_ADDRESS : IBS_RIP;
    if (ibs_spoilt(ibs, ip))
        return false;
    sample->method = STALLMAP_METHOD_IBS;
    sample->unit = is_set(ibs, IBS_OP_COUNTS_OPS) ? STALLMAP_UNIT_OPERATIONS : STALLMAP_UNIT_EVENTS;
    sample->flags &= STALLMAP_SAMPLE_KERNEL;
    sample->address = sample->latency = sample->size = sample->level = sample->tlb = 0;
    if (ibs_valid(ibs, ip)) {
        /* The interrupt comes later, and may find the thread in the other mode. */
        sample->ip = ibs_value(ibs, ip);
        sample->flags = sample->ip >> 63 ? STALLMAP_SAMPLE_KERNEL : 0;
    }
    if (ibs->fetch)
        apply_fetch(ibs, sample);
    else if (ibs_value(ibs, IBS_LOAD) || ibs_value(ibs, IBS_STORE))
        apply_access(ibs, sample);
    return true;
}
