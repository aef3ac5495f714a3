/* The public view of resolved events. */
#include "base/json_parts.h"
#include "base/sheet.h"
#include "base/sized.h"
#include "events/cha.h"

#include <inttypes.h>

struct position {
    size_t event, part;
};

struct stallmap_encodings {
    event_list events;
    VEC(struct position) positions;
};

static int index_event(struct stallmap_encodings *encodings, size_t index, struct stallmap_error *error)
{
    const struct resolved_event *event = &encodings->events.items[index];
    if (event->kind != EVENT_COUNTER)
        return fail(error, ENODEV, "'%s' is a time that stat measures itself, and has no encoding",
                    event->name);
    if (!event->parts.count)
        return fail(error, ENODEV, "'%s': %s", event->name,
                    event->missing ? event->missing : "no PMU counts it");
    for (size_t part = 0; part < event->parts.count; part++)
        if (!vec_push(&encodings->positions, (struct position){index, part}))
            return fail_memory(error);
    return 0;
}

int stallmap_events_encode(struct stallmap_events *events, const char *text,
                           struct stallmap_encodings **result, struct stallmap_error *error)
{
    struct stallmap_encodings *encodings = *result ? *result : calloc(1, sizeof *encodings);
    if (!encodings)
        return fail_memory(error);
    size_t events_before = encodings->events.count, positions_before = encodings->positions.count;
    int status = events_resolve(events, text, &encodings->events, error);
    for (size_t i = events_before; status == 0 && i < encodings->events.count; i++)
        status = index_event(encodings, i, error);
    if (status == 0) {
        *result = encodings;
    } else if (*result) {
        event_list_truncate(&encodings->events, events_before);
        encodings->positions.count = positions_before;
    } else {
        stallmap_encodings_free(encodings);
    }
    return status;
}

void stallmap_encodings_free(struct stallmap_encodings *encodings)
{
    if (!encodings)
        return;
    event_list_free(&encodings->events);
    vec_free(&encodings->positions);
    free(encodings);
}

static const struct event_part *part_at(const struct stallmap_encodings *encodings, size_t index,
                                        const struct resolved_event **event)
{
    if (!encodings || index >= encodings->positions.count)
        return NULL;
    struct position position = encodings->positions.items[index];
    *event = &encodings->events.items[position.event];
    return &(*event)->parts.items[position.part];
}

static struct stallmap_encoding encoding_of(const struct resolved_event *event, const struct event_part *part)
{
    return (struct stallmap_encoding){.name = event->name,
                                      .pmu = part->pmu,
                                      .source = part->source,
                                      .unit = event->unit,
                                      .note = event->note || !cha_filter(event->name) ? event->note
                                                                                      : event->missing,
                                      .type = part->type_is_unknown ? -1 : (int64_t)part->attr.type,
                                      .config = part->attr.config,
                                      .config1 = part->attr.config1,
                                      .config2 = part->attr.config2,
                                      .scale = part->scale,
                                      .cpus = part->cpus->items,
                                      .cpu_count = part->cpus->count,
                                      .group = part->group,
                                      .uncore = part->uncore};
}

bool stallmap_encodings_get(const struct stallmap_encodings *encodings, size_t index,
                            struct stallmap_encoding *encoding)
{
    const struct resolved_event *event;
    const struct event_part *part = part_at(encodings, index, &event);
    if (part) {
        struct stallmap_encoding ours = encoding_of(event, part);
        sized_write(encoding, &ours, sizeof ours);
    }
    return part;
}

bool stallmap_encodings_attr(const struct stallmap_encodings *encodings, size_t index, void *attr,
                             size_t attr_size)
{
    const struct resolved_event *event;
    const struct event_part *part = part_at(encodings, index, &event);
    if (part) {
        struct perf_event_attr ours = part->attr;
        ours.size = (uint32_t)attr_size;
        memset(attr, 0, attr_size);
        memcpy(attr, &ours, MIN(attr_size, sizeof ours));
    }
    return part;
}

/* The other fields of the attr that are set, by the kernel's names. */
static json_t *settings_of(const struct perf_event_attr *attr)
{
    const struct {
        const char *name;
        uint64_t value;
    } settings[] = {{"exclude_user", attr->exclude_user},
                    {"exclude_kernel", attr->exclude_kernel},
                    {"exclude_hv", attr->exclude_hv},
                    {"exclude_idle", attr->exclude_idle},
                    {"exclude_host", attr->exclude_host},
                    {"exclude_guest", attr->exclude_guest},
                    {"precise_ip", attr->precise_ip},
                    {"pinned", attr->pinned},
                    {"exclusive", attr->exclusive},
                    {"bp_type", attr->bp_type},
                    {"sample_type", attr->sample_type},
                    {attr->freq ? "sample_freq" : "sample_period", attr->sample_period}};
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (settings[i].value)
            object = with_key(object, settings[i].name, count_json(settings[i].value));
    return object;
}

