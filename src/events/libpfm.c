/* libpfm's tables, for this CPU or any other that it was built with. */
#include "events/platform.h"
#include "events/resolver.h"

#include <ctype.h>
#include <inttypes.h>
#include <perfmon/pfmlib.h>
#include <pthread.h>

/* perfmon/pfmlib_perf_event.h brings its own copy of the kernel's header, which clashes with the real one. */
struct perf_encoding {
    struct perf_event_attr *attr;
    char **canonical_name;
    size_t size;
    int index, cpu, flags, padding;
};

static VEC(pfm_pmu_info_t) tables;

/* libpfm encodes for other CPUs only if a variable is set while it starts. The program's environment must
 * stay as it is, for its children's sake, and setenv could free it under another thread. So libpfm sees a
 * copy, which is never freed. */
static void start_libpfm(void)
{
    static char setting[] = "LIBPFM_ENCODE_INACTIVE=1";
    static VEC(char *) copy;
    char **original = environ;
    bool copied = vec_push(&copy, setting);
    for (char **variable = original; variable && *variable; variable++)
        copied = copied && vec_push(&copy, *variable);
    if (copied && vec_push(&copy, NULL))
        environ = copy.items;
    int status = pfm_initialize();
    environ = original;
    /* A newer library has more tables than this header's PFM_PMU_MAX. */
    for (int id = 0; status == PFM_SUCCESS && id < 4096; id++) {
        pfm_pmu_info_t table = {.size = sizeof table};
        if (pfm_get_pmu_info((pfm_pmu_t)id, &table) == PFM_SUCCESS && !vec_push(&tables, table))
            break;
    }
}

static void need_libpfm(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libpfm);
}

static int table_named(const char *name, const pfm_pmu_info_t **found, struct stallmap_error *error)
{
    struct suggestions close = {.wanted = name};
    VEC_EACH (table, &tables) {
        if (same_word(table->name, name)) {
            *found = table;
            return 0;
        }
        suggestions_offer(&close, table->name);
    }
    return fail(error, ENOENT, "libpfm %d.%d has no table '%s'%s", PFM_MAJ_VERSION(pfm_get_version()),
                PFM_MIN_VERSION(pfm_get_version()), name, suggestions_text(&close));
}

static size_t length_without_number(const char *name)
{
    size_t length = strlen(name);
    while (length && isdigit((unsigned char)name[length - 1]))
        length--;
    return length;
}

/* "uncore_cha_3" for skx_unc_cha3, or "uncore_cha" without the number. */
static const char *uncore_pmu(struct stallmap_events *events, const char *table, bool numbered)
{
    static const char *const renamed[][2] = {{"cbo", "cbox"}, {"sbo", "sbox"}, {"ubo", "ubox"}};
    const char *box = strstr(table, "_unc_");
    if (!box)
        return strstr(table, "rapl")  ? "power"
               : strstr(table, "_l3") ? "amd_l3"
               : strstr(table, "_nb") ? "amd_nb"
                                      : "uncore";
    box += strlen("_unc_");
    size_t length = length_without_number(box);
    const char *number = numbered ? box + length : "", *kind = keep(events, "%.*s", (int)length, box);
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (strcmp(kind, renamed[i][0]) == 0)
            kind = renamed[i][1];
    return keep(events, "uncore_%s%s%s", kind, *number ? "_" : "", number);
}

/* The core PMU that the table is for, "" for an uncore or generic table of this CPU, or NULL. */
static const char *role_of(struct stallmap_events *events, const pfm_pmu_info_t *table)
{
    const struct cpu_identity *cpu = events_cpu(events);
    for (const struct platform *row = NULL; (row = platform_next(cpu, row));) {
        if (row->libpfm && strcmp(table->name, row->libpfm) == 0)
            return row->pmu ? row->pmu : "cpu";
        if (row->libpfm_uncore && starts_with(table->name, row->libpfm_uncore) &&
            starts_with(table->name + strlen(row->libpfm_uncore), "_unc_"))
            return "";
    }
    bool detected = table->is_present && !events->foreign && machine_is_live(events->machine);
    if (table->type != PFM_PMU_TYPE_OS_GENERIC && !detected)
        return NULL;
    return table->type == PFM_PMU_TYPE_CORE ? "cpu" : "";
}

static const char *pmu_of(struct stallmap_events *events, const pfm_pmu_info_t *table, bool numbered)
{
    if (table->type == PFM_PMU_TYPE_UNCORE)
        return uncore_pmu(events, table->name, numbered);
    const char *role = role_of(events, table);
    return role && *role ? role : "cpu";
}

