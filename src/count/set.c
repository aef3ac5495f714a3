/* Opens a plan's groups on every thread and CPU, and notes what the kernel refuses. */
#include "count/set.h"

#include "base/error.h"
#include "base/sized.h"
#include "base/table.h"
#include "count/reading.h"
#include "count/user_read.h"
#include "machine/refusal.h"
#include "machine/topology.h"

#include <pthread.h>
#include <stdatomic.h>

struct counting_target {
    pid_t thread;
    int cpu;
};

struct set_opening {
    struct counter_set *set;
    const struct set_options *options;
    struct stallmap_error *error;
};

static _Thread_local uint64_t thread_token;

static void forget_thread(void)
{
    thread_token = 0;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_thread);
}

uint64_t this_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic uint64_t issued;
    if (!thread_token) {
        pthread_once(&once, watch_forks);
        thread_token = ++issued;
    }
    return thread_token;
}

static int mark_absent(struct set_opening *opening, size_t event, enum stallmap_count_status absence,
                       int cause, const char *why)
{
    struct event_state *state = &opening->set->states[event];
    *state = (struct event_state){.absence = absence, .cause = cause, .why = strdup(why)};
    return state->why ? 0 : fail_memory(opening->error);
}

/* Running out of something fails the whole set. Any other refusal concerns the one event. */
static int note_refusal(struct set_opening *opening, const struct member *member,
                        struct counting_target place, int status)
{
    if (member->event == NO_EVENT || status == -ESRCH)
        return 0;
    const struct counter_set *set = opening->set;
    bool fatal = status == -EMFILE || status == -ENFILE || status == -ENOMEM;
    struct stallmap_error reason;
    if (fatal)
        return explain_refusal(set->machine, status, set->events->items[member->event].name,
                               &member->part.attr, place.thread, opening->error);
    explain_refusal(set->machine, status, "the event", &member->part.attr, place.thread, &reason);
    bool lacking = status == -ENOENT || status == -EOPNOTSUPP || status == -EINVAL || status == -ENODEV ||
                   status == -ENXIO;
    return mark_absent(opening, member->event, lacking ? STALLMAP_NOT_SUPPORTED : STALLMAP_NOT_COUNTED,
                       -status, reason.message);
}

/* Leaving out kernel mode would make these read 0 whatever happened. */
static bool happens_only_in_kernel(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_TRACEPOINT ||
           (attr->type == PERF_TYPE_SOFTWARE &&
            (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES || attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
             attr->config == PERF_COUNT_SW_CGROUP_SWITCHES));
}

/* The clocks run in kernel mode whatever is excluded. */
static bool is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_TASK_CLOCK || attr->config == PERF_COUNT_SW_CPU_CLOCK);
}

static int open_member(const struct set_opening *opening, const struct member *member,
                       struct counting_target place, int leader_fd, bool reads_group)
{
    const struct set_options *options = opening->options;
    struct perf_event_attr attr = member->part.attr;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.read_format |= reads_group ? PERF_FORMAT_GROUP : 0;
    attr.disabled = leader_fd < 0;
    if (leader_fd >= 0)
        attr.pinned = attr.exclusive = 0;
    if (place.thread >= 0) {
        attr.inherit = options->inherit;
        attr.inherit_stat = options->report_exits;
        attr.enable_on_exec = options->start_on_exec && leader_fd < 0;
    }
    if (options->user_reads)
        user_read_request(&attr, member->part.pmu);
    return gate_open(&attr, place.thread, place.cpu, leader_fd);
}

/* A fallback that works stays in the member, for the other places. */
static int open_with_fallbacks(struct set_opening *opening, struct member *member,
                               struct counting_target place, int leader_fd, bool reads_group)
{
    const struct resolved_event *event =
        member->event == NO_EVENT ? NULL : &opening->set->events->items[member->event];
    struct perf_event_attr *attr = &member->part.attr, asked = *attr;
    bool may_exclude =
        place.thread >= 0 && !(event && event->privilege_given) && !happens_only_in_kernel(attr);
    int fd;
    while ((fd = open_member(opening, member, place, leader_fd, reads_group)) < 0) {
        if (fd == -EACCES && may_exclude && !attr->exclude_kernel)
            attr->exclude_kernel = attr->exclude_hv = 1;
        else if ((fd == -EOPNOTSUPP || fd == -EINVAL) && event && event->most_precise && attr->precise_ip)
            attr->precise_ip--;
        else
            break;
    }
    bool kernel_left_out = attr->exclude_kernel && !asked.exclude_kernel;
    if (fd == -EINVAL && kernel_left_out && part_needs_hardware(&member->part) && leader_fd < 0) {
        *attr = asked; /* this PMU cannot tell the modes apart, so permission is what is lacking */
        return -EACCES;
    }
    if (kernel_left_out && event && !is_clock(attr))
        opening->set->states[member->event].user_only = true;
    return fd;
}

