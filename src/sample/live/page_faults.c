/* Page faults, with their addresses. The kernel keeps their samples near a frequency by weighing each. */
#include "base/error.h"
#include "sample/live/drain.h"

enum { STACK_BYTES = 256 }; /* enough to find who called memset */

int plan_page_faults(struct plan *plan, struct stallmap_error *error)
{
    struct planned_event *event = plan_add(plan, ROLE_PAGE_FAULTS, "page-faults");
    if (!event)
        return fail_memory(error);
    struct perf_event_attr *attr = &event->attr;
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_PAGE_FAULTS;
    attr->freq = 1;
    attr->sample_freq = plan_limit_frequency(plan, plan->request.fault_frequency);
    attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | PERF_SAMPLE_DATA_PAGE_SIZE;
    plan_copy_state(event, STACK_BYTES);
    return 0;
}

void complete_page_fault(struct channel *channel, const struct perf_event_attr *attr,
                         const struct perf_event_header *header, struct perf_record *record)
{
    /* A software event at a frequency reports the period that begins at the sample, not the one that ends. */
    struct stallmap_sample *sample = &record->event.sample.taken;
    struct fault_period *kept = &channel->fault_periods[sample->tid % COUNT_OF(channel->fault_periods)];
    uint64_t ended = kept->tid == sample->tid ? kept->faults : 1;
    *kept = (struct fault_period){sample->tid, sample->period};
    sample->period = ended;

    /* The page size ends the record. A page that has one is being copied, or probed by NUMA balancing. */
    uint64_t page_size = 0;
    if (attr->sample_type & PERF_SAMPLE_DATA_PAGE_SIZE)
        memcpy(&page_size, (const char *)header + header->size - sizeof page_size, sizeof page_size);
    sample->flags = STALLMAP_SAMPLE_ADDRESS | SAMPLE_PAGE_FAULT | (page_size ? SAMPLE_PAGE_PRESENT : 0);
}
