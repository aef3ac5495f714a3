/* Turns one entry of a catalogue, in Intel's dialect or the kernel's, into terms. */
#include "base/text.h"
#include "events/catalog.h"
#include "events/platform.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

const char *entry_text(const json_t *entry, const char *key)
{
    const char *text = json_string_value(json_object_get(entry, key));
    return text ? text : "";
}

/* A list such as "0xB7, 0xBB" gives alternatives, of which the first will do. */
static bool read_number(const json_t *value, uint64_t *number)
{
    *number = (uint64_t)json_integer_value(value);
    if (!json_is_string(value))
        return !value || json_is_null(value) || json_is_integer(value);
    char first[32];
    const char *text = json_string_value(value) + strspn(json_string_value(value), " ");
    size_t length = strcspn(text, ", ");
    snprintf(first, sizeof first, "%.*s", (int)length, text);
    const char *rest = text + length + strspn(text + length, " ");
    return !*text || (length < sizeof first && (!*rest || *rest == ',') && number_parse(first, number));
}

uint64_t entry_number(const json_t *entry, const char *key)
{
    uint64_t number;
    return read_number(json_object_get(entry, key), &number) ? number : 0;
}

double entry_scale(const json_t *entry, const char **unit)
{
    USE_C_LOCALE();
    char *end;
    double scale = strtod(entry_text(entry, "ScaleUnit"), &end);
    *unit = end + strspn(end, " ");
    return isnormal(scale) ? scale : 1;
}

/* Where the kernel's name is not the unit's own. The first row that fits wins. */
static const struct unit_name {
    const char *unit, *pmu, *intel_models;
} unit_names[] = {
    {"core", "cpu", NULL},
    {"CBO", "uncore_cbox", NULL},
    {"HAC_CBO", "uncore_hac_cbox", NULL},
    {"SBO", "uncore_sbox", NULL},
    {"QPI LL", "uncore_qpi", NULL},
    {"UPI LL", "uncore_upi", NULL},
    {"iMPH-U", "uncore_arb", NULL},
    {"iMC_DCLK", "uncore_imc", NULL},
    {"MCHBM", "uncore_hbm", NULL},
    {"MDF", "uncore_mdf_sbo", "ad-af b6 dd"},
    {"CLOCK", "uncore_cbox_0", "2a 3a 3c 3d 45-47 4e 5e 8e 9e a5 a6"},
    {"CLOCK", "uncore_cncu", "aa ac b5 c5 c6"},
    {"L3PMC", "amd_l3", NULL},
    {"DFPMC", "amd_df", NULL},
    {"UMCPMC", "amd_umc", NULL},
};

const char *entry_pmu(struct stallmap_events *events, const struct catalog_file *file, const json_t *entry)
{
    const char *unit = entry_text(entry, "Unit");
    if (!*unit)
        return file->pmu ? file->pmu : "cpu";
    if (same_word(unit, "NCU"))
        unit = "CLOCK";
    for (const struct unit_name *row = unit_names; row < unit_names + COUNT_OF(unit_names); row++)
        if (same_word(unit, row->unit) &&
            (!row->intel_models || is_intel_model(events_cpu(events), row->intel_models)))
            return row->pmu;
    /* "hisi_sccl,ddrc" stands for hisi_sccl1_ddrc0 and its like. */
    char lower[64] = "";
    for (size_t i = 0; unit[i] && i < sizeof lower - 1; i++)
        lower[i] = (char)(unit[i] == ',' ? '*' : tolower((unsigned char)unit[i]));
    bool is_box = events_cpu(events)->vendor == VENDOR_INTEL && !starts_with(lower, "cpu");
    return keep(events, "%s%s%s", is_box ? "uncore_" : "", lower, strchr(unit, ',') ? "[0-9]*" : "");
}

bool entry_lacks_driver(const json_t *entry)
{
    const char *unit = entry_text(entry, "Unit");
    return same_word(unit, "M2HBM") || same_word(unit, "CHACMS");
}

static void add_term(struct catalog_event *event, const char *key, uint64_t value)
{
    size_t used = strlen(event->terms);
    if (value)
        snprintf(event->terms + used, sizeof event->terms - used, "%s%s=0x%" PRIx64, used ? "," : "", key,
                 value);
}

/* Fields whose value is a term's. */
static const char *const plain_fields[][2] = {
    {"ConfigCode", "config"},       {"CounterMask", "cmask"},   {"Invert", "inv"},
    {"EdgeDetect", "edge"},         {"AnyThread", "any"},       {"Equal", "eq"},
    {"PortMask", "ch_mask"},        {"FCMask", "fc_mask"},      {"RdWrMask", "rdwrmask"},
    {"EnAllCores", "enallcores"},   {"SliceId", "sliceid"},     {"ThreadMask", "threadmask"},
    {"EnAllSlices", "enallslices"}, {"EventidCode", "eventid"}, {"NodeType", "type"}};

static int check_number(const struct catalog_file *file, const json_t *entry, const char *key,
                        struct stallmap_error *error)
{
    uint64_t number;
    if (read_number(json_object_get(entry, key), &number))
        return 0;
    return fail(error, EINVAL, "%s: the %s of %s is '%s', which is not a number", file->path, key,
                entry_text(entry, "EventName"), entry_text(entry, key));
}

struct selector {
    uint64_t event, umask;
};

/* The kernel knows the first two fixed counters by their architectural events, not by Intel's stand-in codes.
 */
