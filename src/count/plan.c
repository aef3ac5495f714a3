/* Sorts the parts of events into kernel groups. */
#include "base/error.h"
#include "count/set.h"

/* Intel's top-down events can only be read in a group that the slots event leads. */
enum { SLOTS_CONFIG = 0x400, TOPDOWN_CONFIG = 0x8000, TOPDOWN_CHOICE = 0x700 };

/* Keys that no group of the list has. Those of lone members follow. */
#define PACKED_GROUP ((size_t)UINT32_MAX + 1)
#define TOPDOWN_GROUP (PACKED_GROUP + 1)

bool part_needs_hardware(const struct event_part *part)
{
    uint32_t type = part->attr.type;
    return type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_BREAKPOINT && type != PERF_TYPE_TRACEPOINT;
}

static bool is_topdown(const struct counter_set *set, const struct event_part *part)
{
    return part->attr.type == PERF_TYPE_RAW &&
           (part->attr.config & ~(uint64_t)TOPDOWN_CHOICE) == TOPDOWN_CONFIG &&
           cpu_identify(set->machine).vendor == VENDOR_INTEL;
}

/* The register of top-down events packs fractions of the slots, and the kernel clears both as it reads. */
static bool needs_system_call(const struct counter_set *set, const struct event_part *part)
{
    return is_topdown(set, part) || (part->attr.type == PERF_TYPE_RAW && part->attr.config == SLOTS_CONFIG);
}

static bool is_packed(const struct event_part *part, enum packing packing)
{
    if (part->attr.pinned || part->attr.exclusive)
        return false;
    return packing == PACK_ALL ? !part->hybrid : packing == PACK_SOFTWARE && !part_needs_hardware(part);
}

static double weight_of(const struct resolved_event *event, const struct event_part *part)
{
    size_t alike = 0;
    for (size_t i = 0; part->hybrid && i < event->parts.count; i++)
        alike += strcmp(event->parts.items[i].pmu, part->pmu) == 0;
    return 1.0 / (double)MAX(alike, 1);
}

static void set_period(struct member *member, const struct resolved_event *event, uint64_t period,
                       bool signals)
{
    struct perf_event_attr *attr = &member->part.attr;
    attr->freq = 0;
    attr->sample_period = period ? MAX((uint64_t)((double)period / member->part.scale), 1) : 0;
    /* Delivering a signal takes more kernel events than a short period holds. A user stack explains only the
     * events of user mode. */
    if (period && (signals || attr->sample_stack_user) && part_needs_hardware(&member->part) &&
        !event->privilege_given)
        attr->exclude_kernel = attr->exclude_hv = 1;
}

static bool add_member(struct counter_set *set, size_t index, const struct event_part *part,
                       const struct set_options *options)
{
    const struct resolved_event *event = &set->events->items[index];
    uint64_t period = options->periods ? options->periods[index] : 0;
    struct member member = {.event = index,
                            .part = *part,
                            .group = TOPDOWN_GROUP + 1 + set->members.count,
                            .rank = set->members.count + 1,
                            .weak = event->weak_group,
                            .by_system_call = needs_system_call(set, part),
                            .weight = weight_of(event, part)};
    set_period(&member, event, period, options->signals);
    if (period)
        return vec_push(&set->members, member);
    if (part->group) {
        member.group = part->group;
    } else if (is_topdown(set, part)) {
        member.group = TOPDOWN_GROUP;
    } else if (is_packed(part, options->packing)) {
        member.group = PACKED_GROUP;
        member.weak = true;
    }
    return vec_push(&set->members, member);
}

/* There is one slots counter, so a slots event that the list has itself is shared with the group. */
static bool lead_with_slots(struct counter_set *set, struct member follower)
{
    VEC_EACH (member, &set->members) {
        const struct perf_event_attr *attr = &member->part.attr;
        bool available = member->group == follower.group || (!member->part.group && !attr->sample_period);
        if (available && attr->type == PERF_TYPE_RAW && attr->config == SLOTS_CONFIG) {
            member->group = follower.group;
            member->rank = 0;
            return true;
        }
    }
    follower.event = NO_EVENT;
    follower.rank = 0;
    follower.part.attr.config = SLOTS_CONFIG;
    return vec_push(&set->members, follower);
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return a->group != b->group ? COMPARE(a->group, b->group) : COMPARE(a->rank, b->rank);
}

int set_plan(struct counter_set *set, const struct set_options *options, struct stallmap_error *error)
{
    for (size_t i = 0; i < set->events->count; i++) {
        const struct resolved_event *event = &set->events->items[i];
        for (size_t part = 0; !set->states[i].absence && part < event->parts.count; part++)
            if (!add_member(set, i, &event->parts.items[part], options))
                return fail_memory(error);
    }
    for (size_t i = 0; i < set->members.count; i++)
        if (is_topdown(set, &set->members.items[i].part) && !lead_with_slots(set, set->members.items[i]))
            return fail_memory(error);
    vec_sort(&set->members, compare_members);
    return 0;
}
