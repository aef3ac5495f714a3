/* perf_event_open's checks, in its order: the attr, then permission, then the PMU. */
#include "kernel.h"

const struct core_type *core_type_of(uint32_t type)
{
    for (const struct core_type *core = kernel.model->cores; core < kernel.model->cores + 2; core++)
        if (core->pmu && core->type == type)
            return core;
    return NULL;
}

static int judge_ibs(const struct perf_event_attr *attr, pid_t pid, const struct event *leader)
{
    bool op = attr->type == TYPE_IBS_OP, has_swfilt = kernel.version >= VERSION(6, 14);
    uint64_t known = op ? BIT(19) : BIT(57), latency = attr->config1 & 0xfff;
    if (kernel.model->ibs_capabilities & BIT(11))
        known |= op ? BIT(16) : BIT(59);
    if (pid != -1 && kernel.version < VERSION(6, 2))
        return -EINVAL;
    if (attr->exclude_host || attr->exclude_guest || attr->exclude_idle)
        return -EINVAL;
    if ((attr->exclude_kernel || attr->exclude_user || attr->exclude_hv) &&
        !(has_swfilt && attr->config2 & 1))
        return -EINVAL;
    if (attr->config & ~known || !attr->sample_period || (leader && leader->attr.type == attr->type))
        return -EINVAL;
    if (has_swfilt && !attr->freq && attr->sample_period < (op ? 144 : 16))
        return -EINVAL;
    if (op && kernel.version >= VERSION(6, 15) && latency && (latency < 128 || latency > 2048))
        return -EINVAL;
    return attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? -EOPNOTSUPP : 0;
}

static int judge_core(const struct core_type *core, const struct perf_event_attr *attr, int cpu,
                      const struct event *leader)
{
    bool loads = (attr->config & 0xffff) == core->loads;
    if (cpu >= 0 && !is_of_type(core, cpu))
        return -ENOENT;
    if (attr->precise_ip > core->most_precise)
        return -EOPNOTSUPP;
    if ((attr->precise_ip && !attr->sample_period) || (leader && leader->attr.type != attr->type))
        return -EINVAL;
    if (!loads || !core->needs_leader)
        return 0;
    if (attr->sample_type & PERF_SAMPLE_DATA_SRC && (!leader || leader->attr.config != 0x8203))
        return -ENODATA;
    return attr->precise_ip == 3 ? -EINVAL : 0;
}

static int judge_spe(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
    if (attr->freq)
        return -EINVAL;
    if (attr->exclude_idle)
        return -EOPNOTSUPP;
    if (attr->config & (BIT(1) | BIT(2)) && kernel.paranoid > 1)
        return -EACCES;
    VEC_EACH (other, &kernel.events)
        if ((*other)->attr.type == TYPE_SPE &&
            ((*other)->pid == pid || (pid > 0 && (*other)->pid > 0 && follows(*other, pid))) &&
            ((*other)->cpu == cpu || (*other)->cpu < 0 || cpu < 0))
            return -EBUSY;
    return 0;
}

static int judge_pmu(const struct perf_event_attr *attr, pid_t pid, int cpu, const struct event *leader)
{
    if (attr->type == PERF_TYPE_SOFTWARE || (kernel.live && attr->type == PERF_TYPE_BREAKPOINT))
        return 0;
    if (kernel.model->ibs_capabilities && (attr->type == TYPE_IBS_OP || attr->type == TYPE_IBS_FETCH))
        return judge_ibs(attr, pid, leader);
    if (kernel.model->midr && attr->type == TYPE_SPE)
        return judge_spe(attr, pid, cpu);
    const struct core_type *core = core_type_of(attr->type);
    return core ? judge_core(core, attr, cpu, leader) : -ENOENT;
}

int judge_event(const struct perf_event_attr *attr, pid_t pid, int cpu, const struct event *leader)
{
    if (kernel.paranoid > 2)
        return -EACCES;
    if ((attr->read_format & PERF_FORMAT_LOST && kernel.version < VERSION(6, 0)) ||
        ((attr->build_id || attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT) &&
         kernel.version < VERSION(5, 12)))
        return -EINVAL;
    if ((!attr->exclude_kernel || attr->sample_type & PERF_SAMPLE_PHYS_ADDR) && kernel.paranoid > 1)
        return -EACCES;
    if ((attr->freq && attr->sample_freq > MOST_SAMPLE_RATE) || cpu >= kernel.cpus ||
        (pid == -1 && cpu == -1))
        return -EINVAL;
    int status = judge_pmu(attr, pid, cpu, leader);
    if (status < 0)
        return status;
    if (pid == -1 && kernel.paranoid > 0)
        return -EACCES;
    if (leader && (leader->pid != pid || leader->cpu != cpu || leader->attr.inherit != attr->inherit ||
                   leader->attr.use_clockid != attr->use_clockid))
        return -EINVAL;
    return 0;
}
