#include "import/perf_spe.h"

#include "sample/formats/spe.h"
#include "sample/perf_record.h"

#define UNKNOWN_ID UINT32_MAX
#define AUXTRACE_KIND_SPE 4

/* A sample with these flags stands for a thread coming onto its CPU, on the way through the ordering. */
#define SWITCH_IN UINT32_MAX

struct trace {
    uint32_t index;
    uint64_t next_offset;
    struct spe_decoder decoder;
};

struct cpu {
    uint32_t number;
    uint32_t tid; /* 0 until the first switch */
    uint64_t midr;
};

struct spe_thread {
    uint32_t tid, pid;
};

void perf_spe_init(struct perf_spe *spe, struct event_sink output)
{
    *spe = (struct perf_spe){
        .traces = TABLE_OF(struct trace, index),
        .cpus = TABLE_OF(struct cpu, number),
        .threads = TABLE_OF(struct spe_thread, tid),
        .output = output,
    };
}

void perf_spe_free(struct perf_spe *spe)
{
    table_free(&spe->traces);
    table_free(&spe->cpus);
    table_free(&spe->threads);
}

static int deliver_with_thread(struct perf_spe *spe, struct event event, struct stallmap_error *error)
{
    struct stallmap_sample *sample = &event.sample.taken;
    if (sample->tid == UNKNOWN_ID) {
        const struct cpu *cpu = table_find(&spe->cpus, &sample->cpu);
        sample->tid = cpu ? cpu->tid : 0;
    }
    const struct spe_thread *thread = table_find(&spe->threads, &sample->tid);
    event.tid = sample->tid;
    event.pid = sample->pid = thread ? thread->pid : sample->tid;
    return event_deliver(&spe->output, &event, error);
}

static int follow_threads(void *context, const struct event *event, struct stallmap_error *error)
{
    struct perf_spe *spe = context;
    if (event->kind == EVENT_SAMPLE && event->pid == UNKNOWN_ID && event->sample.taken.flags != SWITCH_IN)
        return deliver_with_thread(spe, *event, error);
    /* Without timestamps, a thread's last samples come after its exit, and still need its mappings. */
    if (event->kind == EVENT_EXIT)
        return 0;
    struct spe_thread *thread = table_get(&spe->threads, &event->tid, NULL);
    if (!thread)
        return fail_memory(error);
    thread->pid = event->pid;
    if (event->kind != EVENT_SAMPLE || event->sample.taken.flags != SWITCH_IN)
        return event_deliver(&spe->output, event, error);
    struct cpu *cpu = table_get(&spe->cpus, &event->sample.taken.cpu, NULL);
    if (!cpu)
        return fail_memory(error);
    cpu->tid = event->tid;
    return 0;
}

struct event_sink perf_spe_threads(struct perf_spe *spe)
{
    return (struct event_sink){follow_threads, spe};
}

static int read_cpus(struct perf_spe *spe, struct cursor body, uint64_t count, struct stallmap_error *error)
{
    for (; count && body.left; count--) {
        cursor_bytes(&body, 8); /* a magic number */
        uint32_t number = (uint32_t)cursor_u64(&body);
        uint64_t words = cursor_u64(&body);
        struct cursor parameters = cursor_part(&body, 8 * MIN(words, UINT32_MAX));
        struct cpu *cpu = table_get(&spe->cpus, &number, NULL);
        if (!cpu)
            return fail_memory(error);
        cpu->midr = cursor_u64(&parameters);
    }
    return 0;
}

int perf_spe_describe(struct perf_spe *spe, struct perf_header *header, struct cursor body,
                      struct stallmap_error *error)
{
    if ((uint32_t)cursor_u64(&body) != AUXTRACE_KIND_SPE)
        return 0;
    spe->present = true;
    spe->midr = header->cpu.midr;
    header->architecture = ARCHITECTURE_ARM64;
    struct cursor fields = body;
    bool lists_cpus = body.left > 16; /* the first version has two words */
    cursor_bytes(&fields, lists_cpus ? 8 : 0);
    uint64_t header_words = lists_cpus ? cursor_u64(&fields) : 0;
    header->spe_type = (uint32_t)cursor_u64(&fields);
    VEC_EACH (event, &header->events) {
        spe->has_switches |= event->attr.context_switch;
        if (event->attr.type == header->spe_type)
            spe->period = event->attr.sample_period;
    }
    cursor_bytes(&body, 8 * MIN(header_words, UINT32_MAX));
    return lists_cpus ? read_cpus(spe, body, cursor_u64(&fields), error) : 0;
}

