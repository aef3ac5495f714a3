/* Arm's Statistical Profiling Extension. The hardware writes packets to an AUX buffer, and the kernel only
 * says how far it has got. Packets name a thread only for privileged users, so context switches do. */
#include "base/error.h"
#include "sample/formats/ticks.h"
#include "sample/live/drain.h"

enum {
    SAMPLER_PERIOD = 262144,
    /* SPE has no frequency. The recorder's period suits a program that waits for memory, and does about 64
     * million operations a second. Of a quicker one's samples only a part is read. */
    USUAL_FREQUENCY = 4096,
    STALLED_OPERATIONS = 1 << 26,
    RECORDS_AT_ONCE = 4096,
    PERIOD_STEP = 256,
    MOST_LATENCY = 4095,
    RECORD_SIZE = 64,
};

static int add_pmu(struct plan *plan, const char *pmu, struct stallmap_error *error)
{
    const struct tuning *tuning = &plan->tuning;
    struct planned_event *event;
    TRY(plan_add_encoded(plan, ROLE_SPE, &event, error,
                         "%s/ts_enable=1,load_filter=1,store_filter=1,jitter=%d,min_latency=%u/", pmu,
                         !(tuning->flags & STALLMAP_SAMPLER_NO_JITTER),
                         MIN(plan->request.least_latency, MOST_LATENCY)));
    int64_t least = machine_read_number(plan->request.machine, 0, PMU_FOLDER "/%s/caps/min_interval", pmu);
    event->period_step = PERIOD_STEP;
    event->least_period = (uint64_t)MAX(least, PERIOD_STEP);
    uint64_t usual = tuning->samples_only ? SAMPLER_PERIOD : STALLED_OPERATIONS / plan->frequency;
    event->attr.sample_period = plan_round_period(event, tuning->period ? tuning->period : usual);
    event->attr.context_switch = 1;
    /* By default the kernel tells of nothing until the buffer is half full. The recorder flushes it. */
    if (tuning->samples_only)
        event->attr.aux_watermark = (uint32_t)MAX(
            (size_t)getpagesize(), MIN((size_t)tuning->wakeup * RECORD_SIZE, plan->aux_size / 2));
    return 0;
}

static int explain_absence(const struct plan *plan, struct stallmap_error *error)
{
    if (cpu_identify(plan->request.machine).vendor != VENDOR_ARM)
        return fail(error, ENODEV, "SPE needs an Arm CPU");
    return fail(error, ENODEV,
                "the kernel shows no arm_spe PMU: run `sudo modprobe arm_spe_pmu`; page-table isolation "
                "(kpti=off lifts it), firmware and hypervisors hide it too");
}

int plan_spe(struct plan *plan, struct stallmap_error *error)
{
    plan_set_frequency(plan, USUAL_FREQUENCY, 4 * (size_t)RECORD_SIZE);
    plan->aux_size = MAX(plan->ring_size, 2 * (size_t)getpagesize());
    plan->ring_size = ring_size_for(plan->aux_size / 2);
    AUTO_NAMES name_list pmus = {0};
    machine_list(plan->request.machine, &pmus, PMU_FOLDER);
    VEC_EACH (pmu, &pmus)
        if (starts_with(*pmu, "arm_spe_"))
            TRY(add_pmu(plan, *pmu, error));
    if (plan->events.count == 1)
        return explain_absence(plan, error);
    plan->cpu = cpu_identify(plan->request.machine);
    return 0;
}

static void end_turn(struct aux_reader *aux, const struct record_origin *leaving)
{
    struct time_slice *latest = &aux->turns[(aux->turns_end - 1) % AUX_TURNS];
    if (aux->turns_end == aux->turns_start || latest->tid != leaving->tid) {
        if (aux->turns_end - aux->turns_start == AUX_TURNS)
            aux->forgotten_until = aux->turns[aux->turns_start++ % AUX_TURNS].until;
        latest = &aux->turns[aux->turns_end++ % AUX_TURNS];
    }
    *latest = (struct time_slice){leaving->time, leaving->pid, leaving->tid};
}

