#include "sample/formats/data_source.h"

#include <linux/perf_event.h>

/* Values that older kernel headers lack. */
enum { NUMBER_L2_BUFFER = 5, NUMBER_MEMORY_SIDE = 6, NUMBER_UNCACHED = 8, NUMBER_CXL = 9, NUMBER_IO = 10 };
enum { SNOOPX_PEER = 2, HOPS_SAME_NODE = 1, HOPS_SHIFT = 43 };

struct data_source_fields {
    unsigned levels, number;
    bool off_node, remote_bit, from_peer, from_cache;
};

/* Kernels before 4.14 give only these flags. */
static enum stallmap_level level_from_flags(unsigned levels)
{
    if (levels & PERF_MEM_LVL_L1)
        return STALLMAP_LEVEL_L1;
    if (levels & PERF_MEM_LVL_LFB)
        return STALLMAP_LEVEL_FILL_BUFFER;
    if (levels & PERF_MEM_LVL_L2)
        return STALLMAP_LEVEL_L2;
    if (levels & PERF_MEM_LVL_L3)
        return STALLMAP_LEVEL_L3;
    if (levels & (PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2))
        return STALLMAP_LEVEL_REMOTE_CACHE;
    if (levels & PERF_MEM_LVL_LOC_RAM)
        return STALLMAP_LEVEL_DRAM;
    if (levels & PERF_MEM_LVL_IO)
        return STALLMAP_LEVEL_IO;
    return levels & PERF_MEM_LVL_UNC ? STALLMAP_LEVEL_UNCACHED : STALLMAP_LEVEL_UNKNOWN;
}

static enum stallmap_level cache_level(const struct data_source_fields *source, enum stallmap_level local)
{
    if (source->off_node)
        return STALLMAP_LEVEL_REMOTE_CACHE;
    return source->remote_bit || source->from_peer ? STALLMAP_LEVEL_PEER_CACHE : local;
}

static enum stallmap_level level_that_answered(const struct data_source_fields *source)
{
    /* Up to Broadwell, one kind of remote DRAM access has the number of L3. */
    if (source->levels & (PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2))
        return STALLMAP_LEVEL_REMOTE_DRAM;
    switch (source->number) {
    case PERF_MEM_LVLNUM_L1:
        return STALLMAP_LEVEL_L1;
    case PERF_MEM_LVLNUM_LFB:
    case NUMBER_L2_BUFFER:
        return STALLMAP_LEVEL_FILL_BUFFER;
    case PERF_MEM_LVLNUM_L2:
        return cache_level(source, STALLMAP_LEVEL_L2);
    case PERF_MEM_LVLNUM_L3:
        return cache_level(source, STALLMAP_LEVEL_L3);
    case PERF_MEM_LVLNUM_ANY_CACHE: /* with the L3 flag on Zen 1 to 3, where most such hits are there */
        return cache_level(source,
                           source->levels & PERF_MEM_LVL_L3 ? STALLMAP_LEVEL_L3 : STALLMAP_LEVEL_PEER_CACHE);
    case PERF_MEM_LVLNUM_L4:
    case NUMBER_MEMORY_SIDE:
        return STALLMAP_LEVEL_L4;
    case PERF_MEM_LVLNUM_RAM:
        if (!source->off_node)
            return STALLMAP_LEVEL_DRAM;
        /* Crestmont gives a remote cache the number of RAM; only the snoop result tells them apart. */
        return source->from_cache ? STALLMAP_LEVEL_REMOTE_CACHE : STALLMAP_LEVEL_REMOTE_DRAM;
    case PERF_MEM_LVLNUM_PMEM:
    case NUMBER_CXL:
        return STALLMAP_LEVEL_FAR_MEMORY;
    case NUMBER_UNCACHED:
        return STALLMAP_LEVEL_UNCACHED;
    case NUMBER_IO:
        return STALLMAP_LEVEL_IO;
    default:
        return source->off_node && source->from_peer ? STALLMAP_LEVEL_REMOTE_CACHE
                                                     : level_from_flags(source->levels);
    }
}

static enum stallmap_level level_of(const struct data_source_fields *source)
{
    enum stallmap_level level = level_that_answered(source);
    if ((source->levels & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS)) != PERF_MEM_LVL_MISS)
        return level;
    if (level == STALLMAP_LEVEL_L3)
        return STALLMAP_LEVEL_MISSED_L3;
    bool inner = level >= STALLMAP_LEVEL_L1 && level <= STALLMAP_LEVEL_L2;
    return inner ? STALLMAP_LEVEL_MISSED_L1 : level;
}

static enum stallmap_tlb tlb_of(unsigned tlb)
{
    if (tlb & (PERF_MEM_TLB_MISS | PERF_MEM_TLB_OS))
        return STALLMAP_TLB_MISS;
    if (!(tlb & PERF_MEM_TLB_HIT))
        return STALLMAP_TLB_UNKNOWN;
    switch (tlb & (PERF_MEM_TLB_L1 | PERF_MEM_TLB_L2)) {
    case PERF_MEM_TLB_L1:
        return STALLMAP_TLB_L1_HIT;
    case PERF_MEM_TLB_L2:
        return STALLMAP_TLB_L2_HIT;
    default:
        return STALLMAP_TLB_HIT;
    }
}

void data_source_apply(uint64_t data_source, struct stallmap_sample *sample)
{
    union perf_mem_data_src word = {.val = data_source};
    bool hitm = word.mem_snoop & PERF_MEM_SNOOP_HITM;
    struct data_source_fields source = {
        .levels = word.mem_lvl,
        .number = word.mem_lvl_num,
        .remote_bit = word.mem_remote,
        .off_node = word.mem_remote && (data_source >> HOPS_SHIFT & 7) != HOPS_SAME_NODE,
        .from_peer = word.mem_snoopx & SNOOPX_PEER,
        .from_cache = hitm || word.mem_snoopx,
    };
    sample->level = (uint8_t)level_of(&source);
    sample->tlb = (uint8_t)tlb_of(word.mem_dtlb);
    sample->flags |= (word.mem_op & PERF_MEM_OP_LOAD ? STALLMAP_SAMPLE_READ : 0u) |
                     (word.mem_op & PERF_MEM_OP_STORE ? STALLMAP_SAMPLE_WRITE : 0u) |
                     (word.mem_lock & PERF_MEM_LOCK_LOCKED ? STALLMAP_SAMPLE_LOCKED : 0u) |
                     (hitm ? STALLMAP_SAMPLE_HITM : 0u);
}