void perf_spe_set_clock(struct perf_spe *spe, struct cursor time_conv)
{
    spe->ticks.shift = cursor_u64(&time_conv);
    spe->ticks.multiplier = cursor_u64(&time_conv);
    spe->ticks.zero = cursor_u64(&time_conv);
    spe->ticks.cycles = cursor_u64(&time_conv);
    uint64_t mask = cursor_u64(&time_conv);
    bool counter_is_short = cursor_u16(&time_conv) >> 8;
    spe->ticks.mask = counter_is_short ? mask : 0;
}

static int add_sample(struct perf_spe *spe, const struct spe_record *record, uint64_t midr,
                      struct stallmap_sample sample, struct ordering *ordering, struct stallmap_error *error)
{
    if (!spe_apply(record, midr, &sample))
        return 0;
    if (spe_has(record, SPE_CONTEXT))
        sample.tid = (uint32_t)record->values[SPE_CONTEXT];
    bool timed = spe_has(record, SPE_TIMESTAMP) && spe->ticks.multiplier;
    sample.time = timed ? ticks_to_time(&spe->ticks, record->values[SPE_TIMESTAMP]) : ordering->newest;
    spe->samples++;
    spe->addresses += sample.flags & STALLMAP_SAMPLE_ADDRESS;
    struct event event = {EVENT_SAMPLE, UNKNOWN_ID, sample.tid, sample.time, .sample.taken = sample};
    return ordering_add(ordering, &event, error);
}

int perf_spe_decode(struct perf_spe *spe, struct cursor body, struct perf_stream *stream,
                    struct ordering *ordering, struct stallmap_error *error)
{
    uint64_t size = cursor_u64(&body), offset = cursor_u64(&body);
    cursor_bytes(&body, 8); /* a reference time */
    struct trace *trace = table_get(&spe->traces, &(uint32_t){cursor_u32(&body)}, NULL);
    if (!trace)
        return fail_memory(error);
    struct stallmap_sample origin = {.period = spe->period, .tid = cursor_u32(&body)};
    origin.cpu = cursor_u32(&body);
    const struct cpu *cpu = table_find(&spe->cpus, &origin.cpu);
    uint64_t midr = cpu && cpu->midr ? cpu->midr : spe->midr;
    /* A per-CPU trace of a command names its first thread, but holds the others too. */
    if (origin.cpu != STALLMAP_NO_CPU && spe->has_switches)
        origin.tid = UNKNOWN_ID;
    if (offset != trace->next_offset)
        trace->decoder = (struct spe_decoder){.offset = offset};
    trace->next_offset = offset + size;

    struct cursor piece;
    int more;
    while ((more = perf_stream_payload(stream, &piece, error)) > 0)
        for (const struct spe_record *record; (record = spe_next(&trace->decoder, &piece));)
            TRY(add_sample(spe, record, midr, origin, ordering, error));
    spe->damaged += trace->decoder.damaged;
    trace->decoder.damaged = 0;
    return more;
}

int perf_spe_notice(struct perf_spe *spe, const struct perf_event_attr *attr,
                    const struct stream_record *record, struct ordering *ordering,
                    struct stallmap_error *error)
{
    struct cursor body = record_body(record);
    struct stallmap_sample where = {.flags = SWITCH_IN};
    perf_record_trailer(attr, &body, &where);
    switch (record->header.type) {
    case PERF_RECORD_AUX:
        cursor_bytes(&body, 16); /* the offset and size */
        if (cursor_u64(&body) & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL | PERF_AUX_FLAG_COLLISION))
            spe->gaps++;
        return 0;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (record->header.misc & PERF_RECORD_MISC_SWITCH_OUT)
            return 0;
        break;
    case PERF_RECORD_ITRACE_START:
        break;
    default:
        return 0;
    }
    struct event event = {EVENT_SAMPLE, where.pid, where.tid, where.time, .sample.taken = where};
    return ordering_add(ordering, &event, error);
}
