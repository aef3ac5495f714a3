#include "format/codec.h"

enum field_form { FORM_END, FORM_BOOL, FORM_U32, FORM_U64, FORM_TIME, FORM_STRING, FORM_LIST };

/* Fields are only ever appended to these tables: readers take missing ones as zero and skip extra ones. */
struct wire_field {
    enum field_form form;
    size_t offset;
    size_t count_offset, item_size;
    const struct wire_field *item;
};

// clang-format off
#define FIELD(name) {.offset = offsetof(BODY, name), .form = _Generic(((BODY *)0)->name, \
    bool: FORM_BOOL, uint32_t: FORM_U32, uint64_t: FORM_U64, const char *: FORM_STRING)}
#define TIME {.form = FORM_TIME, .offset = offsetof(BODY, time)}
#define LIST(name, count, fields) \
    {FORM_LIST, offsetof(BODY, name), offsetof(BODY, count), sizeof *((BODY *)0)->name, fields}

#define BODY struct frame
static const struct wire_field frame_fields[] = {
    FIELD(function), FIELD(file), FIELD(line), FIELD(library), FIELD(column), {0}};
#undef BODY
#define BODY struct node_entry
static const struct wire_field node_fields[] = {FIELD(id), FIELD(cpus), {0}};
#undef BODY
#define BODY struct member_entry
static const struct wire_field member_fields[] = {
    FIELD(name), FIELD(type), FIELD(offset), FIELD(bit_offset), FIELD(bit_size), {0}};
#undef BODY
#define BODY struct place
static const struct wire_field place_fields[] = {
    FIELD(address), FIELD(offset), FIELD(extent), FIELD(object), FIELD(variable), FIELD(space),
    FIELD(space_base), FIELD(node), FIELD(next_object), FIELD(estimate), {0}};
#undef BODY
#define BODY struct run_entry
static const struct wire_field run_fields[] = {
    FIELD(method), FIELD(reason), FIELD(command), FIELD(host), FIELD(cpu_id), FIELD(rank), FIELD(frequency),
    FIELD(line_size), FIELD(cache_sizes[0]), FIELD(cache_sizes[1]), FIELD(cache_sizes[2]),
    LIST(nodes, node_count, node_fields), FIELD(job_size),
    FIELD(page_size), FIELD(bandwidth_of_one), FIELD(bandwidth_of_all), {0}};
#undef BODY
#define BODY struct totals_entry
static const struct wire_field totals_fields[] = {
    FIELD(elapsed), FIELD(has_cpu_time), FIELD(user_time), FIELD(system_time), FIELD(lost), FIELD(throttled),
    FIELD(final), FIELD(page_faults), FIELD(peak_resident), FIELD(overhead.budget_ppm),
    FIELD(overhead.program), FIELD(overhead.timer), FIELD(overhead.probes), FIELD(overhead.tracker),
    FIELD(overhead.recorder), {0}};
#undef BODY
#define BODY struct note_entry
static const struct wire_field note_fields[] = {FIELD(text), FIELD(warning), {0}};
#undef BODY
#define BODY struct thread_entry
static const struct wire_field thread_fields[] = {FIELD(id), FIELD(pid), FIELD(tid), FIELD(name), {0}};
#undef BODY
#define BODY struct code_entry
static const struct wire_field code_fields[] = {
    FIELD(id), FIELD(module), FIELD(offset), FIELD(instruction), LIST(frames, frame_count, frame_fields), {0}};
#undef BODY
#define BODY struct type_entry
static const struct wire_field type_fields[] = {
    FIELD(id), FIELD(kind), FIELD(name), FIELD(size), FIELD(element),
    LIST(members, member_count, member_fields), FIELD(fortran), FIELD(first_index), {0}};
#undef BODY
#define BODY struct variable_entry
static const struct wire_field variable_fields[] = {FIELD(id), FIELD(name), FIELD(type), {0}};
#undef BODY
#define BODY struct object_entry
static const struct wire_field object_fields[] = {
    FIELD(id), FIELD(kind), FIELD(named), FIELD(name), FIELD(module), FIELD(thread),
    LIST(site, site_count, frame_fields), FIELD(holds), FIELD(pool), FIELD(whole), FIELD(name_from), {0}};
