/* Which events measure DRAM and link traffic on each generation, and their sums. */
#include "uncore/bandwidth.h"

#include "base/sized.h"
#include "events/platform.h"

#include <math.h>

#define LINE 64.0
#define UPI_FLIT (64.0 / 9) /* a cache line travels in nine flits */
#define MIB 1048576.0

/* Events that are used together or not at all. `%x` in one is the fabric's code for each lane. */
struct method {
    enum uncore_design first, last;
    struct {
        const char *event;
        enum transfer_direction flow;
    } events[5];
    double bytes;
    int lanes;
    unsigned first_code;
};

// clang-format off
#define IN(event) {event, FLOW_IN}
#define OUT(event) {event, FLOW_OUT}
#define IMC(terms) "uncore_imc/" terms "/"
#define FABRIC(umask) "amd_df/event=0x%x,umask=" #umask "/"

/* The first method that the machine has the PMU for wins. */
static const struct method channel_methods[] = {
    {UNCORE_SKX, UNCORE_SKX, {IN(IMC("config=0x0304")), OUT(IMC("config=0x0c04"))}, .bytes = LINE},
    {UNCORE_ICX, UNCORE_ICX, {IN(IMC("config=0x0f04")), OUT(IMC("config=0x3004"))}, .bytes = LINE},
    {UNCORE_SPR, UNCORE_SPR, {IN(IMC("config=0xcf05")), OUT(IMC("config=0xf005"))}, .bytes = LINE},
    {UNCORE_GNR, UNCORE_GNR, {IN(IMC("config=0xcf05")), IN(IMC("config=0xcf06")),
                              OUT(IMC("config=0xf005")), OUT(IMC("config=0xf006"))}, .bytes = LINE},
    {UNCORE_ZEN4, UNCORE_ZEN5, {IN("amd_umc/config=0x10a/"), OUT("amd_umc/config=0x20a/")}, .bytes = LINE},
    {UNCORE_ZEN1, UNCORE_ZEN1, {{FABRIC(0x38), FLOW_BOTH}}, LINE, 8, 0x07},
    {UNCORE_ZEN4, UNCORE_ZEN4, {IN(FABRIC(0x7fe)), IN(FABRIC(0xbfe)), OUT(FABRIC(0x7ff)), OUT(FABRIC(0xbff))},
     LINE, 12, 0x1f},
    {UNCORE_ZEN5, UNCORE_ZEN5, {IN(FABRIC(0xffe)), OUT(FABRIC(0xfff))}, LINE, 12, 0x1f},
    /* On other CPUs the kernel may know, and scales to MiB. */
    {.events = {IN(IMC("cas_count_read")), OUT(IMC("cas_count_write"))}, .bytes = MIB},
    {.events = {IN(IMC("cas_count_read_sch0")), IN(IMC("cas_count_read_sch1")),
                OUT(IMC("cas_count_write_sch0")), OUT(IMC("cas_count_write_sch1"))}, .bytes = MIB},
    {.events = {IN(IMC("data_reads")), OUT(IMC("data_writes"))}, .bytes = MIB},
    {.events = {IN("uncore_imc_free_running/data_read/"), OUT("uncore_imc_free_running/data_write/")}, .bytes = MIB},
};

/* Xeon Max has these beside its other channels. */
static const struct method hbm_method = {
    UNCORE_SPR, UNCORE_SPR, {IN("uncore_hbm/config=0xcf05/"), OUT("uncore_hbm/config=0xf005/")}, .bytes = 32};

static const struct method link_methods[] = {
    {UNCORE_SKX, UNCORE_GNR, {IN("uncore_upi/config=0x0f03/"), OUT("uncore_upi/config=0x0f02/")}, .bytes = UPI_FLIT},
    {UNCORE_ZEN1, UNCORE_ZEN1, {OUT(FABRIC(0x02))}, 32, 4, 0x7c7},
    {UNCORE_ZEN4, UNCORE_ZEN4, {OUT(FABRIC(0xf3e))}, LINE, 8, 0xb5f},
    {UNCORE_ZEN5, UNCORE_ZEN5, {IN(FABRIC(0xf3f)), OUT(FABRIC(0xf3e))}, LINE, 6, 0xd5f},
    {.events = {OUT("uncore_qpi/config=0x0200/")}, .bytes = 8},
};
// clang-format on

