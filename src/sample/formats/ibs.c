#include "sample/formats/ibs.h"

#include "base/util.h"

static bool is_bulldozer_before(const struct ibs_hardware *hardware, unsigned model)
{
    return hardware->family == 0x15 && hardware->model < model;
}

static bool is_at_least_bulldozer(const struct ibs_hardware *hardware, unsigned model)
{
    return hardware->family > 0x15 || (hardware->family == 0x15 && hardware->model >= model);
}

static bool is_zen3(const struct ibs_hardware *hardware)
{
    return hardware->family == 0x19 && !(hardware->capabilities & IBS_HAS_ZEN4);
}

static bool is_first_zen3(const struct ibs_hardware *hardware)
{
    return hardware->family == 0x19 && hardware->model < 0x10;
}

uint32_t ibs_usual_capabilities(unsigned family, unsigned model)
{
    if (family >= 0x1a)
        return 0x81bff;
    if (family == 0x19 && ((model >= 0x10 && model < 0x20) || model >= 0x60))
        return 0xbff;
    if (family >= 0x17)
        return 0x3ff;
    if (family == 0x15 && model >= 0x30)
        return model >= 0x60 ? 0x7ff : 0x1ff;
    return family == 0x10 ? 0x1f : 0xff;
}

static uint32_t capability_needed(enum ibs_field field)
{
    switch (field) {
    case IBS_OP_COUNTS_OPS:
        return IBS_CAN_COUNT_OPS;
    case IBS_BRANCH_TARGET:
        return IBS_HAS_BRANCH_TARGET;
    case IBS_RIP_INVALID:
        return IBS_HAS_RIP_INVALID;
    case IBS_BRANCH_FUSED:
        return IBS_HAS_FUSED_BRANCH;
    case IBS_FETCH_TLB_REFILL_LATENCY:
        return IBS_HAS_FETCH_EXTENDED;
    case IBS_LOAD_RESYNC:
        return IBS_HAS_DATA4;
    case IBS_OP_L3_MISS_ONLY:
    case IBS_FETCH_L3_MISS_ONLY:
    case IBS_FETCH_OP_CACHE_MISS:
    case IBS_FETCH_L3_MISS:
        return IBS_HAS_ZEN4;
    case IBS_LATENCY_THRESHOLD:
    case IBS_LATENCY_FILTERED:
        return IBS_HAS_LATENCY_FILTER;
    case IBS_STREAMING_STORE:
    case IBS_REMOTE_SOCKET:
        return IBS_HAS_REMOTE_SOCKET;
    case IBS_PAGE_SIZE:
        return IBS_HAS_PAGE_SIZE;
    default:
        return 0;
    }
}

bool ibs_exists(const struct ibs_hardware *hardware, enum ibs_field field)
{
    bool k10 = hardware->family <= 0x12, small_core = hardware->family == 0x14 || hardware->family == 0x16;
    bool first_bulldozer = is_bulldozer_before(hardware, 0x10);
    switch (field) {
    case IBS_BRANCH_RESYNC:
    case IBS_RETURN_MISPREDICTED:
        return hardware->family <= 0x14 || first_bulldozer;
    case IBS_MICROCODE:
    case IBS_FETCH_L2_MISS:
        return is_at_least_bulldozer(hardware, 0x60) && !small_core;
    case IBS_REMOTE_NODE:
        return !small_core;
    case IBS_LINE_OWNED:
        return !small_core && !is_zen3(hardware);
    case IBS_L1_TLB_HIT_2M:
    case IBS_L1_TLB_HIT_1G:
    case IBS_L2_TLB_HIT_2M:
    case IBS_L2_TLB_HIT_1G:
        return !(hardware->capabilities & IBS_HAS_PAGE_SIZE);
    case IBS_LOAD_BANK_CONFLICT:
    case IBS_FORWARDING_CANCELLED:
        return k10 || first_bulldozer;
    case IBS_STORE_BANK_CONFLICT:
        return k10;
    case IBS_FORWARDED:
        return k10 || first_bulldozer || small_core;
    case IBS_L2_MISS:
    case IBS_SOFTWARE_PREFETCH:
    case IBS_WIDTH:
    case IBS_OPEN_REQUESTS:
    case IBS_TLB_REFILL_LATENCY:
        return is_at_least_bulldozer(hardware, 0x30);
    default:
        return !(capability_needed(field) & ~hardware->capabilities);
    }
}

static inline enum ibs_register register_of(enum ibs_field field)
{
    return (enum ibs_register)(field >> 16);
}

static inline uint64_t bits(const struct ibs_sample *sample, unsigned field)
{
    return sample->registers[field >> 16] >> (field >> 8 & 0xff) & UINT64_MAX >> (64 - (field & 0xff));
}

static uint64_t page_size(const struct ibs_hardware *hardware, enum ibs_field field, uint64_t code)
{
    static const uint32_t usual[] = {4 << 10, 2 << 20, 1 << 30, 0};
    static const uint32_t erratum_1347[] = {4 << 10, 16 << 10, 2 << 20, 1 << 30};
    if (field == IBS_FETCH_PAGE_SIZE && is_first_zen3(hardware))
        return erratum_1347[code];
    return code == 3 && hardware->family == 0x17 ? 16 << 10 : usual[code];
}