#undef BODY
#define BODY struct sample_entry
static const struct wire_field sample_fields[] = {
    TIME, FIELD(thread), FIELD(cpu), FIELD(code), FIELD(finding), FIELD(presumed), FIELD(flags), FIELD(size),
    FIELD(latency), FIELD(level), FIELD(tlb), FIELD(place.address), FIELD(place.offset), FIELD(place.extent),
    FIELD(place.object), FIELD(place.variable), FIELD(place.space), FIELD(place.space_base),
    FIELD(place.node), FIELD(sampler), FIELD(weight), FIELD(stack), FIELD(activity), FIELD(repeated),
    FIELD(place.next_object), FIELD(place.estimate), {0}};
#undef BODY
#define BODY struct burst_entry
static const struct wire_field burst_fields[] = {
    TIME, FIELD(thread), FIELD(cpu), FIELD(code), FIELD(size), FIELD(unroll_count), FIELD(unroll_spacing),
    FIELD(follows_pointers), LIST(hits, hit_count, place_fields), {0}};
#undef BODY
#define BODY struct huge_pages_entry
static const struct wire_field huge_pages_fields[] = {FIELD(object), FIELD(huge_bytes), FIELD(resident_bytes), {0}};
#undef BODY
#define BODY struct source_entry
static const struct wire_field source_fields[] = {FIELD(path), FIELD(size), FIELD(crc), FIELD(newer), {0}};
#undef BODY
#define BODY struct sampler_entry
static const struct wire_field sampler_fields[] = {
    FIELD(id), FIELD(method), FIELD(unit), FIELD(event), FIELD(sees_kernel), {0}};
#undef BODY
#define BODY struct stack_entry
static const struct wire_field stack_fields[] = {FIELD(id), FIELD(caller), FIELD(code), FIELD(cut), {0}};
#undef BODY
#define BODY struct holder_entry
static const struct wire_field holder_fields[] = {
    FIELD(object), FIELD(variable), FIELD(owner), FIELD(declared_in), FIELD(type), {0}};
#undef BODY
#define BODY struct allocated_entry
static const struct wire_field allocated_fields[] = {FIELD(object), FIELD(bytes), FIELD(blocks), {0}};
#undef BODY
#define BODY struct linked_place
static const struct wire_field linked_place_fields[] = {FIELD(module), FIELD(address), {0}};
#undef BODY
#define BODY struct origin_entry
static const struct wire_field origin_fields[] = {FIELD(object), LIST(places, place_count, linked_place_fields), {0}};
#undef BODY
// clang-format on

static const struct wire_field *const fields_of[ENTRY_KINDS] = {
    [ENTRY_RUN] = run_fields,
    [ENTRY_TOTALS] = totals_fields,
    [ENTRY_NOTE] = note_fields,
    [ENTRY_THREAD] = thread_fields,
    [ENTRY_CODE] = code_fields,
    [ENTRY_TYPE] = type_fields,
    [ENTRY_VARIABLE] = variable_fields,
    [ENTRY_OBJECT] = object_fields,
    [ENTRY_SAMPLE] = sample_fields,
    [ENTRY_WATCH_HIT] = sample_fields,
    [ENTRY_FIRST_TOUCH] = sample_fields,
    [ENTRY_BURST] = burst_fields,
    [ENTRY_HUGE_PAGES] = huge_pages_fields,
    [ENTRY_SOURCE] = source_fields,
    [ENTRY_SAMPLER] = sampler_fields,
    [ENTRY_STACK] = stack_fields,
    [ENTRY_PAGE_FAULT] = sample_fields,
    [ENTRY_ORIGIN] = origin_fields,
    [ENTRY_HOLDER] = holder_fields,
    [ENTRY_ALLOCATED] = allocated_fields,
};

enum { VARINT_MAX = 10, LIST_MAX = 1 << 20 };

static size_t spell_varint(uint8_t *bytes, uint64_t value)
{
    size_t length = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[length++] = (uint8_t)(value | 0x80);
    bytes[length++] = (uint8_t)value;
    return length;
}

static bool put_varint(struct encoder *encoder, uint64_t value)
{
    if (!vec_reserve(&encoder->bytes, encoder->bytes.count + VARINT_MAX))
        return false;
    encoder->bytes.count += spell_varint(encoder->bytes.items + encoder->bytes.count, value);
    return true;
}

static bool put_struct(struct encoder *encoder, const struct wire_field *fields, const char *body);