static int try_method(struct stallmap_bandwidth *bandwidth, const struct method *method,
                      enum stallmap_traffic_kind kind, struct stallmap_error *error)
{
    size_t before = bandwidth->traffic_events.count;
    for (int lane = 0; lane < MAX(method->lanes, 1); lane++) {
        for (size_t i = 0; method->events[i].event; i++) {
            char text[96];
            snprintf(text, sizeof text, method->events[i].event, method->first_code + 0x40 * (unsigned)lane);
            int status = boxes_try(&bandwidth->boxes, text, error);
            if (status <= 0) {
                event_list_truncate(&bandwidth->boxes.events, before);
                bandwidth->traffic_events.count = before;
                return status;
            }
            if (!vec_push(&bandwidth->traffic_events,
                          (struct traffic_event){kind, method->events[i].flow, lane, method->bytes,
                                                 method == &hbm_method}))
                return fail_memory(error);
        }
    }
    if (method->lanes && kind == STALLMAP_TRAFFIC_CHANNEL)
        bandwidth->note = "The data fabric's codes are those of EPYC; desktop and laptop parts may differ.";
    return 1;
}

static int choose_method(struct stallmap_bandwidth *bandwidth, const struct method *methods, size_t count,
                         enum stallmap_traffic_kind kind, struct stallmap_error *error)
{
    enum uncore_design design = platform_uncore(events_cpu(bandwidth->boxes.names));
    int status = 0;
    for (const struct method *method = methods; !status && method < methods + count; method++)
        if (design >= method->first && design <= method->last)
            status = try_method(bandwidth, method, kind, error);
    return status;
}

static struct traffic_row *find_row(struct stallmap_bandwidth *bandwidth, const struct traffic_row *wanted)
{
    VEC_EACH (row, &bandwidth->rows)
        if (row->traffic.kind == wanted->traffic.kind && row->cpu == wanted->cpu && row->box == wanted->box &&
            row->lane == wanted->lane && row->hbm == wanted->hbm)
            return row;
    return NULL;
}

static struct traffic_row row_for(const struct traffic_event *event, const char *pmu, int cpu)
{
    return (struct traffic_row){.traffic = {.kind = event->kind, .pmu = pmu},
                                .cpu = cpu,
                                .box = box_number(pmu),
                                .lane = event->lane,
                                .hbm = event->hbm};
}

/* A socket's sum is a row with no CPU, box or lane but the socket's number. */
static struct traffic_row sum_for(int socket)
{
    return (struct traffic_row){.traffic = {.kind = STALLMAP_TRAFFIC_MEMORY, .socket = socket},
                                .box = socket};
}

static bool note_row(struct stallmap_bandwidth *bandwidth, struct traffic_row wanted,
                     enum transfer_direction flow)
{
    struct traffic_row *row = find_row(bandwidth, &wanted);
    *(row ? &row->measures[flow] : &wanted.measures[flow]) = true;
    return row || vec_push(&bandwidth->rows, wanted);
}

