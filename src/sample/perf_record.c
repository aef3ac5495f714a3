#include "sample/perf_record.h"

#include "base/error.h"
#include "sample/formats/data_source.h"

#include <sys/mman.h>

#define BRANCH_COUNTERS (UINT64_C(1) << 19) /* PERF_SAMPLE_BRANCH_COUNTERS, from Linux 6.8 */
#define FORMAT_LOST (UINT64_C(1) << 4)      /* PERF_FORMAT_LOST, from Linux 6.0 */

/* perf's register numbers. */
enum { X86_IP = 8, X86_FLAGS = 9, X86_R8 = 16, X86_END = 24, ARM64_SP = 31, ARM64_PC = 32 };

uint64_t perf_user_registers(enum architecture architecture)
{
    switch (architecture) {
    case ARCHITECTURE_X86_64:
        return 0xff03ff; /* all but the segment registers */
    case ARCHITECTURE_ARM64:
        return (UINT64_C(2) << ARM64_PC) - 1;
    default:
        return 0;
    }
}

/* -1 for a register that is not a general one. */
static int dwarf_number(enum architecture architecture, int index)
{
    static const int8_t x86_low[] = {0, 3, 2, 1, 4, 5, 6, 7};
    if (architecture == ARCHITECTURE_ARM64)
        return index <= ARM64_SP ? index : -1;
    if (index < X86_IP)
        return x86_low[index];
    return index >= X86_R8 && index < X86_END ? index - X86_R8 + 8 : -1;
}

static inline uint64_t word_if(struct cursor *body, uint64_t present)
{
    return present ? cursor_u64(body) : 0;
}

static void skip_words(struct cursor *body, uint64_t count, uint64_t words_each)
{
    cursor_bytes(body, MIN(count, UINT32_MAX) * words_each * 8);
}