static bool put_field(struct encoder *encoder, const struct wire_field *field, const char *body)
{
    const void *value = body + field->offset;
    switch (field->form) {
    case FORM_BOOL:
        return put_varint(encoder, *(const bool *)value);
    case FORM_U32:
        return put_varint(encoder, *(const uint32_t *)value);
    case FORM_TIME: {
        uint64_t step = *(const uint64_t *)value - encoder->previous_time;
        encoder->previous_time += step;
        return put_varint(encoder, step << 1 ^ -(step >> 63));
    }
    case FORM_STRING: {
        const char *text = *(const char *const *)value;
        size_t size = text ? strlen(text) + 1 : 0;
        return put_varint(encoder, size) && vec_append(&encoder->bytes, text, size);
    }
    case FORM_LIST: {
        size_t count = MIN(*(const size_t *)(body + field->count_offset), LIST_MAX);
        bool fits = put_varint(encoder, count);
        for (size_t i = 0; fits && i < count; i++)
            fits = put_struct(encoder, field->item, *(const char *const *)value + i * field->item_size);
        return fits;
    }
    default:
        return put_varint(encoder, *(const uint64_t *)value);
    }
}

static bool put_struct(struct encoder *encoder, const struct wire_field *fields, const char *body)
{
    size_t start = encoder->bytes.count;
    for (; fields->form != FORM_END; fields++)
        if (!put_field(encoder, fields, body))
            return false;
    if (!vec_reserve(&encoder->bytes, encoder->bytes.count + VARINT_MAX))
        return false;
    uint8_t prefix[VARINT_MAX], *at = encoder->bytes.items + start;
    size_t size = encoder->bytes.count - start, prefix_size = spell_varint(prefix, size);
    memmove(at + prefix_size, at, size);
    memcpy(at, prefix, prefix_size);
    encoder->bytes.count += prefix_size;
    return true;
}

bool entry_encode(struct encoder *encoder, enum entry_kind kind, const void *body)
{
    return put_varint(encoder, kind) && put_struct(encoder, fields_of[kind], body);
}

static bool get_struct(struct decoder *decoder, const struct wire_field *fields, struct cursor *input,
                       char *body);

static bool get_list(struct decoder *decoder, const struct wire_field *field, uint64_t count,
                     struct cursor *input, char *body)
{
    if (count > input->left || count > LIST_MAX)
        return false;
    char *items = arena_array(&decoder->lists, count, field->item_size);
    *(char **)(body + field->offset) = items;
    *(size_t *)(body + field->count_offset) = count;
    for (size_t i = 0; items && i < count; i++)
        if (!get_struct(decoder, field->item, input, items + i * field->item_size))
            return false;
    return items;
}

/* Inlined with a constant table, this becomes straight code. */
ALWAYS_INLINE bool get_fields(struct decoder *decoder, const struct wire_field *fields, size_t most,
                              struct cursor *input, char *body)
{
    struct cursor own = cursor_part(input, cursor_varint(input));
#pragma GCC unroll 32
    for (size_t i = 0; i < most; i++) {
        const struct wire_field *field = &fields[i];
        if (field->form == FORM_END)
            break;
        void *value = body + field->offset;
        uint64_t number = own.left ? cursor_varint(&own) : 0;
        if (field->form == FORM_U32) {
            *(uint32_t *)value = (uint32_t)number;
        } else if (field->form == FORM_U64) {
            *(uint64_t *)value = number;
        } else if (field->form == FORM_BOOL) {
            *(bool *)value = number;
        } else if (field->form == FORM_TIME) {
            *(uint64_t *)value = decoder->previous_time += number >> 1 ^ -(number & 1);
        } else if (field->form == FORM_LIST) {
            if (!get_list(decoder, field, number, &own, body))
                return false;
        } else if (number) {
            const char *text = (const char *)cursor_bytes(&own, number);
            if (!text || text[number - 1])
                return false;
            *(const char **)value = text;
        }
    }
    return !own.overrun;
}

static bool get_struct(struct decoder *decoder, const struct wire_field *fields, struct cursor *input,
                       char *body)
{
    return get_fields(decoder, fields, SIZE_MAX, input, body);
}

int entry_decode(struct decoder *decoder, struct cursor *input)
{
    if (decoder->lists.newest)
        arena_free(&decoder->lists);
    uint64_t kind = cursor_varint(input);
    if (kind >= ENTRY_KINDS) {
        cursor_bytes(input, cursor_varint(input));
        return input->overrun ? -1 : 0;
    }
    if (kind == ENTRY_SAMPLE)
        return get_fields(decoder, sample_fields, COUNT_OF(sample_fields), input, (char *)&decoder->body)
                   ? ENTRY_SAMPLE
                   : -1;
    memset(&decoder->body, 0, sizeof decoder->body);
    return kind && get_struct(decoder, fields_of[kind], input, (char *)&decoder->body) ? (int)kind : -1;
}