static bool is_wanted(const struct counter_set *set, const struct member *member,
                      struct counting_target place)
{
    if (member->event != NO_EVENT && set->states[member->event].absence)
        return false;
    const id_list *cpus = member->part.cpus;
    return place.cpu < 0 || !cpus->count || vec_contains(cpus, place.cpu);
}

static int add_counter(struct set_opening *opening, const struct member *member, struct counting_target place,
                       int fd, size_t leader)
{
    struct counter_set *set = opening->set;
    if (!vec_push(&set->counters,
                  (struct counter){.fd = fd, .cpu = place.cpu, .thread = place.thread, .member = member})) {
        gate_close(fd);
        return fail_memory(opening->error);
    }
    set->counters.items[leader].group_size++;
    set->counters.items[leader].may_multiplex |= part_needs_hardware(&member->part);
    return 0;
}

/* Deals with a member that its group refused, once the rest of the group is open. */
static int open_ungrouped(struct set_opening *opening, struct member *member, struct counting_target place)
{
    int fd = open_with_fallbacks(opening, member, place, -1, false);
    if (fd < 0)
        return note_refusal(opening, member, place, fd);
    if (member->weak || member->event == NO_EVENT) {
        opening->set->split = true;
        return add_counter(opening, member, place, fd, opening->set->counters.count);
    }
    gate_close(fd);
    return mark_absent(
        opening, member->event, STALLMAP_NOT_COUNTED, EINVAL,
        "cannot open the event (EINVAL): its group needs more counters than there are, or two PMUs; "
        "split the group, or add :W to let it be split");
}

static int open_group(struct set_opening *opening, struct member *members, size_t count,
                      struct counting_target place)
{
    struct counter_set *set = opening->set;
    const struct set_options *options = opening->options;
    /* The kernel refuses to read an inherited group as one while a descendant starts or exits. */
    bool reads_group = count > 1 && options->packing != PACK_NONE && !options->inherit;
    size_t leader = set->counters.count;
    AUTO_VEC VEC(struct member *) ungrouped = {0};
    for (struct member *member = members; member < members + count; member++) {
        if (!is_wanted(set, member, place))
            continue;
        int leader_fd = set->counters.count > leader ? set->counters.items[leader].fd : -1;
        int fd = options->dry_run
                     ? -1
                     : open_with_fallbacks(opening, member, place, leader_fd, reads_group && leader_fd < 0);
        if (fd >= 0 || options->dry_run)
            TRY(add_counter(opening, member, place, fd, leader));
        else if (leader_fd < 0 || (fd != -EINVAL && fd != -E2BIG))
            TRY(note_refusal(opening, member, place, fd));
        else if (!vec_push(&ungrouped, member))
            return fail_memory(opening->error);
    }
    for (size_t i = leader; i < set->counters.count; i++) {
        set->counters.items[i].may_multiplex = set->counters.items[leader].may_multiplex;
        set->counters.items[i].reads_group = reads_group && i == leader;
    }
    VEC_EACH (member, &ungrouped)
        TRY(open_ungrouped(opening, *member, place));
    return 0;
}

static int open_everywhere(struct set_opening *opening, struct member *members, size_t count)
{
    const id_list any = {.items = &(int){-1}, .count = 1};
    const id_list *threads = opening->options->threads, *cpus = opening->options->cpus;
    bool per_package = members->part.per_package && !members->part.uncore && !threads;
    for (size_t i = 0; i < count; i++) {
        if (members[i].part.uncore) {
            threads = NULL;
            cpus = members[i].part.cpus;
        }
    }
    AUTO_VEC id_list packages = {0};
    VEC_EACH (cpu, cpus ? cpus : &any) {
        if (per_package) {
            int package = topology_socket(opening->set->machine, *cpu);
            if (vec_contains(&packages, package))
                continue;
            if (!vec_push(&packages, package))
                return fail_memory(opening->error);
        }
        VEC_EACH (thread, threads ? threads : &any)
            TRY(open_group(opening, members, count, (struct counting_target){*thread, *cpu}));
    }
    return 0;
}

