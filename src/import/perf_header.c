#include "import/perf_header.h"

#include "events/events.h"

#define PIPE_HEADER_SIZE 16
#define OLD_HEADER_SIZE 72 /* without feature bits */
#define FILE_HEADER_SIZE 104
#define MOST_EVENTS 65536
#define MOST_EVENT_IDS (1 << 22) /* one for each event on each CPU or thread */
#define MOST_ATTR_BYTES 4096
#define MOST_FEATURE_BYTES (64 << 20)

struct perf_section {
    uint64_t offset, size;
};

struct event_id {
    uint64_t id;
    size_t event;
};

static struct perf_section read_section(struct cursor *cursor)
{
    uint64_t offset = cursor_u64(cursor);
    return (struct perf_section){offset, cursor_u64(cursor)};
}

static int load_section(const struct input_file *file, struct perf_section section, uint8_t **bytes,
                        struct stallmap_error *error)
{
    *bytes = malloc(section.size + 1);
    return *bytes ? input_file_read(file, section.offset, *bytes, section.size, error) : fail_memory(error);
}

static int add_event(struct perf_header *header, const struct input_file *file, uint64_t offset,
                     struct cursor attr, struct cursor ids, struct stallmap_error *error)
{
    if (attr.overrun || attr.left < PERF_ATTR_SIZE_VER0)
        return fail_damaged(error, file, offset, "an event's description is too short");
    if (header->events.count == MOST_EVENTS || header->event_ids.count + ids.left / 8 > MOST_EVENT_IDS)
        return fail_damaged(error, file, offset, "there are over %d events or %d event ids", MOST_EVENTS,
                            MOST_EVENT_IDS);
    struct perf_file_event event = {.method = STALLMAP_METHOD_EVENT};
    memcpy(&event.attr, attr.at, MIN(attr.left, sizeof event.attr));
    if (!vec_push(&header->events, event))
        return fail_memory(error);
    while (ids.left >= 8) {
        struct event_id *row = table_get(&header->event_ids, &(uint64_t){cursor_u64(&ids)}, NULL);
        if (!row)
            return fail_memory(error);
        row->event = header->events.count - 1;
    }
    return 0;
}

static int read_events(const struct input_file *file, struct perf_section entries, uint64_t entry_size,
                       struct perf_header *header, struct stallmap_error *error)
{
    uint64_t id_bytes = 0;
    for (uint64_t at = entries.offset; at < entries.offset + entries.size; at += entry_size) {
        uint8_t bytes[MOST_ATTR_BYTES];
        TRY(input_file_read(file, at, bytes, entry_size, error));
        struct cursor entry = cursor_over(bytes, entry_size);
        struct cursor attr = cursor_part(&entry, entry_size - sizeof(struct perf_section));
        struct perf_section ids = read_section(&entry);
        id_bytes += ids.size;
        if (!input_file_holds(file, ids.offset, ids.size) || id_bytes > MIN(file->size, 8 * MOST_EVENT_IDS))
            return fail_damaged(error, file, at, "an event's ids do not fit in the file");
        AUTO_FREE uint8_t *id_words = NULL;
        TRY(load_section(file, ids, &id_words, error));
        TRY(add_event(header, file, at, attr, cursor_over(id_words, ids.size), error));
    }
    return 0;
}

static int read_feature(const struct input_file *file, unsigned feature, uint64_t entry_offset,
                        struct perf_header *header, struct stallmap_error *error)
{
    struct perf_section section;
    TRY(input_file_read(file, entry_offset, &section, sizeof section, error));
    if (!input_file_holds(file, section.offset, section.size)) {
        header->cut = true;
    } else if (perf_feature_wanted(feature) && section.size > MOST_FEATURE_BYTES) {
        header->bad_feature = entry_offset;
    } else if (perf_feature_wanted(feature)) {
        AUTO_FREE uint8_t *bytes = NULL;
        TRY(load_section(file, section, &bytes, error));
        TRY(perf_feature_read(header, feature, cursor_over(bytes, section.size), section.offset, error));
    }
    return 0;
}

static int read_features(const struct input_file *file, const uint8_t *bits, struct perf_header *header,
                         struct stallmap_error *error)
{
    uint64_t at = header->data_end;
    for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++) {
        if (!(bits[feature / 8] >> feature % 8 & 1))
            continue;
        if (!input_file_holds(file, at, sizeof(struct perf_section))) {
            header->cut = true;
            break;
        }
        TRY(read_feature(file, feature, at, header, error));
        at += sizeof(struct perf_section);
    }
    return 0;
}

