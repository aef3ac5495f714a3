/* Finds one event: takes its text apart and asks the sources in their order. */
#include "events/cha.h"
#include "events/resolver.h"

static const struct name_source {
    const char *name;
    int (*find)(struct lookup *lookup, const char *name);
} sources[] = {{"generic", generic_find}, {"sysfs", sysfs_find},     {"portable", portable_find},
               {"mesh", cha_find},        {"catalog", catalog_find}, {"builtin", builtin_find}};

static int find_name(struct lookup *lookup, const char *name)
{
    int status = 0;
    for (size_t i = 0; !status && i < COUNT_OF(sources); i++) {
        lookup->source = sources[i].name;
        status = sources[i].find(lookup, name);
    }
    return status;
}

/* libpfm's names for the fields of the control register. */
static const char *term_of_modifier(const char *key)
{
    static const char *const names[][2] = {{"c", "cmask"}, {"i", "inv"},      {"e", "edge"},
                                           {"t", "any"},   {"intx", "in_tx"}, {"intxcp", "in_tx_cp"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (same_word(key, names[i][0]))
            return names[i][1];
    return key;
}

static int add_modifier(struct lookup *lookup, char *word)
{
    int status = modifiers_add(&lookup->modifiers, word, lookup->libpfm_style, lookup->error);
    if (status)
        return status;
    const char *key = strsep(&word, "=");
    struct term term = {.key = term_of_modifier(key), .value = word, .replaces = true};
    if (!term.value && term.key == key && !cha_filter(key))
        return fail(lookup->error, EINVAL,
                    "'%s' is no modifier: those are u, k, h, G, H, I, p, P, S, D, e and W, or TERM=VALUE",
                    key);
    return vec_push(&lookup->terms, term) ? 0 : fail_memory(lookup->error);
}

static int add_modifiers(struct lookup *lookup, char *text)
{
    while (text)
        TRY(add_modifier(lookup, strsep(&text, ":")));
    return 0;
}

/* Tries "A:B:C" as the names A.B.C, A.B and A. Leaves `*rest` at what follows the one that is known. */
static int find_longest(struct lookup *lookup, char *text, bool two_names, char **rest)
{
    char name[LONGEST_EVENT + 1];
    size_t length = strlen(text);
    for (size_t i = 0; i <= length; i++)
        name[i] = (char)(text[i] == ':' ? '.' : text[i]);
    /* Asking every source for "cycles.u" would make the commonest names slow. */
    for (size_t end = two_names ? length : strcspn(text, ":"); end > 0; end--) {
        if (text[end] && text[end] != ':')
            continue;
        name[end] = '\0';
        int status = strchr(name, '=') ? 0 : find_name(lookup, name);
        if (status) {
            *rest = text[end] ? text + end + 1 : NULL;
            return status;
        }
    }
    return 0;
}

/* Whether the word after the first colon is a unit mask or a tracepoint, and not a modifier. */
static bool has_second_name(const char *second)
{
    char word[LONGEST_EVENT + 1];
    struct modifiers scratch = {0};
    snprintf(word, sizeof word, "%.*s", (int)strcspn(second, ":"), second);
    return !strchr(word, '=') && !cha_filter(word) && !modifiers_add(&scratch, word, false, NULL);
}

static int fail_unknown(struct lookup *lookup, const char *head, const char *second)
{
    struct stallmap_events *events = lookup->events;
    if (!second)
        return fail_unknown_event(events, head, lookup->error);
    const char *name = keep(events, "%s:%.*s", head, (int)strcspn(second, ":"), second);
    int status = fail_unknown_event(events, name, lookup->error);
    bool like_tracepoint = !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_:*?")];
    if (status == -ENOENT && like_tracepoint && !tracefs_folder(events) && !events->foreign)
        return fail(lookup->error, ENOENT,
                    "there is no event '%s'; a tracepoint needs tracefs mounted on /sys/kernel/tracing and "
                    "readable, which usually takes root",
                    name);
    return status;
}

static int find_tracepoint(struct lookup *lookup, const char *subsystem, char *second, char **rest)
{
    char name[LONGEST_EVENT + 1];
    size_t length = strcspn(second, ":");
    snprintf(name, sizeof name, "%.*s", (int)length, second);
    int status = tracepoint_find(lookup, subsystem, name);
    if (status > 0)
        *rest = second[length] ? second + length + 1 : NULL;
    return status;
}

/* A name spelled with a dot is first the vendor's; with a colon it is first libpfm's. */
static int find_plain(struct lookup *lookup, char *text)
{
    char head[LONGEST_EVENT + 1];
    char *colon = strchr(text, ':'), *after = colon ? colon + 1 : NULL;
    char *rest = after; /* the modifiers, once the name is found */
    snprintf(head, sizeof head, "%.*s", (int)strcspn(text, ":"), text);
    bool two_names = after && has_second_name(after);
    lookup->libpfm_style = two_names || strchr(text, '=');
    int status = two_names ? find_tracepoint(lookup, head, after, &rest) : 0, libpfm_status = 0;
    struct stallmap_error libpfm_error;
    if (!status && two_names) {
        /* libpfm may know the event yet lack a unit mask that a catalogue has. */
        struct lookup trial = *lookup;
        trial.error = &libpfm_error;
        libpfm_status = libpfm_find(&trial, NULL, text);
        if (libpfm_status > 0) {
            lookup->modifiers = trial.modifiers;
            return 1;
        }
    }
    if (!status)
        status = find_longest(lookup, text, two_names, &rest);
    TRY(status);
    if (libpfm_status < 0 && rest == after)
        return fail(lookup->error, -libpfm_status, "%s", libpfm_error.message);
    if (status)
        return add_modifiers(lookup, rest);
    status = sysfs_find_absent(lookup, head);
    if (status)
        return add_modifiers(lookup, after);
    status = two_names ? 0 : libpfm_find(lookup, NULL, text);
    return status ? status : fail_unknown(lookup, head, two_names ? after : NULL);
}

static int find_alias(struct lookup *lookup, const char *name)
{
    int status = find_name(lookup, name);
    if (!status)
        status = sysfs_find_absent(lookup, name);
    return status ? status : libpfm_find(lookup, NULL, name);
}

/* PMUs that some machines have, as opposed to typing errors. */
static bool is_known_pmu(const char *name)
{
    static const char *const patterns[] = {
        "cpu_core", "cpu_atom", "cpu_lowpower", "cstate_*", "power",   "power_core", "msr",
        "uncore_*", "amd_*",    "ibs_*",        "arm_*",    "intel_*", NULL};
    return matches_any(name, patterns);
}

static bool is_intel_box(struct stallmap_events *events, const char *name)
{
    static const char *const boxes[] = {"cha",  "imc",  "upi",  "iio", "irp", "m2m", "m3upi", "m2pcie", "pcu",
                                        "ubox", "cbox", "sbox", "qpi", "ha",  "arb", "clock", "b2cmi",  NULL};
    return matches_any(keep(events, "%.*s", (int)strcspn(name, "_"), name), boxes);
}

static bool is_event_name(const struct lookup *lookup, const struct term *term)
{
    uint64_t number;
    if (term->value)
        return same_word(term->key, "event") && *term->value > '9' && !number_parse(term->value, &number);
    return !pmu_has_term(lookup->only.items[0], term->key) && !cha_filter(term->key);
}

static int find_on_pmus(struct lookup *lookup)
{
    VEC_EACH (term, &lookup->terms) {
        if (!is_event_name(lookup, term))
            continue;
        const char *name = term->value ? term->value : term->key;
        memmove(term, term + 1, (size_t)(lookup->terms.items + --lookup->terms.count - term) * sizeof *term);
        int status = find_alias(lookup, name);
        if (status)
            return status;
        struct suggestions close = {.wanted = name};
        struct pmu *pmu = lookup->only.items[0];
        VEC_EACH (field, &pmu->fields)
            suggestions_offer(&close, field->name);
        if (close.count)
            return fail(lookup->error, ENOENT, "%s has no term '%s'%s", pmu->name, name,
                        suggestions_text(&close));
        return fail_unknown_event(lookup->events, name, lookup->error);
    }
    lookup->source = "terms";
    return lookup_add_terms(lookup, "*", "", 1);
}

/* PMU/TERMS/ or NAME/TERMS/. */
static int find_with_terms(struct lookup *lookup, const char *head)
{
    struct stallmap_events *events = lookup->events;
    pmus_find(events, head, &lookup->only);
    if (!lookup->only.count && is_intel_box(events, head)) {
        head = keep(events, "uncore_%s", head);
        pmus_find(events, head, &lookup->only);
    }
    if (lookup->only.count)
        return find_on_pmus(lookup);
    if (is_known_pmu(head))
        return lookup_missing(lookup, "%s has no %s PMU", events->foreign ? "that CPU" : "this machine",
                              head);
    int status = find_alias(lookup, head);
    if (status)
        return status;
    struct suggestions close = {.wanted = head};
    pmus_cores(events);
    VEC_EACH (pmu, pmus_all(events))
        suggestions_offer(&close, (*pmu)->name);
    return fail(lookup->error, ENOENT, "there is no PMU or event '%s'%s", head, suggestions_text(&close));
}

static int find_slashed(struct lookup *lookup, char *text)
{
    char *terms = strchr(text, '/'), *end = strrchr(text, '/');
    if (terms == end)
        return fail(lookup->error, EINVAL, "the terms need a closing /");
    *terms++ = '\0';
    *end++ = '\0';
    TRY(terms_split(terms, &lookup->terms, lookup->error));
    TRY(find_with_terms(lookup, text));
    return add_modifiers(lookup, *end == ':' ? end + 1 : *end ? end : NULL);
}

static int apply_terms(struct lookup *lookup)
{
    struct resolved_event *event = lookup->event;
    VEC_EACH (given, &lookup->terms) {
        const struct term *filter = given->value ? NULL : cha_filter(given->key);
        if (same_word(given->key, "name") && given->value) {
            event->name = keep(lookup->events, "%s", given->value);
            continue;
        }
        VEC_EACH (part, &event->parts) {
            if (filter && !pmu_has_term(part->layout, "filter_state"))
                return fail(lookup->error, EINVAL,
                            "%s applies only to the CHAs of Skylake-SP and Cascade Lake", given->key);
            TRY(term_apply(part->layout, filter ? filter : given, &part->attr, lookup->error));
        }
    }
    return 0;
}

int lookup_event(struct lookup *lookup, char *text)
{
    char *table_end = strstr(text, "::");
    if (strncasecmp(text, "mem:", 4) == 0) {
        text += 4;
        TRY(breakpoint_parse(lookup, &text));
        TRY(add_modifiers(lookup, text));
    } else if (strchr(text, '/')) {
        TRY(find_slashed(lookup, text));
    } else if (table_end) {
        *table_end = '\0';
        lookup->libpfm_style = true;
        TRY(libpfm_find(lookup, text, table_end + 2));
    } else {
        TRY(find_plain(lookup, text));
    }
    TRY(apply_terms(lookup));
    cha_settle_filters(lookup);
    return 0;
}