static int compare_rows(const void *left, const void *right)
{
    const struct traffic_row *a = left, *b = right;
    const int keys[][2] = {{a->traffic.socket, b->traffic.socket},
                           {(int)a->traffic.kind, (int)b->traffic.kind},
                           {a->hbm, b->hbm},
                           {a->cpu, b->cpu},
                           {a->box, b->box},
                           {a->lane, b->lane}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return COMPARE(keys[i][0], keys[i][1]);
    return 0;
}

static int plan_rows(struct stallmap_bandwidth *bandwidth, const struct stallmap_machine *machine,
                     struct stallmap_error *error)
{
    for (size_t i = 0; i < bandwidth->traffic_events.count; i++) {
        const struct traffic_event *event = &bandwidth->traffic_events.items[i];
        VEC_EACH (part, &bandwidth->boxes.events.items[i].parts) {
            VEC_EACH (cpu, part->cpus) {
                struct traffic_row row = row_for(event, part->pmu, *cpu);
                row.traffic.socket = socket_of_cpu(machine, *cpu);
                if (!note_row(bandwidth, row, event->flow) ||
                    (event->kind == STALLMAP_TRAFFIC_CHANNEL &&
                     !note_row(bandwidth, sum_for(row.traffic.socket), event->flow)))
                    return fail_memory(error);
            }
        }
    }
    vec_sort(&bandwidth->rows, compare_rows);
    const struct stallmap_traffic *previous = NULL;
    VEC_EACH (row, &bandwidth->rows) {
        struct stallmap_traffic *traffic = &row->traffic;
        bool follows = previous && previous->kind == traffic->kind && previous->socket == traffic->socket;
        traffic->index = traffic->kind == STALLMAP_TRAFFIC_MEMORY ? -1 : follows ? previous->index + 1 : 0;
        traffic->in_bytes = traffic->out_bytes = traffic->bytes = NAN;
        previous = traffic;
    }
    return 0;
}

static int fail_without_counters(struct stallmap_bandwidth *bandwidth, struct stallmap_error *error)
{
    const struct cpu_identity *cpu = events_cpu(bandwidth->boxes.names);
    enum uncore_design design = platform_uncore(cpu);
    const char *rest = "`stallmap run`, `stallmap top` and `stallmap mesh --latency` work without them";
    if (design == UNCORE_UNKNOWN)
        return fail(error, ENODEV, "no memory-controller counters are known for the CPU %s; %s", cpu->id,
                    rest);
    bool amd = design >= UNCORE_ZEN1;
    return fail(
        error, ENODEV,
        "this machine shows no memory-controller counters (%s): a virtual machine hides them, and on bare "
        "metal they need the module %s; %s",
        amd ? "amd_umc or amd_df" : "uncore_imc", amd ? "amd-uncore" : "intel-uncore", rest);
}

static int plan(struct stallmap_bandwidth *bandwidth, const struct stallmap_machine *machine,
                struct stallmap_error *error)
{
    TRY(boxes_open(&bandwidth->boxes, machine, NULL, error));
    TRY(choose_method(bandwidth, channel_methods, COUNT_OF(channel_methods), STALLMAP_TRAFFIC_CHANNEL,
                      error));
    TRY(choose_method(bandwidth, &hbm_method, 1, STALLMAP_TRAFFIC_CHANNEL, error));
    if (!bandwidth->traffic_events.count)
        return fail_without_counters(bandwidth, error);
    TRY(choose_method(bandwidth, link_methods, COUNT_OF(link_methods), STALLMAP_TRAFFIC_LINK, error));
    return plan_rows(bandwidth, machine, error);
}

int stallmap_bandwidth_open(const struct stallmap_machine *machine, struct stallmap_bandwidth **result,
                            struct stallmap_error *error)
{
    struct stallmap_bandwidth *bandwidth = calloc(1, sizeof *bandwidth);
    int status = bandwidth ? plan(bandwidth, machine, error) : fail_memory(error);
    if (status < 0)
        stallmap_bandwidth_close(bandwidth);
    else
        *result = bandwidth;
    return status;
}

void stallmap_bandwidth_close(struct stallmap_bandwidth *bandwidth)
{
    if (!bandwidth)
        return;
    boxes_free(&bandwidth->boxes);
    vec_free(&bandwidth->traffic_events);
    vec_free(&bandwidth->rows);
    free(bandwidth);
}

int stallmap_bandwidth_start(struct stallmap_bandwidth *bandwidth, struct stallmap_error *error)
{
    return boxes_start(&bandwidth->boxes, error);
}

int stallmap_bandwidth_write_plan(struct stallmap_bandwidth *bandwidth, enum stallmap_format format,
                                  FILE *out, struct stallmap_error *error)
{
    return boxes_write_plan(&bandwidth->boxes, format, out, error);
}

static void add_count(struct traffic_row *row, const struct traffic_event *event,
                      const struct box_count *count)
{
    double bytes = count->value * event->bytes;
    row->traffic.in_bytes += event->flow == FLOW_IN ? bytes : 0;
    row->traffic.out_bytes += event->flow == FLOW_OUT ? bytes : 0;
    row->traffic.bytes += bytes;
    row->traffic.estimated |= count->estimated;
}

int stallmap_bandwidth_read(struct stallmap_bandwidth *bandwidth, struct stallmap_error *error)
{
    TRY(boxes_read(&bandwidth->boxes, false, error));
    bandwidth->intervals++;
    bandwidth->elapsed += bandwidth->boxes.seconds;
    VEC_EACH (row, &bandwidth->rows) {
        const bool *measures = row->measures;
        row->traffic.seconds = bandwidth->boxes.seconds;
        row->traffic.in_bytes = measures[FLOW_IN] ? 0 : NAN;
        row->traffic.out_bytes = measures[FLOW_OUT] ? 0 : NAN;
        row->traffic.bytes = measures[FLOW_BOTH] || (measures[FLOW_IN] && measures[FLOW_OUT]) ? 0 : NAN;
        row->traffic.estimated = false;
    }
    VEC_EACH (count, &bandwidth->boxes.counts) {
        const struct traffic_event *event = &bandwidth->traffic_events.items[count->event];
        struct traffic_row wanted = row_for(event, count->pmu, count->cpu),
                           *row = find_row(bandwidth, &wanted);
        if (!row)
            continue;
        add_count(row, event, count);
        wanted = sum_for(row->traffic.socket);
        if (event->kind == STALLMAP_TRAFFIC_CHANNEL && (row = find_row(bandwidth, &wanted)))
            add_count(row, event, count);
    }
    return 0;
}

bool stallmap_bandwidth_get(const struct stallmap_bandwidth *bandwidth, size_t index,
                            struct stallmap_traffic *traffic)
{
    if (index < bandwidth->rows.count)
        sized_write(traffic, &bandwidth->rows.items[index].traffic, sizeof *traffic);
    return index < bandwidth->rows.count;
}