void spe_follow_threads(struct aux_reader *aux, const struct perf_event_header *header,
                        const struct record_origin *origin)
{
    bool is_switch = header->type == PERF_RECORD_SWITCH || header->type == PERF_RECORD_SWITCH_CPU_WIDE;
    if (header->type == PERF_RECORD_EXIT || (is_switch && header->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
        end_turn(aux, origin);
        aux->occupied = false;
    } else if (is_switch || header->type == PERF_RECORD_ITRACE_START) {
        aux->occupied = true;
        /* Unless a chunk is open, nothing older can come. One that is stays open between our threads. */
        bool after_ours =
            aux->turns_end && origin->time < aux->turns[(aux->turns_end - 1) % AUX_TURNS].until + MILLISECOND;
        aux->complete_until = after_ours ? aux->complete_until : origin->time;
    }
}

/* The last turn is that of the thread that ran when the chunk was closed. */
static const struct time_slice *turn_at(struct aux_reader *aux, uint64_t time)
{
    while (aux->turns_end - aux->turns_start > 1 && aux->turns[aux->turns_start % AUX_TURNS].until < time)
        aux->turns_start++;
    return time > aux->forgotten_until ? &aux->turns[aux->turns_start % AUX_TURNS] : NULL;
}

/* The counter whose rate a ring's first page gives. */
static uint64_t ticks_now(void)
{
    uint64_t ticks = 0;
#if defined(__aarch64__)
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
#elif defined(__x86_64__)
    ticks = __builtin_ia32_rdtsc();
#endif
    return ticks;
}

/* That page relates ticks to the scheduler's clock, not to ours: take its rate, and read both clocks now. */
static struct tick_scale current_scale(const struct perf_event_mmap_page *control)
{
    struct tick_scale scale = {0};
    uint64_t tightest = UINT64_MAX;
    for (int attempt = 0; attempt < 3 && control->cap_user_time; attempt++) {
        uint64_t before = monotonic_now(), ticks = ticks_now(), gap = monotonic_now() - before;
        if (gap >= tightest)
            continue;
        tightest = gap;
        scale = (struct tick_scale){.shift = control->time_shift, .multiplier = control->time_mult};
        scale.zero = before + gap / 2 - ticks_to_time(&scale, ticks);
    }
    return scale;
}

static int take_spe_record(const struct drain *drain, const struct spe_record *packets, struct cursor raw,
                           const struct tick_scale *scale)
{
    struct aux_reader *aux = drain->channel->aux;
    const struct plan *plan = &drain->session->plan;
    struct perf_record record = {.event.kind = EVENT_SAMPLE, .raw = raw};
    struct stallmap_sample *sample = &record.event.sample.taken;
    if (!spe_apply(packets, plan->cpu.midr, sample))
        return 0;
    bool dated = scale->multiplier && spe_has(packets, SPE_TIMESTAMP);
    uint64_t time = dated ? MIN(ticks_to_time(scale, packets->values[SPE_TIMESTAMP]), aux->time) : aux->time;
    const struct time_slice *turn =
        dated || aux->turns_end - aux->turns_start == 1 ? turn_at(aux, time) : NULL;
    if (!turn)
        return drain_loss(drain, LOSS_SAMPLES, 1, time);
    record.event.time = sample->time = time;
    record.event.pid = sample->pid = turn->pid;
    record.event.tid = sample->tid = turn->tid;
    sample->cpu = (uint32_t)drain->channel->cpu;
    sample->period = aux->period;
    return drain_sample(drain, &record);
}

/* The bytes from `position` up to `end` or to where the buffer wraps. */
static struct cursor aux_bytes(const struct aux_reader *aux, uint64_t position, uint64_t end)
{
    size_t offset = position & (aux->size - 1);
    return cursor_over(aux->bytes + offset, MIN(end - position, aux->size - offset));
}

/* The record that ends at `position`, copied in case it wraps. */
static struct cursor latest_record(struct aux_reader *aux)
{
    size_t size = MIN(aux->position - aux->record_start, sizeof aux->record);
    for (size_t i = 0; i < size; i++)
        aux->record[i] = aux->bytes[(aux->position - size + i) & (aux->size - 1)];
    aux->record_start = aux->position;
    return cursor_over(aux->record, size);
}

int spe_finish_chunk(const struct drain *drain)
{
    struct aux_reader *aux = drain->channel->aux;
    if (aux->position == aux->end)
        return 0;
    struct tick_scale scale = current_scale(drain->channel->ring.control);
    while (aux->position < aux->wanted_end) {
        struct cursor bytes = aux_bytes(aux, aux->position, aux->end);
        size_t before = bytes.left;
        const struct spe_record *packets = spe_next(&aux->decoder, &bytes);
        aux->position += before - bytes.left;
        if (packets)
            TRY(take_spe_record(drain, packets, latest_record(aux), &scale));
    }
    aux->position = aux->end;
    return 0;
}

int spe_release(const struct drain *drain)
{
    struct aux_reader *aux = drain->channel->aux;
    __atomic_store_n(&drain->channel->ring.control->aux_tail, aux->position, __ATOMIC_RELEASE);
    if (aux->stalled)
        TRY(session_restart_channel(drain->session, drain->channel, drain->error));
    aux->stalled = false;
    uint64_t damaged = aux->decoder.damaged;
    aux->decoder.damaged = 0;
    return damaged ? drain_loss(drain, LOSS_SAMPLES, damaged, aux->time) : 0;
}

/* Keeps the recorder to its frequency. */
static void choose_part(struct aux_reader *aux, const struct plan *plan, const struct record_origin *origin)
{
    double records = (double)(aux->end - aux->position) / RECORD_SIZE;
    double earned = (double)(MAX(origin->time, aux->time) - aux->time) * plan->frequency / (double)SECOND;
    aux->allowance = MIN(aux->allowance + earned, RECORDS_AT_ONCE);
    double kept =
        plan->tuning.samples_only ? records : MIN(records, MAX((double)(uint64_t)aux->allowance, 1));
    uint64_t period = plan->events.items[origin->event->planned].attr.sample_period;
    aux->allowance = MAX(aux->allowance - kept, 0);
    aux->wanted_end = kept < records ? aux->position + (uint64_t)kept * RECORD_SIZE : aux->end;
    aux->period = kept < records ? (uint64_t)((double)period * records / kept) : period;
}

int spe_take_chunk(const struct drain *drain, const struct perf_event_header *header,
                   const struct record_origin *origin)
{
    struct aux_reader *aux = drain->channel->aux;
    struct cursor body = cursor_over(header + 1, header->size - sizeof *header);
    uint64_t offset = cursor_u64(&body), size = cursor_u64(&body), flags = cursor_u64(&body);
    if (body.overrun || size > aux->size)
        return fail(drain->error, EBADMSG, "the kernel announced more SPE data than its buffer holds");
    /* The hardware starts every chunk on a new record, whatever became of the last one. */
    aux->decoder = (struct spe_decoder){.offset = offset, .damaged = aux->decoder.damaged};
    aux->position = aux->record_start = offset;
    aux->end = offset + size;
    if (aux->turns_end > aux->turns_start)
        turn_at(aux, aux->time + 1);
    choose_part(aux, &drain->session->plan, origin);
    aux->time = origin->time;
    aux->complete_until = MAX(aux->complete_until, origin->time);
    aux->stalled |= flags & PERF_AUX_FLAG_TRUNCATED;
    end_turn(aux, origin);
    /* Neither flag says how many were dropped. */
    if (flags & PERF_AUX_FLAG_TRUNCATED)
        TRY(drain_loss(drain, LOSS_THROTTLED, 1, origin->time));
    if (flags & PERF_AUX_FLAG_COLLISION)
        TRY(drain_loss(drain, LOSS_SAMPLES, 1, origin->time));
    return spe_finish_chunk(drain);
}

uint64_t spe_count_pending(const struct channel *channel)
{
    const struct aux_reader *aux = channel->aux;
    struct spe_decoder decoder = {.offset = aux->position};
    uint64_t count = 0, end = __atomic_load_n(&channel->ring.control->aux_head, __ATOMIC_ACQUIRE);
    for (uint64_t position = aux->position; position < end;) {
        struct cursor bytes = aux_bytes(aux, position, end);
        position += bytes.left;
        while (spe_next(&decoder, &bytes))
            count++;
    }
    return count;
}
