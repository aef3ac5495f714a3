/* Reduces an SPE record to the sample that all methods share. */
#include "sample/formats/spe.h"

#include "base/util.h"

#define TOP_BYTE (UINT64_C(0xff) << 56)

enum spe_event {
    RETIRED = 1 << 1,
    L1_ACCESS = 1 << 2,
    L1_REFILL = 1 << 3,
    TLB_ACCESS = 1 << 4,
    TLB_WALK = 1 << 5,
    LAST_LEVEL_ACCESS = 1 << 8,
    LAST_LEVEL_MISS = 1 << 9,
    REMOTE_ACCESS = 1 << 10,
    L2_ACCESS = 1 << 19,
    L2_MISS = 1 << 20,
    MODIFIED = 1 << 21,
    SNOOPED = 1 << 23,
};

static const uint8_t neoverse_levels[16] = {
    [0x0] = STALLMAP_LEVEL_L1,           [0x8] = STALLMAP_LEVEL_L2,   [0x9] = STALLMAP_LEVEL_PEER_CACHE,
    [0xa] = STALLMAP_LEVEL_PEER_CACHE,   [0xb] = STALLMAP_LEVEL_L3,   [0xc] = STALLMAP_LEVEL_PEER_CACHE,
    [0xd] = STALLMAP_LEVEL_REMOTE_CACHE, [0xe] = STALLMAP_LEVEL_DRAM,
};

static const uint8_t ampere_levels[16] = {
    [0x0] = STALLMAP_LEVEL_PEER_CACHE, [0x3] = STALLMAP_LEVEL_L3, [0x5] = STALLMAP_LEVEL_REMOTE_CACHE,
    [0x7] = STALLMAP_LEVEL_DRAM,       [0x8] = STALLMAP_LEVEL_L1, [0x9] = STALLMAP_LEVEL_L2,
};

/* The meaning of data sources is up to each core's designer. NULL for a core that we do not know. */
static const uint8_t *source_levels(uint64_t midr)
{
    switch ((midr >> 24 & 0xff) << 12 | (midr >> 4 & 0xfff)) {
    case 0x41d0c: /* Neoverse N1 */
    case 0x41d49: /* N2 */
    case 0x6dd49: /* N2 in Azure Cobalt 100 */
    case 0x41d8e: /* N3 */
    case 0x41d40: /* V1 */
    case 0x41d4f: /* V2 */
    case 0x41d84: /* V3 */
    case 0x41d81: /* Cortex-A720 */
    case 0x41d87: /* A725 */
    case 0x41d4c: /* X1C */
    case 0x41d4e: /* X3 */
    case 0x41d85: /* X925 */
        return neoverse_levels;
    case 0xc0ac3: /* AmpereOne */
    case 0xc0ac4:
        return ampere_levels;
    default:
        return NULL;
    }
}

static enum stallmap_level level_from_events(uint64_t events)
{
    if (events & REMOTE_ACCESS)
        return STALLMAP_LEVEL_REMOTE_CACHE;
    if (events & LAST_LEVEL_MISS)
        return STALLMAP_LEVEL_MISSED_L3;
    if (events & LAST_LEVEL_ACCESS)
        return STALLMAP_LEVEL_L3;
    if (events & L1_REFILL)
        return (events & (L2_ACCESS | L2_MISS)) == L2_ACCESS ? STALLMAP_LEVEL_L2 : STALLMAP_LEVEL_MISSED_L1;
    return events & L1_ACCESS ? STALLMAP_LEVEL_L1 : STALLMAP_LEVEL_UNKNOWN;
}

static uint32_t access_flags(uint64_t operation)
{
    enum { STORE = 1, ATOMIC = 4, EXCLUSIVE = 8 };
    uint32_t flags = operation & STORE ? STALLMAP_SAMPLE_WRITE : STALLMAP_SAMPLE_READ;
    if ((operation & 0xe2) != 0x02)
        return flags;
    if (operation & ATOMIC)
        flags |= STALLMAP_SAMPLE_WRITE;
    return operation & (ATOMIC | EXCLUSIVE) ? flags | STALLMAP_SAMPLE_LOCKED : flags;
}

static void apply_access(const struct spe_record *record, uint64_t midr, uint64_t events,
                         struct stallmap_sample *sample)
{
    sample->flags |= access_flags(record->values[SPE_MEMORY_OPERATION]);
    if (spe_has(record, SPE_DATA_VIRTUAL)) {
        uint64_t address = record->values[SPE_DATA_VIRTUAL] & ~TOP_BYTE; /* a tag */
        sample->address = address >> 52 == 0xf ? address | TOP_BYTE : address;
        sample->flags |= STALLMAP_SAMPLE_ADDRESS;
    }
    if (spe_has(record, SPE_TOTAL_LATENCY)) {
        sample->latency = (uint32_t)record->values[SPE_TOTAL_LATENCY];
        sample->flags |= STALLMAP_SAMPLE_LATENCY;
    }
    if (events & MODIFIED && events & SNOOPED)
        sample->flags |= STALLMAP_SAMPLE_HITM;
    if (events & (TLB_ACCESS | TLB_WALK))
        sample->tlb = events & TLB_WALK ? STALLMAP_TLB_MISS : STALLMAP_TLB_HIT;

    const uint8_t *levels = source_levels(midr);
    if (levels && sample->flags & STALLMAP_SAMPLE_READ && spe_has(record, SPE_DATA_SOURCE) &&
        record->values[SPE_DATA_SOURCE] < COUNT_OF(neoverse_levels))
        sample->level = levels[record->values[SPE_DATA_SOURCE]];
    if (sample->level == STALLMAP_LEVEL_UNKNOWN)
        sample->level = (uint8_t)level_from_events(events);
}

bool spe_apply(const struct spe_record *record, uint64_t midr, struct stallmap_sample *sample)
{
    uint64_t events = spe_has(record, SPE_EVENTS) ? record->values[SPE_EVENTS] : RETIRED;
    if (!spe_has(record, SPE_PC) || !(events & RETIRED))
        return false;
    uint64_t pc = record->values[SPE_PC];
    bool privileged = pc >> 61 & 3;
    sample->ip = privileged ? pc | TOP_BYTE : pc & ~TOP_BYTE;
    sample->method = STALLMAP_METHOD_SPE;
    sample->unit = STALLMAP_UNIT_OPERATIONS;
    sample->flags = privileged ? STALLMAP_SAMPLE_KERNEL : 0;
    sample->address = sample->latency = sample->size = sample->level = sample->tlb = 0;
    if (spe_has(record, SPE_MEMORY_OPERATION))
        apply_access(record, midr, events, sample);
    return true;
}