static int read_sections(const struct input_file *file, struct cursor fields, struct perf_header *header,
                         struct stallmap_error *error)
{
    uint64_t entry_size = cursor_u64(&fields);
    struct perf_section entries = read_section(&fields), data = read_section(&fields);
    read_section(&fields);
    const uint8_t *features = cursor_bytes(&fields, FEATURE_LIMIT / 8);
    if (entry_size < PERF_ATTR_SIZE_VER0 + sizeof entries || entry_size > MOST_ATTR_BYTES)
        return fail_damaged(error, file, 16, "an event's description cannot take %" PRIu64 " bytes",
                            entry_size);
    if (!entries.size || entries.size % entry_size || entries.size / entry_size > MOST_EVENTS)
        return fail_damaged(error, file, 32, "the list of events cannot take %" PRIu64 " bytes",
                            entries.size);
    if (data.offset < OLD_HEADER_SIZE)
        return fail_damaged(error, file, 40, "the records cannot begin within the header");
    if (!input_file_holds(file, entries.offset, entries.size) || data.offset > file->size)
        return fail_cut_in_header(file, error);
    TRY(read_events(file, entries, entry_size, header, error));

    header->is_directory = features && features[FEATURE_DIRECTORY / 8] >> FEATURE_DIRECTORY % 8 & 1;
    header->unfinished = !data.size;
    header->cut = !input_file_holds(file, data.offset, data.size);
    header->data_start = data.offset;
    if (header->unfinished || header->cut)
        return 0;
    header->data_end = data.offset + data.size;
    return features ? read_features(file, features, header, error) : 0;
}

int perf_header_read(const struct input_file *file, struct perf_header *header, struct stallmap_error *error)
{
    *header = (struct perf_header){
        .data_start = PIPE_HEADER_SIZE,
        .data_end = file->size,
        .event_ids = TABLE_OF(struct event_id, id),
        .build_ids = TABLE_OF(struct perf_build_id, path_hash),
        .architecture = ARCHITECTURE_HOST,
        .host = "",
        .command = "",
    };
    uint8_t bytes[FILE_HEADER_SIZE];
    struct cursor fields = cursor_over(bytes, MIN(sizeof bytes, file->size));
    TRY(input_file_read(file, 0, bytes, fields.left, error));
    const uint8_t *magic = cursor_bytes(&fields, 8);
    uint64_t size = cursor_u64(&fields);
    if (fields.overrun)
        return fail_cut_in_header(file, error);
    if (magic[0] != 'P' || __builtin_bswap64(size) == FILE_HEADER_SIZE)
        return fail(error, ENOTSUP, "%s comes from a big-endian machine (see byte 0), which is not supported",
                    file->path);
    if (size == PIPE_HEADER_SIZE)
        return 0;
    if ((size != OLD_HEADER_SIZE && size < FILE_HEADER_SIZE) || size > MOST_ATTR_BYTES)
        return fail_damaged(error, file, 8, "the header claims a size of %" PRIu64 " bytes", size);
    if (size > file->size)
        return fail_cut_in_header(file, error);
    return read_sections(file, cursor_part(&fields, MIN(size, sizeof bytes) - PIPE_HEADER_SIZE), header,
                         error);
}

void perf_header_free(struct perf_header *header)
{
    kernel_symbols_free(&header->kernel);
    vec_free(&header->events);
    vec_free(&header->cpu_nodes);
    table_free(&header->event_ids);
    table_free(&header->build_ids);
    intern_pool_free(&header->strings);
}

int perf_header_add(struct perf_header *header, const struct input_file *file,
                    const struct stream_record *record, struct stallmap_error *error)
{
    struct cursor body = record_body(record);
    if (record->header.type == TOOL_BUILD_ID)
        return perf_feature_read(header, FEATURE_BUILD_IDS, cursor_over(record->bytes, record->header.size),
                                 record->offset, error);
    if (record->header.type == TOOL_FEATURE) {
        uint64_t feature = cursor_u64(&body);
        return perf_feature_read(header, feature, body, record->offset, error);
    }
    struct cursor type_and_size = body;
    struct cursor attr = cursor_part(&body, cursor_u64(&type_and_size) >> 32);
    return add_event(header, file, record->offset, attr, body, error);
}

/* 0 if the records carry none. All events of a file put it in the same place. */
static uint64_t id_of(const struct perf_event_attr *attr, const struct stream_record *record)
{
    uint64_t type = attr->sample_type, others;
    bool sample = record->header.type == PERF_RECORD_SAMPLE;
    if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) || (!sample && !attr->sample_id_all))
        return 0;
    if (type & PERF_SAMPLE_IDENTIFIER)
        others = 0;
    else if (sample)
        others = type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
    else
        others = type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
    size_t distance = 8 * (size_t)__builtin_popcountll(others);
    struct cursor body = record_body(record);
    cursor_bytes(&body, sample ? distance : body.left - distance - 8);
    return cursor_u64(&body);
}