static void skip_counter_values(struct cursor *body, uint64_t format)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
    word_if(body, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
    word_if(body, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    skip_words(body, count, 1u + !!(format & PERF_FORMAT_ID) + !!(format & FORMAT_LOST));
}

static void skip_branches(struct cursor *body, uint64_t branch_type)
{
    uint64_t count = cursor_u64(body);
    word_if(body, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
    skip_words(body, count, branch_type & BRANCH_COUNTERS ? 4 : 3);
}

/* False unless they are a 64-bit thread's registers at `*ip`. If that is 0, they say where. */
static bool read_registers(struct cursor *body, uint64_t mask, enum architecture architecture, uint64_t *ip,
                           struct thread_state *state)
{
    uint64_t abi = cursor_u64(body);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return false;
    bool usable = abi == PERF_SAMPLE_REGS_ABI_64 && architecture != ARCHITECTURE_OTHER;
    bool x86 = architecture == ARCHITECTURE_X86_64;
    *state = (struct thread_state){0};
    for (; mask; mask &= mask - 1) {
        int index = __builtin_ctzll(mask), number = dwarf_number(architecture, index);
        uint64_t value = cursor_u64(body);
        if (number >= 0) {
            state->registers[number] = value;
            state->known |= 1u << number;
        } else if (x86 && index == X86_FLAGS) {
            state->flags = value;
            state->flags_known = true;
        } else if (index == (x86 ? X86_IP : ARM64_PC)) {
            usable &= !*ip || value == *ip; /* else a precise sample, whose interrupt came later */
            *ip = value;
        }
    }
    return usable;
}

static struct cursor read_stack(struct cursor *body)
{
    uint64_t size = cursor_u64(body);
    struct cursor stack = cursor_part(body, size);
    uint64_t used = word_if(body, size);
    stack.left = MIN(stack.left, used);
    return stack;
}

static void read_state(const struct perf_event_attr *attr, enum architecture architecture,
                       struct cursor *body, struct perf_record *record)
{
    const struct stallmap_sample *sample = &record->event.sample.taken;
    struct thread_state *state = &record->state;
    record->event.sample.user_ip = sample->flags & STALLMAP_SAMPLE_KERNEL ? 0 : sample->ip;
    bool usable =
        attr->sample_type & PERF_SAMPLE_REGS_USER &&
        read_registers(body, attr->sample_regs_user, architecture, &record->event.sample.user_ip, state);
    struct cursor stack = attr->sample_type & PERF_SAMPLE_STACK_USER ? read_stack(body) : (struct cursor){0};
    if (!usable)
        return;
    record->event.sample.state = state;
    if (state->known >> stack_register(architecture) & 1) {
        state->stack_address = state->registers[stack_register(architecture)];
        state->stack = stack.at;
        state->stack_size = (uint32_t)stack.left;
    }
}

static bool counts_cpu_time(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Many kernels call the stores of Intel's E-cores loads. */
static bool samples_atom_stores(const struct perf_event_attr *attr, enum architecture architecture)
{
    enum { STORE_LATENCY = 0x6d0 };
    return architecture == ARCHITECTURE_X86_64 && attr->precise_ip && (uint16_t)attr->config == STORE_LATENCY;
}

static void parse_sample(const struct perf_event_attr *attr, enum architecture architecture, unsigned misc,
                         struct cursor *body, struct perf_record *record)
{
    uint64_t type = attr->sample_type;
    struct event *event = &record->event;
    struct stallmap_sample *sample = &event->sample.taken;

    word_if(body, type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = word_if(body, type & PERF_SAMPLE_IP);
    uint64_t task = word_if(body, type & PERF_SAMPLE_TID);
    event->kind = EVENT_SAMPLE;
    event->pid = sample->pid = (uint32_t)task;
    event->tid = sample->tid = (uint32_t)(task >> 32);
    event->time = sample->time = word_if(body, type & PERF_SAMPLE_TIME);
    event->sample.state = NULL;
    event->sample.event_name = NULL;
    sample->address = word_if(body, type & PERF_SAMPLE_ADDR);
    word_if(body, type & PERF_SAMPLE_ID);
    word_if(body, type & PERF_SAMPLE_STREAM_ID);
    sample->cpu = type & PERF_SAMPLE_CPU ? (uint32_t)cursor_u64(body) : STALLMAP_NO_CPU;
    sample->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(body) : attr->freq ? 1 : attr->sample_period;
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool user = mode == PERF_RECORD_MISC_USER || mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN;
    sample->flags = (user ? 0u : STALLMAP_SAMPLE_KERNEL) | (sample->address ? STALLMAP_SAMPLE_ADDRESS : 0u);
    sample->size = sample->level = sample->tlb = 0;
    sample->unit = counts_cpu_time(attr) ? STALLMAP_UNIT_CPU_TIME : STALLMAP_UNIT_EVENTS;
    sample->method = counts_cpu_time(attr) ? STALLMAP_METHOD_TIMER : STALLMAP_METHOD_EVENT;

    if (type & PERF_SAMPLE_READ)
        skip_counter_values(body, attr->read_format);
    uint64_t calls = word_if(body, type & PERF_SAMPLE_CALLCHAIN);
    event->sample.callchain = calls ? cursor_bytes(body, 8 * MIN(calls, UINT32_MAX)) : NULL;
    event->sample.callchain_size = event->sample.callchain ? 8 * calls : 0;
    if (type & PERF_SAMPLE_RAW)
        record->raw = cursor_part(body, cursor_u32(body));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(body, attr->branch_sample_type);
    if (type & (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER))
        read_state(attr, architecture, body, record);

    uint64_t weight = word_if(body, type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
    sample->latency = (uint32_t)(type & PERF_SAMPLE_WEIGHT_STRUCT ? weight : MIN(weight, UINT32_MAX));
    if (sample->latency)
        sample->flags |= STALLMAP_SAMPLE_LATENCY;
    if (type & PERF_SAMPLE_DATA_SRC)
        data_source_apply(cursor_u64(body), sample);
    if (sample->flags & STALLMAP_SAMPLE_READ && samples_atom_stores(attr, architecture))
        sample->flags ^= STALLMAP_SAMPLE_READ | STALLMAP_SAMPLE_WRITE;
    if (attr->precise_ip && attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_BREAKPOINT &&
        sample->address && architecture == ARCHITECTURE_X86_64 && !(misc & PERF_RECORD_MISC_EXACT_IP))
        sample->flags |= STALLMAP_SAMPLE_IP_AFTER;
}

void perf_record_trailer(const struct perf_event_attr *attr, struct cursor *body,
                         struct stallmap_sample *where)
{
    uint64_t type = attr->sample_id_all ? attr->sample_type : 0;
    type &= PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
            PERF_SAMPLE_IDENTIFIER;
    struct cursor trailer = *body;
    *body = cursor_part(&trailer, trailer.left - 8 * (size_t)__builtin_popcountll(type));
    uint64_t task = word_if(&trailer, type & PERF_SAMPLE_TID);
    where->pid = (uint32_t)task;
    where->tid = (uint32_t)(task >> 32);
    where->time = word_if(&trailer, type & PERF_SAMPLE_TIME);
    word_if(&trailer, type & PERF_SAMPLE_ID);
    word_if(&trailer, type & PERF_SAMPLE_STREAM_ID);
    where->cpu = type & PERF_SAMPLE_CPU ? cursor_u32(&trailer) : STALLMAP_NO_CPU;
}

static void read_file_identity(struct cursor *body, unsigned misc, struct file_identity *file)
{
    struct cursor identity = cursor_part(body, 24);
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint8_t size = (uint8_t)cursor_u32(&identity);
        const uint8_t *id = cursor_bytes(&identity, BUILD_ID_MAX);
        if (id && size <= BUILD_ID_MAX) {
            file->build_id_size = size;
            memcpy(file->build_id, id, size);
        }
    } else {
        file->major = cursor_u32(&identity);
        file->minor = cursor_u32(&identity);
        file->inode = cursor_u64(&identity);
    }
}

static void parse_mapping(const struct perf_event_header *header, struct cursor *body, struct event *event)
{
    struct mapping_event *map = &event->map;
    event->kind = EVENT_MAP;
    event->pid = cursor_u32(body);
    event->tid = cursor_u32(body);
    map->start = cursor_u64(body);
    uint64_t size = cursor_u64(body);
    map->size = MIN(size, UINT64_MAX - map->start); /* old perf gives the kernel a size that wraps */
    map->file_offset = cursor_u64(body);
    map->executable = !(header->misc & PERF_RECORD_MISC_MMAP_DATA);
    if (header->type == PERF_RECORD_MMAP2) {
        read_file_identity(body, header->misc, &map->file);
        cursor_bytes(body, 4); /* the protection, of which `misc` has told enough */
        map->shared = cursor_u32(body) & MAP_SHARED;
    }
    map->path = cursor_string(body);
}

static void parse_task(uint32_t type, struct cursor *body, struct event *event)
{
    event->kind = type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
    event->pid = cursor_u32(body);
    event->fork.parent_pid = cursor_u32(body);
    event->tid = cursor_u32(body);
    event->fork.parent_tid = cursor_u32(body);
}

static bool parse_happening(const struct perf_event_attr *attr, const struct perf_event_header *header,
                            struct cursor *body, struct event *event)
{
    struct stallmap_sample where;
    perf_record_trailer(attr, body, &where);
    memset(event, 0, sizeof *event);
    event->pid = where.pid;
    event->tid = where.tid;
    event->time = where.time;
    switch (header->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        parse_mapping(header, body, event);
        return true;
    case PERF_RECORD_COMM:
        event->kind = header->misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_NAME;
        event->pid = cursor_u32(body);
        event->tid = cursor_u32(body);
        event->name = cursor_string(body);
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        parse_task(header->type, body, event);
        return true;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        word_if(body, header->type == PERF_RECORD_LOST);
        event->kind = EVENT_LOST;
        event->lost.what = LOSS_SAMPLES;
        event->lost.count = cursor_u64(body);
        return true;
    case PERF_RECORD_THROTTLE:
        event->kind = EVENT_LOST;
        event->lost.what = LOSS_THROTTLED;
        event->lost.count = 1;
        return true;
    default:
        return false;
    }
}

int perf_record_parse(const struct perf_event_attr *attr, enum architecture architecture, const void *bytes,
                      size_t size, struct perf_record *record)
{
    struct perf_event_header header;
    if (size < sizeof header)
        return -EBADMSG;
    memcpy(&header, bytes, sizeof header);
    struct cursor body = cursor_over((const uint8_t *)bytes + sizeof header, size - sizeof header);
    record->raw = (struct cursor){0};
    if (header.type == PERF_RECORD_SAMPLE)
        parse_sample(attr, architecture, header.misc, &body, record);
    else if (!parse_happening(attr, &header, &body, &record->event))
        return 0;
    return body.overrun ? -EBADMSG : 1;
}
