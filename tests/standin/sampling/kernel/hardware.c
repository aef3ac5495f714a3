/* What IBS and PEBS say about an operation. */
#include "kernel.h"

enum { LOADS_PER_FOLLOWED_ONE = 16 };
#define STALE UINT64_C(0x7f00deadbeef) /* what a register holds while its valid bit is clear */

static uint64_t ibs_data2(const struct act *act)
{
    enum { REMOTE = 1 << 4, OWNED = 1 << 5 };
    bool zen4 = kernel.model->ibs_capabilities & BIT(11);
    uint64_t unmodified = kernel.model->family == 0x19 && !zen4 ? 0 : OWNED; /* Zen 3 lacks the bit */
    switch (act->served_by) {
    case BY_L3:
        return (zen4 ? 1 : 2) | unmodified;
    case BY_MODIFIED_PEER:
        return 2;
    case BY_REMOTE_DRAM:
        return 3 | REMOTE;
    default:
        return 3; /* also left over from an earlier miss */
    }
}

static uint64_t ibs_data3(const struct act *act)
{
    if (act->kind == ACT_ARITHMETIC)
        return 0;
    uint64_t data = (act->kind == ACT_LOAD ? BIT(0) : BIT(1)) | BIT(17) | UINT64_C(4) << 22;
    if (kernel.paranoid <= 1) /* else the kernel hides the physical address */
        data |= BIT(18);
    if (act->modifies)
        data |= BIT(1) | BIT(15);
    if (act->tlb_miss)
        data |= BIT(2) | BIT(3);
    if (act->served_by > BY_L1)
        data |= BIT(7) | (uint64_t)act->latency << 32;
    return act->served_by > BY_L2 ? data | BIT(20) : data;
}

static void sample_ibs_op(struct event *event, const struct act *act)
{
    uint64_t period = count_down(event, act, 1);
    uint64_t filter = kernel.version >= VERSION(6, 15) ? event->attr.config1 & 0xfff : 0;
    if (!period || act->kind == ACT_FETCH || (filter && (act->kind != ACT_LOAD || act->latency <= filter)))
        return;
    uint64_t registers[] = {
        event->attr.config | BIT(17) | BIT(18) | (period >> 4 & 0xffff) | (period & 0x7f00000),
        act->ip,
        (uint64_t)(act->latency + 20) << 16 | 5,
        ibs_data2(act),
        ibs_data3(act),
        act->kind == ACT_ARITHMETIC ? STALE : act->address,
        kernel.paranoid > 1 ? 0 : 0x100000000 | (act->address & 0xfff),
        STALE,
    };
    struct sample_values values = {.period = period};
    put_number(&values.raw, kernel.model->ibs_capabilities, 4);
    put_bytes(&values.raw, registers, sizeof registers);
    write_sample(event, act, &values);
}

static void sample_ibs_fetch(struct event *event, const struct act *act)
{
    if (act->kind != ACT_FETCH)
        return;
    uint64_t period = count_down(event, act, 1);
    uint64_t control = event->attr.config | (period >> 4 & 0xffff) | (uint64_t)act->latency << 32 | BIT(48) |
                       BIT(49) | BIT(50) | BIT(52);
    control |= (act->served_by > BY_L1 ? BIT(51) : 0) | (act->served_by > BY_L2 ? BIT(58) : 0);
    if (act->served_by >= BY_DRAM && kernel.model->ibs_capabilities & BIT(11))
        control |= BIT(61);
    uint64_t registers[] = {act->tlb_miss ? control | BIT(55) | BIT(56) : control, act->ip,
                            kernel.paranoid > 1 ? 0 : 0x200000000 | (act->ip & 0xfff), 0};
    struct sample_values values = {.period = period};
    put_number(&values.raw, kernel.model->ibs_capabilities, 4);
    put_bytes(&values.raw, registers, sizeof registers);
    write_sample(event, act, &values);
}

#define LEVEL(flag, number) (PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, flag) | PERF_MEM_S(LVLNUM, number))

static uint64_t pebs_data_source(const struct core_type *core, const struct act *act, bool load)
{
    static const uint64_t levels[] = {
        [BY_L1] = LEVEL(L1, L1) | PERF_MEM_S(SNOOP, NONE),
        [BY_L2] = LEVEL(L2, L2) | PERF_MEM_S(SNOOP, NONE),
        [BY_L3] = LEVEL(L3, L3) | PERF_MEM_S(SNOOP, NONE),
        [BY_MODIFIED_PEER] = LEVEL(L3, L3) | PERF_MEM_S(SNOOP, HITM),
        [BY_DRAM] = LEVEL(LOC_RAM, RAM) | PERF_MEM_S(SNOOP, MISS),
        [BY_REMOTE_DRAM] = LEVEL(HIT, RAM) | PERF_MEM_S(REMOTE, REMOTE) | PERF_MEM_S(SNOOP, MISS),
    };
    uint64_t tlb = act->tlb_miss ? PERF_MEM_S(TLB, MISS) | PERF_MEM_S(TLB, L2)
                                 : PERF_MEM_S(TLB, HIT) | PERF_MEM_S(TLB, L1) | PERF_MEM_S(TLB, L2);
    bool called_load = load || (core->stores == 0x06d0 && kernel.version <= VERSION(6, 8));
    return levels[act->served_by] | tlb | (called_load ? PERF_MEM_S(OP, LOAD) : PERF_MEM_S(OP, STORE));
}

/* A wrong code opens, and then counts something else. */
static void sample_pebs(struct event *event, const struct core_type *core, const struct act *act)
{
    const struct perf_event_attr *attr = &event->attr;
    bool load = act->kind == ACT_LOAD && attr->config == core->loads && act->latency > attr->config1;
    bool store = (act->kind == ACT_STORE || act->modifies) && attr->config == core->stores;
    if (!attr->precise_ip || !(load || store) || !is_of_type(core, act->cpu))
        return;
    uint64_t period = count_down(event, act, load ? LOADS_PER_FOLLOWED_ONE : 1);
    if (period)
        write_sample(event, act,
                     &(struct sample_values){period, act->address, act->latency,
                                             .data_source = pebs_data_source(core, act, load)});
}

void sample_operation(struct event *event, const struct act *act)
{
    const struct perf_event_attr *attr = &event->attr;
    if (attr->type == TYPE_IBS_OP)
        sample_ibs_op(event, act);
    else if (attr->type == TYPE_IBS_FETCH)
        sample_ibs_fetch(event, act);
    else if (attr->type == TYPE_SPE)
        spe_sample(event, act);
    else if (attr->type != PERF_TYPE_SOFTWARE)
        sample_pebs(event, core_type_of(attr->type), act);
    else if (attr->config == PERF_COUNT_SW_CPU_CLOCK && act->kind != ACT_FETCH)
        write_sample(event, act, &(struct sample_values){.period = attr->sample_period});
}