/* The boxes of one kind have the same events, so the first stands for all. */
static bool is_later_box(const pfm_pmu_info_t *table)
{
    return strstr(table->name, "_unc_") &&
           strtol(table->name + length_without_number(table->name), NULL, 10) > 0;
}

struct known_event {
    const pfm_pmu_info_t *table;
    pfm_os_t layer;
    pfm_event_info_t info;
    VEC(pfm_event_attr_info_t) attributes;
};

static bool read_attributes(struct known_event *event)
{
    event->attributes.count = 0;
    for (int i = 0; i < event->info.nattrs; i++) {
        pfm_event_attr_info_t attribute = {.size = sizeof attribute};
        if (pfm_get_event_attr_info(event->info.idx, i, event->layer, &attribute) == PFM_SUCCESS &&
            !vec_push(&event->attributes, attribute))
            return false;
    }
    return true;
}

static bool read_event(const pfm_pmu_info_t *table, int index, struct known_event *event)
{
    event->table = table;
    /* The perf layer would look for an uncore PMU in the real /sys. */
    event->layer = table->type == PFM_PMU_TYPE_UNCORE ? PFM_OS_NONE : PFM_OS_PERF_EVENT_EXT;
    event->info = (pfm_event_info_t){.size = sizeof event->info};
    return index >= 0 && pfm_get_event_info(index, event->layer, &event->info) == PFM_SUCCESS &&
           event->info.pmu == table->pmu && read_attributes(event);
}

static const pfm_event_attr_info_t *attribute_named(const struct known_event *event, const char *word)
{
    size_t length = strcspn(word, "=");
    VEC_EACH (attribute, &event->attributes)
        if (strlen(attribute->name) == length && strncasecmp(attribute->name, word, length) == 0 &&
            !(word[length] && attribute->type == PFM_ATTR_UMASK))
            return attribute;
    return NULL;
}

static const char *unit_masks_of(struct stallmap_events *events, const struct known_event *event)
{
    const char *text = "";
    VEC_EACH (attribute, &event->attributes) {
        if (strlen(text) > 400)
            return keep(events, "%s and more", text);
        if (attribute->type == PFM_ATTR_UMASK)
            text = keep(events, "%s%s%s", text, *text ? ", " : "", attribute->name);
    }
    return text;
}

static int fail_unknown_word(struct lookup *lookup, const struct known_event *event, const char *word)
{
    if (strncasecmp(word, "precise", 7) == 0)
        return fail(lookup->error, EINVAL, "%s does not support precise sampling", event->info.name);
    if (strchr(word, '=') || !word[1])
        return fail(lookup->error, EINVAL, "%s::%s does not take the modifier '%s'", event->table->name,
                    event->info.name, word);
    struct suggestions close = {.wanted = word};
    VEC_EACH (attribute, &event->attributes)
        suggestions_offer(&close, attribute->name);
    const char *advice = suggestions_text(&close), *masks = unit_masks_of(lookup->events, event);
    if (!*advice && *masks)
        advice = keep(lookup->events, "; it has %s", masks);
    return fail(lookup->error, ENOENT, "%s::%s has no unit mask '%s'%s", event->table->name, event->info.name,
                word, advice);
}

static int fail_encoding(struct lookup *lookup, const struct known_event *event, int code)
{
    const char *name = event->info.name;
    switch (code) {
    case PFM_ERR_UMASK:
        return fail(lookup->error, EINVAL, "%s needs a unit mask: %s", name,
                    unit_masks_of(lookup->events, event));
    case PFM_ERR_FEATCOMB:
        return fail(lookup->error, EINVAL,
                    "these unit masks of %s cannot be combined; count them as separate events", name);
    case PFM_ERR_ATTR:
        return fail(lookup->error, EINVAL,
                    "%s does not take these modifiers together, or with this unit mask", name);
    case PFM_ERR_ATTR_VAL:
        return fail(lookup->error, EINVAL, "a modifier's value is out of range");
    case PFM_ERR_ATTR_SET:
        return fail(lookup->error, EINVAL,
                    "a modifier is given two values, or one that the unit mask already sets");
    default:
        return fail(lookup->error, EINVAL, "libpfm says: %s", pfm_strerror(code));
    }
}