uint64_t ibs_value(const struct ibs_sample *sample, enum ibs_field field)
{
    const struct ibs_hardware *hardware = &sample->hardware;
    bool long_counter = hardware->capabilities & IBS_HAS_LONG_COUNTER;
    uint64_t value = bits(sample, field);
    switch (field) {
    case IBS_OP_PERIOD:
        return value << 4 | (long_counter ? bits(sample, IBS_FIELD(IBS_OP_CTL, 20, 7)) << 20 : 0);
    case IBS_OP_COUNT:
        return long_counter ? value : value & 0xfffff;
    case IBS_LATENCY_THRESHOLD:
        return (value + 1) * 128;
    case IBS_DATA_SOURCE:
        return hardware->capabilities & IBS_HAS_ZEN4
                   ? value | bits(sample, IBS_FIELD(IBS_OP_DATA2, 6, 2)) << 3
                   : value;
    case IBS_JOINED_FILL: /* erratum 717 sets it on hits too */
        return is_bulldozer_before(hardware, 2) ? value & bits(sample, IBS_L1_MISS) : value;
    case IBS_WIDTH:
        return UINT64_C(1) << value >> 1;
    case IBS_PAGE_SIZE:
    case IBS_FETCH_PAGE_SIZE:
        return page_size(hardware, field, value);
    case IBS_FETCH_PERIOD:
    case IBS_FETCH_COUNT:
        return value << 4;
    default:
        return value;
    }
}

bool ibs_spoilt(const struct ibs_sample *sample, enum ibs_field field)
{
    const struct ibs_hardware *hardware = &sample->hardware;
    bool data2 = register_of(field) == IBS_OP_DATA2;
    if (hardware->family == 0x14) /* erratum 484 */
        return data2 && bits(sample, IBS_WRITE_COMBINING);
    if (is_bulldozer_before(hardware, 0x20)) /* erratum 718: once set, these stay set */
        return (field == IBS_L2_TLB_MISS || field == IBS_L2_TLB_HIT_2M || field == IBS_L2_TLB_HIT_1G) &&
               bits(sample, field) && !sample->unstuck;
    if (!is_first_zen3(hardware))
        return false;
    if (data2 || field == IBS_L2_MISS || field == IBS_OPEN_REQUESTS) /* erratum 1293 */
        return bits(sample, IBS_SOFTWARE_PREFETCH) || bits(sample, IBS_JOINED_FILL);
    if (field == IBS_FETCH_ADDRESS) /* erratum 1197 */
        return !bits(sample, field);
    return field == IBS_FETCH_L1_MISS; /* erratum 1238 */
}

/* Stores and hits leave stale values in OpData2. */
static bool load_left_the_core(const struct ibs_sample *sample)
{
    return bits(sample, IBS_LOAD) && bits(sample, IBS_L1_MISS) &&
           (!ibs_exists(&sample->hardware, IBS_L2_MISS) || bits(sample, IBS_L2_MISS));
}

static bool source_gate(const struct ibs_sample *sample, enum ibs_field field)
{
    enum { CODE_IO = 7 };
    uint64_t code = ibs_value(sample, IBS_DATA_SOURCE);
    if (field == IBS_STREAMING_STORE)
        return bits(sample, IBS_STORE);
    if (bits(sample, IBS_UNCACHEABLE) ? code != CODE_IO || !bits(sample, IBS_LOAD)
                                      : !load_left_the_core(sample))
        return false;
    if (field != IBS_LINE_OWNED)
        return code != 0;
    return code == 2 || (sample->hardware.capabilities & IBS_HAS_ZEN4 && (code == 1 || code == 5));
}

static bool memory_gate(const struct ibs_sample *sample, enum ibs_field field)
{
    if (field == IBS_LOAD || field == IBS_STORE)
        return true;
    if (!bits(sample, IBS_LOAD) && !bits(sample, IBS_STORE))
        return false;
    bool cacheable = !bits(sample, IBS_UNCACHEABLE);
    /* From Linux 6.14 the kernel zeroes an unprivileged caller's physical address, and some versions clear
     * its valid bit too. The hardware itself leaves a stale address. */
    bool physical = bits(sample, IBS_PHYSICAL_VALID) ||
                    (bits(sample, IBS_LINEAR_VALID) && !bits(sample, IBS_PHYSICAL_ADDRESS));
    switch (field) {
    case IBS_L1_TLB_MISS:
    case IBS_L2_TLB_MISS:
    case IBS_L1_TLB_HIT_2M:
    case IBS_L1_TLB_HIT_1G:
    case IBS_L2_TLB_HIT_2M:
    case IBS_L2_TLB_HIT_1G:
    case IBS_TLB_REFILL_LATENCY:
        return bits(sample, IBS_LINEAR_VALID) &&
               (physical || !(sample->hardware.capabilities & IBS_HAS_PAGE_SIZE));
    case IBS_PAGE_SIZE:
        return physical;
    case IBS_L1_MISS:
    case IBS_L2_MISS:
        return cacheable;
    case IBS_MISS_LATENCY:
        return cacheable && bits(sample, IBS_LOAD) && bits(sample, IBS_L1_MISS);
    default:
        return true;
    }
}

