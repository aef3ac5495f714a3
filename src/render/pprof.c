/* pprof's format: a gzipped protocol buffer. Each call stack has the data that it waited for on top, so
 * pprof's flat view ranks data and its cumulative view code. */
#include "base/error.h"
#include "render/render.h"
#define ZLIB_CONST
#include <zlib.h>

/* Field numbers, from profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_DURATION = 10,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE,
};
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINE_FRAMES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2, NAME_MAX_BYTES = 4096 };

typedef VEC(uint8_t) message;

/* Fields may come in any order, so each string, function and location is written when it is first used. */
struct pprof {
    const struct stallmap_profile *profile;
    message whole;
    struct intern_pool texts;
    struct table strings, mappings, functions, locations; /* struct id_row */
    double scale;                                         /* from weights to the values that are written */
    bool has_latency, out_of_memory;
};

struct id_row {
    struct id_key {
        uint64_t first, second;
    } key;
};

static void put_varint(struct pprof *pprof, message *to, uint64_t value)
{
    do
        pprof->out_of_memory |= !vec_push(to, (uint8_t)(value | (value > 0x7f ? 0x80 : 0)));
    while (value >>= 7);
}

static void put_number(struct pprof *pprof, message *to, unsigned field, uint64_t value)
{
    put_varint(pprof, to, field << 3 | WIRE_NUMBER);
    put_varint(pprof, to, value);
}

static void put_bytes(struct pprof *pprof, message *to, unsigned field, const void *bytes, size_t size)
{
    put_varint(pprof, to, field << 3 | WIRE_BYTES);
    put_varint(pprof, to, size);
    pprof->out_of_memory |= !vec_append(to, bytes, size);
}

/* Frees `inner`. */
static void put_message(struct pprof *pprof, message *to, unsigned field, message *inner)
{
    put_bytes(pprof, to, field, inner->items, inner->count);
    vec_free(inner);
}

/* A message of two numbers, in its fields 1 and 2: a value type, a label or a line. */
static void put_pair(struct pprof *pprof, message *to, unsigned field, uint64_t first, uint64_t second)
{
    message pair = {0};
    put_number(pprof, &pair, 1, first);
    put_number(pprof, &pair, 2, second);
    put_message(pprof, to, field, &pair);
}

/* Ids count from 1, in order of first use. */
static uint64_t id_of(struct pprof *pprof, struct table *table, struct id_key key, bool *added)
{
    *added = false;
    const struct id_row *row = table_get(table, &key, added);
    pprof->out_of_memory |= !row;
    return row ? (uint64_t)(row - (const struct id_row *)table->rows) + 1 : 0;
}

/* pprof prints names as they are, so they are made safe for a terminal here. String 0 is the empty one. */
static uint64_t string_id(struct pprof *pprof, const char *untrusted)
{
    if (!untrusted || !*untrusted)
        return 0;
    char safe[NAME_MAX_BYTES];
    const char *text = intern(&pprof->texts, stallmap_printable(untrusted, safe, sizeof safe));
    pprof->out_of_memory |= !text;
    bool added;
    uint64_t id = id_of(pprof, &pprof->strings, (struct id_key){(uintptr_t)text, 0}, &added);
    if (added)
        put_bytes(pprof, &pprof->whole, PROFILE_STRING, safe, strlen(safe));
    return id;
}

/* Saying that it has every kind of name keeps pprof from looking for the binary. */
static uint64_t mapping_id(struct pprof *pprof, const char *module)
{
    bool added;
    uint64_t name = string_id(pprof, module),
             id = id_of(pprof, &pprof->mappings, (struct id_key){name, 0}, &added);
    if (!added)
        return id;
    message mapping = {0};
    put_number(pprof, &mapping, MAPPING_ID, id);
    put_number(pprof, &mapping, MAPPING_FILE, name);
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
        put_number(pprof, &mapping, field, true);
    put_message(pprof, &pprof->whole, PROFILE_MAPPING, &mapping);
    return id;
}