/* Builds libpfm's string from the words that are for the hardware. The rest become the lookup's modifiers. */
static int spell_event(struct lookup *lookup, const struct known_event *event, const char *written,
                       const char **text)
{
    *text = keep(lookup->events, "%s::%s", event->table->name, event->info.name);
    for (const char *at = written + strcspn(written, ":."); *at; at += 1 + strcspn(at + 1, ":.")) {
        char word[LONGEST_EVENT + 1];
        snprintf(word, sizeof word, "%.*s", (int)strcspn(at + 1, ":."), at + 1);
        if (!*word)
            return fail(lookup->error, EINVAL, "a unit mask or modifier is empty");
        const pfm_event_attr_info_t *attribute = attribute_named(event, word);
        bool unit_mask = attribute ? attribute->type == PFM_ATTR_UMASK : isdigit((unsigned char)*word);
        /* After a dot, an unknown word such as PS is a wrong unit mask and not two of perf's letters. */
        int taken = unit_mask || (*at == '.' && !attribute)
                        ? 0
                        : modifiers_add(&lookup->modifiers, word, lookup->libpfm_style, lookup->error);
        TRY(taken);
        if (taken && strncasecmp(word, "precise", 7) != 0)
            continue;
        if (!attribute && !unit_mask)
            return fail_unknown_word(lookup, event, word);
        *text = keep(lookup->events, "%s:%s", *text, word);
    }
    return 0;
}

static int encode(struct lookup *lookup, const struct known_event *event, const char *text,
                  struct perf_event_attr *attr)
{
    const uint64_t kernels_bits = 0x530000;
    uint64_t codes[16] = {0};
    /* With room for a newer libpfm's idea of the struct. */
    union {
        struct perf_event_attr attr;
        char room[512];
    } wide = {.room = {0}};
    struct perf_encoding core = {.attr = &wide.attr, .size = sizeof core, .cpu = -1};
    pfm_pmu_encode_arg_t uncore = {.codes = codes, .size = sizeof uncore, .count = COUNT_OF(codes)};
    bool raw = event->layer == PFM_OS_NONE;
    int code =
        pfm_get_os_event_encoding(text, PFM_PLM0 | PFM_PLM3, event->layer, raw ? (void *)&uncore : &core);
    if (code != PFM_SUCCESS)
        return fail_encoding(lookup, event, code);
    if (strcasestr(text, ":cpu="))
        return fail(lookup->error, EINVAL, "choose CPUs where the event is opened, not with cpu=");
    *attr = wide.attr;
    if (raw) {
        attr->config = starts_with(event->table->name, "amd64") ? codes[0] & ~kernels_bits : codes[0];
        attr->config1 = codes[1] | codes[2] << 32;
    }
    return 0;
}

/* For a table that is generic or another CPU's. */
static int add_unplaced(struct lookup *lookup, const char *pmu, bool uncore,
                        const struct perf_event_attr *attr)
{
    struct event_part *part = lookup_add_part(lookup, NULL);
    if (!part)
        return fail_memory(lookup->error);
    part->pmu = attr->type == PERF_TYPE_SOFTWARE     ? "software"
                : attr->type == PERF_TYPE_TRACEPOINT ? "tracepoint"
                                                     : pmu;
    part->uncore = part->type_is_unknown = uncore;
    part->attr.type = attr->type;
    part->attr.config = attr->config;
    part->attr.config1 = attr->config1;
    part->attr.sample_period = attr->sample_period;
    part->attr.freq = attr->freq;
    return 1;
}

static int add_event(struct lookup *lookup, const struct known_event *event, bool prefixed,
                     const char *written)
{
    struct stallmap_events *events = lookup->events;
    const pfm_pmu_info_t *table = event->table;
    bool uncore = table->type == PFM_PMU_TYPE_UNCORE;
    const char *text, *role = role_of(events, table), *pmu = pmu_of(events, table, prefixed);
    struct perf_event_attr attr = {0};
    if (!lookup_allows(lookup, pmu))
        return 0;
    TRY(spell_event(lookup, event, written, &text));
    TRY(encode(lookup, event, text, &attr));
    if (!role)
        lookup->event->missing =
            keep(events, "libpfm's table %s is not for the CPU %s", table->name, events_cpu(events)->id);
    if (!role || table->type == PFM_PMU_TYPE_OS_GENERIC)
        return add_unplaced(lookup, pmu, uncore, &attr);
    int status = lookup_add_terms(lookup, pmu,
                                  keep(events, "config=%llu,config1=%llu,%s=%llu", attr.config, attr.config1,
                                       attr.freq ? "freq" : "period", attr.sample_period),
                                  1);
    TRY(status);
    return status || lookup->event->parts.count ? 1
                                                : lookup_missing(lookup, "this machine has no %s PMU", pmu);
}