static void translate_fixed(const json_t *entry, struct selector *selector)
{
    static const struct {
        const char *name;
        struct selector selector;
    } fixed[] = {{"INST_RETIRED.ANY", {0xc0, 0}},
                 {"CPU_CLK_UNHALTED.THREAD", {0x3c, 0}},
                 {"CPU_CLK_UNHALTED.THREAD_ANY", {0x3c, 0}},
                 {"CPU_CLK_UNHALTED.CORE", {0x3c, 0}},
                 {"CPU_CLK_UNHALTED.REF", {0, 3}}};
    if (selector->event && strncasecmp(entry_text(entry, "Counter"), "Fixed", 5) != 0)
        return;
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (same_word(entry_text(entry, "EventName"), fixed[i].name))
            *selector = fixed[i].selector;
}

/* A free-running counter has its own PMU, and the kernel numbers it by type and index. */
static void translate_free_running(struct stallmap_events *events, const json_t *entry,
                                   struct catalog_event *event, struct selector *selector)
{
    const char *name = entry_text(entry, "EventName");
    uint64_t counter = entry_number(entry, "Counter");
    *selector = (struct selector){.event = 0xff};
    if (strcmp(event->pmu, "uncore_iio") == 0 && counter <= 16) {
        event->pmu = "uncore_iio_free_running";
        selector->umask = !counter ? 0x10 : counter <= 8 ? 0x20 + counter - 1 : 0x30 + counter - 9;
    } else if (starts_with(name, "UNC_MC") && isdigit((unsigned char)name[6])) {
        event->pmu = keep(events, "uncore_imc_free_running_%c", name[6]);
        selector->umask = strstr(name, "_RDCAS") ? 0x20 : strstr(name, "_WRCAS") ? 0x30 : 0x10;
    } else if (same_word(name, "UNC_M_CLOCKTICKS_FREERUN")) {
        event->pmu = "uncore_imc_free_running";
        selector->umask = 0x10;
    } else {
        event->refusal = "the catalogue does not give the kernel's number for this free-running counter";
    }
}

static void add_extra_register(struct stallmap_events *events, const json_t *entry,
                               struct catalog_event *event)
{
    uint64_t index = entry_number(entry, "MSRIndex"), value = entry_number(entry, "MSRValue");
    if (index == 0x1a6 || index == 0x1a7)
        add_term(event, "offcore_rsp", value);
    else if (index == 0x3f6 || index == 0x3f7)
        add_term(event, index == 0x3f6 ? "ldlat" : "frontend", value);
    else if (index)
        event->refusal =
            keep(events, "it needs the register 0x%" PRIx64 ", whose place in config1 is not known", index);
}

/* The kernel's Filter is a list of terms. Intel's is a remark, unless it names the second filter register. */
static void add_filter(const json_t *entry, struct catalog_event *event)
{
    const char *filter = entry_text(entry, "Filter");
    size_t used = strlen(event->terms);
    if (strchr(filter, '='))
        snprintf(event->terms + used, sizeof event->terms - used, "%s%s", used ? "," : "", filter);
    else if (same_word(filter, "Filter1"))
        add_term(event, "config1", entry_number(entry, "FILTER_VALUE") << 32);
    if (strlen(event->terms) == sizeof event->terms - 1)
        event->refusal = "its Filter is too long";
}

int entry_translate(struct stallmap_events *events, const struct catalog_file *file, const json_t *entry,
                    struct catalog_event *event, struct stallmap_error *error)
{
    static const char *const coded_fields[] = {"EventCode", "UMask",    "UMaskExt",    "ExtSel",
                                               "MSRIndex",  "MSRValue", "FILTER_VALUE"};
    for (size_t i = 0; i < COUNT_OF(coded_fields); i++)
        TRY(check_number(file, entry, coded_fields[i], error));
    *event = (struct catalog_event){.pmu = entry_pmu(events, file, entry)};
    event->scale = entry_scale(entry, &event->unit);

    struct selector selector = {entry_number(entry, "EventCode") | entry_number(entry, "ExtSel") << 8,
                                entry_number(entry, "UMask")};
    selector.umask |= entry_number(entry, "UMaskExt") << 8;
    /* An I/O box has its port masks where others have the upper unit mask, which then only repeats them. */
    if (entry_number(entry, "PortMask") || entry_number(entry, "FCMask")) {
        selector.umask &= 0xff;
    } else if (strcmp(event->pmu, "uncore_iio") == 0) {
        add_term(event, "config", selector.umask >> 8 << 32);
        selector.umask &= 0xff;
    }
    if (starts_with(event->pmu, "cpu") && events_cpu(events)->vendor == VENDOR_INTEL)
        translate_fixed(entry, &selector);
    else if (same_word(entry_text(entry, "CounterType"), "FREERUN"))
        translate_free_running(events, entry, event, &selector);
    else if (same_word(entry_text(entry, "CounterType"), "FIXED") ||
             same_word(entry_text(entry, "Counter"), "FIXED"))
        selector = (struct selector){.event = 0xff};
    add_term(event, "event", selector.event);
    add_term(event, "umask", selector.umask);
    for (size_t i = 0; i < COUNT_OF(plain_fields); i++) {
        TRY(check_number(file, entry, plain_fields[i][0], error));
        add_term(event, plain_fields[i][1], entry_number(entry, plain_fields[i][0]));
    }
    add_extra_register(events, entry, event);
    add_filter(entry, event);
    if (!*event->terms)
        snprintf(event->terms, sizeof event->terms, "config=0");
    return 0;
}