static bool gate(const struct ibs_sample *sample, enum ibs_field field)
{
    switch (field) {
    case IBS_RIP:
        return !(sample->hardware.capabilities & IBS_HAS_RIP_INVALID && bits(sample, IBS_RIP_INVALID));
    case IBS_RETURN_MISPREDICTED:
    case IBS_RETURN:
    case IBS_BRANCH_TAKEN:
    case IBS_BRANCH_MISPREDICTED:
        return bits(sample, IBS_BRANCH);
    case IBS_BRANCH_TARGET:
        return bits(sample, IBS_BRANCH) && bits(sample, field);
    case IBS_LATENCY_THRESHOLD:
        return bits(sample, IBS_LATENCY_FILTERED);
    case IBS_LINEAR_ADDRESS:
        return memory_gate(sample, field) && bits(sample, IBS_LINEAR_VALID);
    /* The kernel hides physical addresses from unprivileged callers by zeroing them. */
    case IBS_PHYSICAL_ADDRESS:
        return memory_gate(sample, field) && bits(sample, IBS_PHYSICAL_VALID) && bits(sample, field);
    case IBS_FETCH_PHYSICAL_ADDRESS:
        return bits(sample, IBS_FETCH_PHYSICAL_VALID) && bits(sample, field);
    case IBS_FETCH_PAGE_SIZE:
        return bits(sample, IBS_FETCH_PHYSICAL_VALID);
    case IBS_FETCH_L2_MISS:
    case IBS_FETCH_L3_MISS:
    case IBS_FETCH_TLB_REFILL_LATENCY:
        return bits(sample, IBS_FETCH_COMPLETED);
    default:
        if (register_of(field) == IBS_OP_DATA2)
            return source_gate(sample, field);
        return register_of(field) != IBS_OP_DATA3 || memory_gate(sample, field);
    }
}

bool ibs_valid(const struct ibs_sample *sample, enum ibs_field field)
{
    return sample->fetch == (register_of(field) >= IBS_FETCH_CTL) && ibs_exists(&sample->hardware, field) &&
           gate(sample, field) && !ibs_spoilt(sample, field);
}

enum ibs_source ibs_source(const struct ibs_sample *sample)
{
    const struct ibs_hardware *hardware = &sample->hardware;
    bool zen4 = hardware->capabilities & IBS_HAS_ZEN4;
    if (!ibs_valid(sample, IBS_DATA_SOURCE))
        return IBS_SOURCE_NONE;
    switch (ibs_value(sample, IBS_DATA_SOURCE)) {
    case 1:
        return zen4 || hardware->family == 0x10 || is_bulldozer_before(hardware, 0x10) ? IBS_SOURCE_L3
                                                                                       : IBS_SOURCE_RESERVED;
    case 2:
        return IBS_SOURCE_OTHER_CACHE;
    case 3:
        return IBS_SOURCE_DRAM;
    case 4:
        return is_zen3(hardware) ? IBS_SOURCE_REMOTE_CACHE : IBS_SOURCE_RESERVED;
    case 5:
        return zen4 ? IBS_SOURCE_REMOTE_CACHE : IBS_SOURCE_RESERVED;
    case 6:
        return zen4 ? IBS_SOURCE_SLOW_DIMM : IBS_SOURCE_RESERVED;
    case 7:
        return IBS_SOURCE_IO;
    case 8:
        return IBS_SOURCE_EXTENSION_MEMORY;
    case 12:
        return IBS_SOURCE_PEER_AGENT;
    default:
        return IBS_SOURCE_RESERVED;
    }
}

bool ibs_read_raw(struct cursor raw, struct ibs_sample *sample)
{
    uint32_t capabilities = sample->hardware.capabilities = cursor_u32(&raw);
    memset(sample->registers, 0, sizeof sample->registers);
    unsigned first = sample->fetch ? IBS_FETCH_CTL : IBS_OP_CTL;
    unsigned last = sample->fetch ? IBS_FETCH_PHYS_AD : IBS_DC_PHYS_AD;
    for (unsigned i = first; i <= last; i++)
        sample->registers[i] = cursor_u64(&raw);
    if (raw.overrun)
        return false;
    /* Before Linux 5.10, op registers followed a fetch sample in place of its extended one. */
    if (sample->fetch && capabilities & IBS_HAS_FETCH_EXTENDED && raw.left == 8)
        sample->registers[IBS_FETCH_CTL_EXTD] = cursor_u64(&raw);
    if (!sample->fetch && capabilities & IBS_HAS_BRANCH_TARGET)
        sample->registers[IBS_BR_TARGET] = cursor_u64(&raw);
    if (!sample->fetch && capabilities & IBS_HAS_DATA4)
        sample->registers[IBS_OP_DATA4] = cursor_u64(&raw);
    return true;
}