static uint64_t function_id(struct pprof *pprof, const struct frame *frame)
{
    bool added;
    uint64_t name = string_id(pprof, frame->function), file = string_id(pprof, frame->file),
             id = id_of(pprof, &pprof->functions, (struct id_key){name, file}, &added);
    if (!added)
        return id;
    message function = {0};
    put_number(pprof, &function, FUNCTION_ID, id);
    put_number(pprof, &function, FUNCTION_NAME, name);
    put_number(pprof, &function, FUNCTION_FILE, file);
    put_message(pprof, &pprof->whole, PROFILE_FUNCTION, &function);
    return id;
}

static uint64_t location_id(struct pprof *pprof, const void *identity, const struct location *code)
{
    bool added;
    uint64_t id = id_of(pprof, &pprof->locations, (struct id_key){(uintptr_t)identity, 0}, &added);
    if (!added)
        return id;
    message location = {0};
    put_number(pprof, &location, LOCATION_ID, id);
    put_number(pprof, &location, LOCATION_MAPPING, code->module ? mapping_id(pprof, code->module) : 0);
    put_number(pprof, &location, LOCATION_ADDRESS, code->offset);
    ARRAY_EACH (frame, code->frames, code->frame_count)
        put_pair(pprof, &location, LOCATION_LINE, function_id(pprof, frame), frame->line);
    put_message(pprof, &pprof->whole, PROFILE_LOCATION, &location);
    return id;
}

static uint64_t pseudo_location_id(struct pprof *pprof, const void *identity, struct frame frame,
                                   const char *name)
{
    frame.function = name;
    return location_id(pprof, identity, &(struct location){.frames = &frame, .frame_count = 1});
}

static void put_label(struct pprof *pprof, message *sample, const char *key, const char *text)
{
    if (text && *text)
        put_pair(pprof, sample, SAMPLE_LABEL, string_id(pprof, key), string_id(pprof, text));
}

static void put_stack(struct pprof *pprof, message *sample, const struct call_path *path)
{
    static const char cut[] = CUT_MARKER;
    const struct object *object = path->key.object;
    const char *marker = part_marker(path);
    if (object)
        put_number(pprof, sample, SAMPLE_LOCATION,
                   pseudo_location_id(pprof, object, object->site_count ? *object->site : (struct frame){0},
                                      data_frame_text(object).text));
    if (marker)
        put_number(pprof, sample, SAMPLE_LOCATION,
                   pseudo_location_id(pprof, marker, (struct frame){0}, marker));
    const struct stack_node innermost = {.caller = path->key.stack, .location = path->key.location},
                            *node = &innermost;
    for (size_t depth = 0; node && depth < PATH_FRAMES_MAX; node = node->caller, depth++)
        put_number(pprof, sample, SAMPLE_LOCATION, location_id(pprof, node->location, node->location));
    if (node || (path->key.stack && path->key.stack->cut))
        put_number(pprof, sample, SAMPLE_LOCATION, pseudo_location_id(pprof, cut, (struct frame){0}, cut));
}

/* `use` is the path's, or NULL. Its latency is divided among its paths as its samples are. */
static void put_sample(struct pprof *pprof, const struct call_path *path, const struct use *use)
{
    const struct object *object = path->key.object;
    double weight = pprof->profile->time.by_latency ? path->samples.weight : path->weight;
    message sample = {0};
    put_stack(pprof, &sample, path);
    put_number(pprof, &sample, SAMPLE_VALUE, path->samples.count);
    put_number(pprof, &sample, SAMPLE_VALUE, (uint64_t)fmin(round(weight * pprof->scale), 0x1p62));
    if (pprof->has_latency)
        put_number(pprof, &sample, SAMPLE_VALUE,
                   use ? (uint64_t)round((double)use->latency * fraction_of(use->samples, path->samples))
                       : 0);
    put_label(pprof, &sample, "kind", object ? stallmap_object_kind_name(object->kind) : NULL);
    put_label(pprof, &sample, "type", object && object->type ? object->type->name : NULL);
    put_label(pprof, &sample, "pattern", use ? pattern_name(use->behaviour.pattern) : NULL);
    put_message(pprof, &pprof->whole, PROFILE_SAMPLE, &sample);
}