struct perf_file_event *perf_header_event_of(struct perf_header *header, const struct stream_record *record)
{
    struct perf_file_event *events = header->events.items;
    uint64_t id = header->events.count > 1 ? id_of(&events->attr, record) : 0;
    if (!id) /* as in the records that perf makes up */
        return events;
    if (id != header->last_id) {
        const struct event_id *row = table_find(&header->event_ids, &id);
        if (!row)
            return NULL;
        header->last_id = id;
        header->last_event = row->event;
    }
    return &events[header->last_event];
}

static bool is_software(const struct perf_event_attr *attr, uint64_t config)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

static enum stallmap_method method_of(const struct perf_header *header, const struct perf_event_attr *attr)
{
    if (is_software(attr, PERF_COUNT_SW_CPU_CLOCK) || is_software(attr, PERF_COUNT_SW_TASK_CLOCK))
        return STALLMAP_METHOD_TIMER;
    if (attr->type >= PERF_TYPE_MAX && attr->type == header->spe_type)
        return STALLMAP_METHOD_SPE;
    if (attr->type >= PERF_TYPE_MAX &&
        (attr->type == header->ibs_op_type || attr->type == header->ibs_fetch_type))
        return STALLMAP_METHOD_IBS;
    bool raw = attr->type == PERF_TYPE_RAW || attr->type >= PERF_TYPE_MAX;
    if (!attr->precise_ip || header->architecture != ARCHITECTURE_X86_64)
        return STALLMAP_METHOD_EVENT;
    /* AMD's core PMU passes precise events on to IBS. */
    if (header->cpu.vendor == VENDOR_AMD)
        return raw || attr->type == PERF_TYPE_HARDWARE ? STALLMAP_METHOD_IBS : STALLMAP_METHOD_EVENT;
    return raw && attr->sample_type & PERF_SAMPLE_ADDR ? STALLMAP_METHOD_PEBS : STALLMAP_METHOD_EVENT;
}

static uint32_t frequency_of(const struct perf_file_event *event)
{
    uint64_t rate = event->attr.sample_freq; /* or the period, which shares its place */
    if (!event->attr.freq)
        rate = event->method == STALLMAP_METHOD_TIMER && rate ? SECOND / rate : 0;
    return (uint32_t)MIN(rate, UINT32_MAX);
}

/* These write a trace, or only carry the mappings. */
static bool takes_no_samples(const struct perf_file_event *event)
{
    return is_software(&event->attr, PERF_COUNT_SW_DUMMY) ||
           (event->name && (starts_with(event->name, "intel_pt/") || starts_with(event->name, "cs_etm/")));
}

/* A hybrid CPU has each event once for each kind of core. */
static const char *sampler_name(struct perf_header *header, const struct perf_file_event *event,
                                const char *name)
{
    size_t number = (size_t)(event - header->events.items) + 1;
    if (!name)
        return intern_format(&header->strings, "%s %zu", event->fetches ? "ibs_fetch" : "event", number);
    if (starts_with(name, "cpu_core/") || starts_with(name, "cpu_atom/"))
        return intern_format(&header->strings, "cpu%s", strchr(name, '/'));
    bool repeats = event != header->events.items && event->name && event[-1].name == event->name;
    return repeats ? intern_format(&header->strings, "%s #%zu", name, number) : name;
}

int perf_header_describe(struct perf_header *header, struct import_info *info, struct stallmap_error *error)
{
    *info = (struct import_info){
        .method = STALLMAP_METHOD_EVENT,
        .architecture = header->architecture,
        .command = header->command,
        .host = header->host,
        .cpu_id = header->cpu.vendor == VENDOR_OTHER ? "" : header->cpu.id,
        .caches = header->caches,
        .kernel = &header->kernel,
        .cpu_nodes = header->cpu_nodes.items,
        .cpu_count = header->cpu_nodes.count,
    };
    char names[512] = "";

    VEC_EACH (event, &header->events) {
        event->method = method_of(header, &event->attr);
        event->fetches = event->method == STALLMAP_METHOD_IBS && event->attr.type >= PERF_TYPE_MAX &&
                         event->attr.type == header->ibs_fetch_type;
        if (takes_no_samples(event))
            continue;
        /* The hardware methods come first in the enum. */
        info->method = MIN(info->method, event->method);
        info->frequency = info->frequency ?: frequency_of(event);
        size_t used = strlen(names);
        const char *name = event->name ?: generic_event_name(event->attr.type, event->attr.config);
        if (!(event->sampler_name = sampler_name(header, event, name)))
            return fail_memory(error);
        if (name)
            snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", name);
    }
    info->event_names = intern(&header->strings, names);
    return info->event_names ? 0 : fail_memory(error);
}