static int find_families(struct counter_set *set, struct stallmap_error *error)
{
    struct family {
        struct {
            const void *parts;
            int64_t thread;
        } key;
        size_t first;
    };
    AUTO_TABLE struct table families = TABLE_OF(struct family, key);
    for (size_t i = 0; i < set->counters.count; i++) {
        struct counter *counter = &set->counters.items[i];
        const struct member *member = counter->member;
        bool by_core_type = member->part.hybrid && member->event != NO_EVENT, added;
        counter->family = i;
        if (counter->thread < 0 || (counter->cpu < 0 && !by_core_type))
            continue;
        struct family wanted = {
            .key = {by_core_type ? (const void *)&set->events->items[member->event] : member,
                    counter->thread}};
        struct family *family = table_get(&families, &wanted.key, &added);
        if (!family)
            return fail_memory(error);
        if (added) {
            family->first = i;
        } else {
            counter->family = family->first;
            counter->divided = set->counters.items[family->first].divided = true;
        }
    }
    return 0;
}

/* Without a page a counter is read by system call, so a failure here costs only speed. */
static void map_pages(struct counter_set *set)
{
    VEC_EACH (counter, &set->counters) {
        void *page;
        if (part_needs_hardware(&counter->member->part) && !counter->member->by_system_call &&
            gate_map(counter->fd, (size_t)getpagesize(), 0, &page) == 0) {
            counter->page = page;
            set->reader = this_thread();
        }
    }
}

int set_open(struct counter_set *set, const struct stallmap_machine *machine, const event_list *events,
             const struct set_options *options, struct stallmap_error *error)
{
    *set = (struct counter_set){
        .machine = machine, .events = events, .process = getpid(), .waits_for_exec = options->start_on_exec};
    struct set_opening opening = {set, options, error};
    set->states = calloc(events->count + 1, sizeof *set->states);
    if (!set->states)
        return fail_memory(error);
    for (size_t i = 0; i < events->count; i++)
        if (events->items[i].missing)
            TRY(mark_absent(&opening, i, STALLMAP_NOT_SUPPORTED, ENODEV, events->items[i].missing));
    TRY(set_plan(set, options, error));
    struct member *members = set->members.items;
    for (size_t first = 0, end = 0; first < set->members.count; first = end) {
        while (end < set->members.count && members[end].group == members[first].group)
            end++;
        TRY(open_everywhere(&opening, members + first, end - first));
    }
    if (options->user_reads)
        map_pages(set);
    set->buffer = calloc(set->members.count + GROUP_READ_HEADER, sizeof *set->buffer);
    set->coverage = calloc(set->counters.count + 1, sizeof *set->coverage);
    set->now = calloc(3 * set->counters.count + 1, sizeof *set->now);
    if (!set->buffer || !set->coverage || !set->now)
        return fail_memory(error);
    set->before = set->now + set->counters.count;
    set->spans = set->before + set->counters.count;
    return find_families(set, error);
}

void set_close(struct counter_set *set)
{
    /* A forked child has the descriptors but not the pages. */
    bool has_pages = set->reader && set->process == getpid();
    for (size_t i = set->counters.count; i-- > 0;) {
        struct counter *counter = &set->counters.items[i];
        if (has_pages && counter->page)
            gate_unmap((void *)counter->page, (size_t)getpagesize());
        gate_close(counter->fd);
        counter->page = NULL;
        counter->fd = -1;
    }
}

void set_free(struct counter_set *set)
{
    set_close(set);
    for (size_t i = 0; set->states && i < set->events->count; i++)
        free(set->states[i].why);
    free(set->states);
    free(set->now);
    free(set->buffer);
    free(set->coverage);
    vec_free(&set->members);
    vec_free(&set->counters);
    *set = (struct counter_set){0};
}

int set_require(const struct counter_set *set, size_t event, struct stallmap_error *error)
{
    const struct event_state *state = &set->states[event];
    return state->absence ? fail(error, state->cause, "%s: %s", set->events->items[event].name, state->why)
                          : 0;
}

int set_require_all(const struct counter_set *set, struct stallmap_error *error)
{
    for (size_t i = 0; i < set->events->count; i++)
        TRY(set_require(set, i, error));
    return 0;
}

int set_switch(const struct counter_set *set, bool on, struct stallmap_error *error)
{
    for (size_t i = 0; i < set->counters.count; i += set->counters.items[i].group_size) {
        const struct counter *leader = &set->counters.items[i];
        if (leader->member->part.attr.sample_period || (on && set->waits_for_exec && leader->thread >= 0))
            continue;
        int status = gate_ioctl(leader->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
        if (status < 0)
            return fail_errno(error, -status, "cannot %s the counters", on ? "start" : "stop");
    }
    return 0;
}

void set_describe(const struct counter_set *set, size_t event, struct stallmap_counter_info *info)
{
    const struct resolved_event *named = &set->events->items[event];
    const struct event_state *state = &set->states[event];
    struct stallmap_counter_info ours = {.name = named->name,
                                         .unit = named->unit,
                                         .note = state->absence ? state->why : named->note,
                                         .user_only = state->user_only};
    sized_write(info, &ours, sizeof ours);
}
