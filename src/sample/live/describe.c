/* A plan in words, for dry runs. */
#include "base/text.h"
#include "sample/live/plan.h"

static void write_cpus(const struct plan *plan, const struct planned_event *event, FILE *out)
{
    const char *separator = " cpus=";
    const int *cpus = plan->cpus.items;
    for (size_t first = 0, last; first < plan->cpus.count; first = last + 1) {
        last = first;
        if (!plan_covers(plan, event, cpus[first]))
            continue;
        while (last + 1 < plan->cpus.count && cpus[last + 1] == cpus[last] + 1 &&
               plan_covers(plan, event, cpus[last + 1]))
            last++;
        fprintf(out, last > first ? "%s%d-%d" : "%s%d", separator, cpus[first], cpus[last]);
        separator = ",";
    }
}

static void write_event(const struct plan *plan, const struct planned_event *event, FILE *out)
{
    const struct perf_event_attr *attr = &event->attr;
    const char *purpose = event->role == ROLE_SIDEBAND ? " (maps, forks and names)"
                          : event->role == ROLE_LEADER ? " (leads the next event)"
                          : event->resting             ? " (only while threads are short)"
                                                       : "";
    fprintf(out, "  %s%s\n    type=%u config=0x%llx", printable(event->name).text, purpose, attr->type,
            attr->config);
    if (attr->config1)
        fprintf(out, " config1=0x%llx", attr->config1);
    if (attr->config2)
        fprintf(out, " config2=0x%llx", attr->config2);
    if (attr->sample_period)
        fprintf(out, " %s=%llu", attr->freq ? "sample_freq" : "sample_period", attr->sample_period);
    if (attr->precise_ip)
        fprintf(out, " precise_ip=%d", (int)attr->precise_ip);
    fprintf(out, " exclude_kernel=%d inherit=%d", (int)attr->exclude_kernel, (int)attr->inherit);
    if (takes_samples(event))
        fprintf(out, " sample_type=0x%llx", attr->sample_type);
    write_cpus(plan, event, out);
    fputc('\n', out);
}

void plan_describe(const struct plan *plan, FILE *out)
{
    fprintf(out, "method %s, buffers of up to %s", stallmap_method_name(plan->method),
            size_text(plan->ring_size).text);
    if (plan->aux_size)
        fprintf(out, " and %s AUX", size_text(plan->aux_size).text);
    fprintf(out, "%s%s\n", *plan->caveat ? "; " : "", plan->caveat);
    VEC_EACH (event, &plan->events)
        write_event(plan, event, out);
    if (plan->method == STALLMAP_METHOD_IBS && plan->request.scope != SCOPE_MACHINE &&
        !plan->events.items[1].attr.config2)
        fputs("  a kernel before 6.2 refuses that, and then whole CPUs are sampled and filtered by thread\n",
              out);
}