static void put_samples(struct pprof *pprof)
{
    struct indexed_use {
        struct use_key key;
        const struct use *use;
    };
    struct table uses = TABLE_OF(struct indexed_use, key);
    VEC_EACH (use, &pprof->profile->uses) {
        struct indexed_use *row = TABLE_GET(&uses, &use->key);
        if ((pprof->out_of_memory |= !row))
            break;
        row->use = use;
    }
    VEC_EACH (path, &pprof->profile->paths) {
        const struct indexed_use *row =
            table_find(&uses, &(struct use_key){path->key.object, path->key.location});
        put_sample(pprof, path, row ? row->use : NULL);
    }
    table_free(&uses);
}

static void put_value_type(struct pprof *pprof, const char *type, const char *unit)
{
    uint64_t name = string_id(pprof, type);
    put_pair(pprof, &pprof->whole, PROFILE_SAMPLE_TYPE, name, string_id(pprof, unit));
}

static void put_comments(struct pprof *pprof, const message_list *messages)
{
    VEC_EACH (text, messages)
        put_number(pprof, &pprof->whole, PROFILE_COMMENT, string_id(pprof, *text));
}

static void put_profile(struct pprof *pprof)
{
    const struct stallmap_profile *profile = pprof->profile;
    const struct totals_entry *totals = &profile->totals;
    const char *weight_name = samples_time(profile)      ? "cpu"
                              : profile->time.by_latency ? "operations"
                                                         : share_noun(profile);
    pprof->scale = profile->time.known ? profile->time.seconds * (double)SECOND / profile->time.total : 1;
    pprof->has_latency = profile->hardware.with_latency;
    put_bytes(pprof, &pprof->whole, PROFILE_STRING, "", 0);
    put_value_type(pprof, "samples", "count");
    put_value_type(pprof, weight_name, samples_time(profile) ? "nanoseconds" : "count");
    if (pprof->has_latency)
        put_value_type(pprof, "latency", "cycles");
    put_number(pprof, &pprof->whole, PROFILE_DEFAULT_TYPE,
               string_id(pprof, profile->time.by_latency ? "latency" : weight_name));
    put_number(pprof, &pprof->whole, PROFILE_DURATION, totals->elapsed);
    if (totals->lost)
        put_number(pprof, &pprof->whole, PROFILE_COMMENT,
                   string_id(pprof, phrase("%s samples were lost.", count_text(totals->lost).text).text));
    put_comments(pprof, &profile->warnings);
    put_comments(pprof, &profile->notes);
    /* pprof takes the first mapping for the program. */
    if (profile->run.command)
        mapping_id(pprof, file_name_of(profile->run.command));
    put_samples(pprof);
}

static bool put_gzipped(const message *whole, FILE *out)
{
    enum { GZIP_WRAPPER = 16, MEMORY_LEVEL = 8 };
    z_stream stream = {.next_in = whole->items, .avail_in = (uInt)whole->count};
    int status = whole->count > UINT32_MAX
                     ? Z_MEM_ERROR
                     : deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
                                    MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    while (status == Z_OK) {
        uint8_t packed[1 << 14];
        stream.next_out = packed;
        stream.avail_out = sizeof packed;
        status = deflate(&stream, Z_FINISH);
        fwrite(packed, 1, sizeof packed - stream.avail_out, out);
    }
    deflateEnd(&stream);
    return status == Z_STREAM_END;
}

int write_pprof(const struct stallmap_profile *profile, FILE *out, struct stallmap_error *error)
{
    struct pprof pprof = {.profile = profile};
    struct table *tables[] = {&pprof.strings, &pprof.mappings, &pprof.functions, &pprof.locations};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        *tables[i] = TABLE_OF(struct id_row, key);
    put_profile(&pprof);
    bool written = !pprof.out_of_memory && put_gzipped(&pprof.whole, out);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        table_free(tables[i]);
    intern_pool_free(&pprof.texts);
    vec_free(&pprof.whole);
    return written ? 0 : fail_memory(error);
}