static json_t *json_of(const struct stallmap_encoding *encoding, const struct perf_event_attr *attr)
{
    json_t *cpus = encoding->cpu_count ? ids_json(encoding->cpus, encoding->cpu_count) : json_null();
    return json_pack("{so so so so so so ss sf so so so so so}", "name", json_text(encoding->name), "pmu",
                     json_text(encoding->pmu), "config", json_hex(encoding->config), "config1",
                     json_hex(encoding->config1), "config2", json_hex(encoding->config2), "type",
                     encoding->type < 0 ? json_null() : json_integer(encoding->type), "source",
                     encoding->source, "scale", encoding->scale, "unit", json_text(encoding->unit), "cpus",
                     cpus, "group", encoding->group ? json_integer(encoding->group) : json_null(), "attr",
                     settings_of(attr), "note", json_text(encoding->note));
}

static void write_settings(FILE *out, const struct perf_event_attr *attr, const char *first_separator)
{
    json_t *settings = settings_of(attr), *value;
    const char *key, *separator = first_separator;
    json_object_foreach (settings, key, value) {
        fprintf(out, "%s%s=%lld", separator, key, json_integer_value(value));
        separator = " ";
    }
    json_decref(settings);
}

static void write_text(FILE *out, const struct stallmap_encoding *encoding,
                       const struct perf_event_attr *attr, bool first_part)
{
    if (first_part) {
        char name[4 * LONGEST_EVENT + 1];
        fprintf(out, "%s  [%s]\n", stallmap_printable(encoding->name, name, sizeof name), encoding->source);
        if (encoding->note)
            fprintf(out, "  note: %s\n", printable(encoding->note).text);
    }
    fprintf(out, "  %s", printable(encoding->pmu).text);
    if (encoding->type >= 0)
        fprintf(out, " type=%" PRId64, encoding->type);
    fprintf(out, " config=0x%" PRIx64, encoding->config);
    bool breakpoint = encoding->type == PERF_TYPE_BREAKPOINT;
    if (encoding->config1)
        fprintf(out, " %s=0x%" PRIx64, breakpoint ? "bp_addr" : "config1", encoding->config1);
    if (encoding->config2)
        fprintf(out, " %s=0x%" PRIx64, breakpoint ? "bp_len" : "config2", encoding->config2);
    write_settings(out, attr, " ");
    if (encoding->scale != 1)
        fprintf(out, " scale=%.10g", encoding->scale);
    if (*encoding->unit)
        fprintf(out, " unit=%s", printable(encoding->unit).text);
    if (encoding->group)
        fprintf(out, " group=%u", encoding->group);
    putc('\n', out);
}

static void write_csv(FILE *out, const struct stallmap_encoding *encoding, const struct perf_event_attr *attr)
{
    struct sheet sheet = sheet_of_csv(out, NULL);
    sheet_text(&sheet, encoding->name);
    sheet_text(&sheet, encoding->pmu);
    sheet_hex(&sheet, true, encoding->config);
    sheet_hex(&sheet, true, encoding->config1);
    sheet_hex(&sheet, true, encoding->config2);
    sheet_count_if(&sheet, encoding->type >= 0, (uint64_t)encoding->type);
    sheet_text(&sheet, encoding->source);
    sheet_real(&sheet, "%.10g", encoding->scale);
    sheet_text(&sheet, encoding->unit);
    sheet_count(&sheet, encoding->group);
    sheet_text(&sheet, NULL); /* which the settings go on to fill */
    write_settings(out, attr, "");
    sheet_end_row(&sheet);
}

int stallmap_encodings_write(const struct stallmap_encodings *encodings, enum stallmap_format format,
                             FILE *out, struct stallmap_error *error)
{
    if (format > STALLMAP_FORMAT_CSV)
        return fail(error, EINVAL, "encodings are written as text, JSON or CSV");
    USE_C_LOCALE();
    json_t *array = format == STALLMAP_FORMAT_JSON ? json_array() : NULL;
    if (format == STALLMAP_FORMAT_CSV)
        fputs("name,pmu,config,config1,config2,type,source,scale,unit,group,attr\n", out);
    const struct resolved_event *event;
    const struct event_part *part;
    for (size_t i = 0; (part = part_at(encodings, i, &event)); i++) {
        struct stallmap_encoding encoding = encoding_of(event, part);
        if (format == STALLMAP_FORMAT_TEXT)
            write_text(out, &encoding, &part->attr, part == event->parts.items);
        else if (format == STALLMAP_FORMAT_CSV)
            write_csv(out, &encoding, &part->attr);
        else
            array = append(array, json_of(&encoding, &part->attr));
    }
    return format == STALLMAP_FORMAT_JSON ? json_write(array, false, out, error) : output_finish(out, error);
}
