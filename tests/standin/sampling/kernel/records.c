/* Writes records to rings, and loses them when there is no room. */
#include "kernel.h"

#include <sys/eventfd.h>

struct record record_start(uint32_t type, unsigned misc)
{
    struct record record = {.size = 0};
    put_bytes(&record, &(struct perf_event_header){type, (uint16_t)misc, 0},
              sizeof(struct perf_event_header));
    return record;
}

void put_bytes(struct record *record, const void *bytes, size_t size)
{
    if (size > sizeof record->bytes - record->size)
        abort();
    memcpy(record->bytes + record->size, bytes, size);
    record->size += size;
}

void put_number(struct record *record, uint64_t value, size_t size)
{
    put_bytes(record, &value, size);
}

static void put_if(struct record *record, const struct event *event, uint64_t field, uint64_t value)
{
    if (event->attr.sample_type & field)
        put_number(record, value, 8);
}

static uint64_t time_of(const struct act *act)
{
    return act->time ? act->time : monotonic_now();
}

static void put_identity(struct record *record, const struct event *event, const struct act *act)
{
    record->size = roundup(record->size, 8);
    if (!event->attr.sample_id_all)
        return;
    put_if(record, event, PERF_SAMPLE_TID, (uint64_t)act->tid << 32 | act->pid);
    put_if(record, event, PERF_SAMPLE_TIME, time_of(act));
    put_if(record, event, PERF_SAMPLE_CPU, (uint64_t)act->cpu);
    put_if(record, event, PERF_SAMPLE_IDENTIFIER, event->id);
}

static bool has_room(const struct event *owner, size_t size)
{
    uint64_t used = owner->control->data_head - __atomic_load_n(&owner->control->data_tail, __ATOMIC_ACQUIRE);
    return used + size < owner->ring_size;
}

bool append_if_room(struct event *owner, const struct perf_event_header *header)
{
    if (!has_room(owner, header->size))
        return false;
    uint8_t *data = (uint8_t *)owner->control + getpagesize();
    uint64_t head = owner->control->data_head;
    size_t offset = head % owner->ring_size, before_wrap = MIN(header->size, owner->ring_size - offset);
    memcpy(data + offset, header, before_wrap);
    memcpy(data, (const uint8_t *)header + before_wrap, header->size - before_wrap);
    __atomic_store_n(&owner->control->data_head, head + header->size, __ATOMIC_RELEASE);
    return true;
}

static void append(struct event *owner, struct record *record)
{
    uint16_t size = (uint16_t)record->size;
    memcpy(record->bytes + offsetof(struct perf_event_header, size), &size, sizeof size);
    append_if_room(owner, (const struct perf_event_header *)record->bytes);
}

static bool output(struct event *event, struct record *record, const struct act *act)
{
    struct event *owner = event->output;
    if (!owner)
        return false;
    struct record loss = {.size = 0};
    if (owner->lost_unrecorded) {
        loss = record_start(PERF_RECORD_LOST, 0);
        put_number(&loss, event->id, 8);
        put_number(&loss, owner->lost_unrecorded, 8);
        put_identity(&loss, event, act);
    }
    if (!has_room(owner, loss.size + record->size)) {
        owner->lost_unrecorded++;
        event->lost++;
        return false;
    }
    if (loss.size)
        append(owner, &loss);
    owner->lost_unrecorded = 0;
    append(owner, record);
    return true;
}

void wake_reader(const struct event *event)
{
    if (!kernel.live)
        eventfd_write(event->output->fd, 1);
}

void write_happening(struct event *event, struct record *record, const struct act *act)
{
    put_identity(record, event, act);
    output(event, record, act);
}

void write_sample(struct event *event, const struct act *act, const struct sample_values *values)
{
    const struct perf_event_attr *attr = &event->attr;
    unsigned misc = in_kernel_mode(act) ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    if (attr->precise_ip > 1 || values->raw.size)
        misc |= PERF_RECORD_MISC_EXACT_IP;
    struct record record = record_start(PERF_RECORD_SAMPLE, misc);
    put_if(&record, event, PERF_SAMPLE_IDENTIFIER, event->id);
    put_if(&record, event, PERF_SAMPLE_IP, act->ip + (attr->precise_ip == 1 ? act->length : 0));
    put_if(&record, event, PERF_SAMPLE_TID, (uint64_t)act->tid << 32 | act->pid);
    put_if(&record, event, PERF_SAMPLE_TIME, time_of(act));
    put_if(&record, event, PERF_SAMPLE_ADDR, values->address);
    put_if(&record, event, PERF_SAMPLE_CPU, (uint64_t)act->cpu);
    put_if(&record, event, PERF_SAMPLE_PERIOD, values->period);
    if (attr->sample_type & PERF_SAMPLE_RAW) {
        put_number(&record, values->raw.size, 4);
        put_bytes(&record, values->raw.bytes, values->raw.size);
        record.size = roundup(record.size, 8);
    }
    put_if(&record, event, PERF_SAMPLE_REGS_USER, PERF_SAMPLE_REGS_ABI_NONE);
    put_if(&record, event, PERF_SAMPLE_STACK_USER, 0);
    put_if(&record, event, PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, values->weight);
    put_if(&record, event, PERF_SAMPLE_DATA_SRC, values->data_source);
    if (output(event, &record, act) && attr->wakeup_events &&
        ++event->output->samples_written % attr->wakeup_events == 0)
        wake_reader(event);
}
