/* Term lists such as "event=0xd1,umask=1,inv", and where their bits go. */
#include "base/strings.h"
#include "events/resolver.h"

#include <inttypes.h>

#define SPACES " \t\r\n"

static char *unquoted(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || text[0] != '\'' || text[length - 1] != '\'')
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

int terms_split(char *text, term_list *terms, struct stallmap_error *error)
{
    for (bool more = *trim(text, SPACES); more;) {
        char *end = text;
        for (bool quoted = false; *end && (quoted || *end != ','); end++)
            quoted ^= *end == '\'';
        more = *end;
        *end = '\0';
        char *value = strchr(text, '=');
        if (value)
            *value++ = '\0';
        struct term term = {.key = trim(text, SPACES), .value = value ? unquoted(trim(value, SPACES)) : NULL};
        if (!*term.key)
            return fail(error, EINVAL, "a term has no name");
        if (!vec_push(terms, term))
            return fail_memory(error);
        text = end + 1;
    }
    return 0;
}

bool number_parse(const char *text, uint64_t *number)
{
    bool hexadecimal = strncasecmp(text, "0x", 2) == 0;
    const char *digits = hexadecimal ? text + 2 : text;
    errno = 0;
    *number = strtoull(digits, NULL, hexadecimal ? 16 : 10);
    return *digits && !digits[strspn(digits, hexadecimal ? "0123456789abcdefABCDEF" : "0123456789")] &&
           !errno;
}

static const struct pmu_field whole_words[] = {
    {"config", "config:0-63"}, {"config1", "config1:0-63"}, {"config2", "config2:0-63"}};

static const struct pmu_field *find_field(const struct pmu *pmu, const char *key)
{
    if (pmu)
        VEC_EACH (field, &pmu->fields)
            if (same_word(field->name, key))
                return field;
    for (size_t i = 0; i < COUNT_OF(whole_words); i++)
        if (same_word(whole_words[i].name, key))
            return &whole_words[i];
    /* Intel's tables say "counter mask" for the uncore's threshold too. */
    if (pmu && same_word(key, "cmask"))
        VEC_EACH (field, &pmu->fields)
            if (same_word(field->name, "thresh"))
                return field;
    return NULL;
}

static bool is_sampling_term(const char *key)
{
    return same_word(key, "period") || same_word(key, "freq");
}

bool pmu_has_term(const struct pmu *pmu, const char *key)
{
    return find_field(pmu, key) || is_sampling_term(key);
}

/* The bits of "config1:0-7,32" and the word that they are in; 0 if that is not such a place. */
static uint64_t place_parse(const char *place, struct perf_event_attr *attr, __u64 **word)
{
    *word = starts_with(place, "config:")    ? &attr->config
            : starts_with(place, "config1:") ? &attr->config1
            : starts_with(place, "config2:") ? &attr->config2
                                             : NULL;
    AUTO_VEC id_list bits = {0};
    uint64_t mask = 0;
    bool valid = *word && id_list_parse(strchr(place, ':') + 1, &bits) == 0;
    VEC_EACH (bit, &bits) {
        valid &= *bit < 64;
        mask |= UINT64_C(1) << (*bit & 63);
    }
    return valid ? mask : 0;
}

static int fail_unknown_term(const struct pmu *pmu, const char *key, struct stallmap_error *error)
{
    char known[600] = "";
    size_t used = 0;
    if (pmu)
        VEC_EACH (field, &pmu->fields)
            if (used < sizeof known)
                used += (size_t)snprintf(known + used, sizeof known - used, "%s, ", field->name);
    return fail(error, ENOENT,
                "%s has no term '%s'; it takes %sconfig, config1, config2, name, period and freq",
                pmu ? pmu->name : "this event", key, known);
}

int term_apply(const struct pmu *pmu, const struct term *term, struct perf_event_attr *attr,
               struct stallmap_error *error)
{
    const struct pmu_field *field = find_field(pmu, term->key);
    uint64_t value = 1;
    if (!field && !is_sampling_term(term->key))
        return fail_unknown_term(pmu, term->key, error);
    if (term->value && !number_parse(term->value, &value))
        return fail(error, EINVAL, "%s takes a decimal or 0x number of up to 64 bits, not '%s'", term->key,
                    term->value);
    if (!field) {
        attr->sample_period = value;
        attr->freq = same_word(term->key, "freq");
        return 0;
    }
    __u64 *word;
    uint64_t mask = place_parse(field->place, attr, &word), bits = 0, rest = value;
    if (!mask)
        return fail(error, EINVAL,
                    "the format of %s is '%s', which is not bits of config, config1 or config2", term->key,
                    field->place);
    for (uint64_t left = mask; left; left &= left - 1, rest >>= 1)
        bits |= rest & 1 ? left & -left : 0;
    if (rest)
        return fail(error, EINVAL, "%s=0x%" PRIx64 " does not fit in its %d-bit field", term->key, value,
                    __builtin_popcountll(mask));
    *word = (term->replaces ? *word & ~mask : *word) | bits;
    return 0;
}