static int find_in_table(struct lookup *lookup, const pfm_pmu_info_t *table, bool prefixed,
                         const char *written)
{
    char name[LONGEST_EVENT + 64];
    struct known_event event = {0};
    snprintf(name, sizeof name, "%s::%.*s", table->name, (int)strcspn(written, ":."), written);
    int status =
        read_event(table, pfm_find_event(name), &event) ? add_event(lookup, &event, prefixed, written) : 0;
    vec_free(&event.attributes);
    return status;
}

static int fail_unknown_in(struct lookup *lookup, const pfm_pmu_info_t *table, const char *name)
{
    struct suggestions close = {.wanted = name};
    struct known_event event = {0};
    for (int index = table->first_event; read_event(table, index, &event); index = pfm_get_event_next(index))
        suggestions_offer(&close, event.info.name);
    vec_free(&event.attributes);
    return fail(lookup->error, ENOENT, "libpfm's table %s has no event '%s'%s", table->name, name,
                suggestions_text(&close));
}

/* Searches this CPU's own core tables, or its others. The first that knows the name answers, and on a hybrid
 * CPU each core type does. */
static int find_in_tables(struct lookup *lookup, const char *written, bool of_core)
{
    int found = 0;
    VEC_EACH (table, &tables) {
        const char *role = is_later_box(table) ? NULL : role_of(lookup->events, table);
        bool own_core = role && *role && strcmp(table->name, "ix86arch") != 0;
        /* The generic table's short names are our own generic ones. */
        bool repeats = table->type == PFM_PMU_TYPE_OS_GENERIC && strncasecmp(written, "PERF_COUNT_", 11) != 0;
        if (!role || repeats || own_core != of_core || (found && !starts_with(role, "cpu_")))
            continue;
        int status = find_in_table(lookup, table, false, written);
        TRY(status);
        found |= status;
    }
    return found;
}

int libpfm_find(struct lookup *lookup, const char *table_name, const char *written)
{
    need_libpfm();
    lookup->source = "libpfm";
    if (table_name) {
        const pfm_pmu_info_t *table;
        TRY(table_named(table_name, &table, lookup->error));
        int status = find_in_table(lookup, table, true, written);
        return status ? status
                      : fail_unknown_in(lookup, table,
                                        keep(lookup->events, "%.*s", (int)strcspn(written, ":."), written));
    }
    int found = find_in_tables(lookup, written, true);
    return found ? found : find_in_tables(lookup, written, false);
}

static int list_event(const struct listing *listing, const struct known_event *event, bool prefixed)
{
    struct stallmap_events *events = listing->events;
    const pfm_pmu_info_t *table = event->table;
    AUTO_VEC VEC(struct stallmap_unit_mask) masks = {0};
    VEC_EACH (attribute, &event->attributes) {
        struct stallmap_unit_mask mask = {attribute->name, attribute->desc, attribute->is_dfl,
                                          attribute->is_precise};
        if (attribute->type == PFM_ATTR_UMASK && !vec_push(&masks, mask))
            events->out_of_memory = true;
    }
    return listing_offer(listing, (struct stallmap_event_info){
                                      .name = prefixed ? keep(events, "%s::%s", table->name, event->info.name)
                                                       : event->info.name,
                                      .pmu = pmu_of(events, table, prefixed),
                                      .source = "libpfm",
                                      .description = event->info.desc,
                                      .definition = keep(events, "code=0x%" PRIx64, event->info.code),
                                      .unit_masks = masks.items,
                                      .unit_mask_count = masks.count,
                                      .precise = event->info.is_precise});
}

static int list_table(const struct listing *listing, const pfm_pmu_info_t *table, bool prefixed)
{
    struct known_event event = {0};
    int status = 0;
    for (int index = table->first_event; status >= 0 && read_event(table, index, &event);
         index = pfm_get_event_next(index))
        status = list_event(listing, &event, prefixed);
    vec_free(&event.attributes);
    return status;
}

int libpfm_list(const struct listing *listing, const char *table_name)
{
    need_libpfm();
    if (table_name) {
        const pfm_pmu_info_t *table;
        TRY(table_named(table_name, &table, listing->error));
        return list_table(listing, table, true);
    }
    VEC_EACH (table, &tables)
        if (table->type != PFM_PMU_TYPE_OS_GENERIC && !is_later_box(table) && role_of(listing->events, table))
            TRY(list_table(listing, table, false));
    return 0;
}
