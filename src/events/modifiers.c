/* The modifiers that the kernel carries out, in perf's spelling and libpfm's. */
#include "events/resolver.h"

#include <ctype.h>

static bool *flag_of_letter(struct modifiers *modifiers, char letter)
{
    if (letter == 'h' || letter == 'H')
        return letter == 'h' ? &modifiers->hypervisor : &modifiers->host;
    static const char letters[] = "ukgideswp";
    bool *const flags[] = {&modifiers->user,        &modifiers->kernel,     &modifiers->guest,
                           &modifiers->not_idle,    &modifiers->pinned,     &modifiers->exclusive,
                           &modifiers->sample_read, &modifiers->weak_group, &modifiers->most_precise};
    const char *at = strchr(letters, tolower((unsigned char)letter));
    return at ? flags[at - letters] : NULL;
}

static int add_letters(struct modifiers *modifiers, const char *word, struct stallmap_error *error)
{
    struct modifiers added = *modifiers;
    for (const char *letter = word; *letter; letter++) {
        bool *flag = flag_of_letter(&added, *letter);
        /* PP and PPP are pp and ppp in capitals. */
        if (*letter == 'p' || (*letter == 'P' && strstr(word, "PP")))
            added.precise++;
        else if (!flag || strchr(letter + 1, *letter))
            return 0;
        else
            *flag = true;
    }
    if (added.precise > 3)
        return fail(error, EINVAL, "the most precise level is ppp");
    added.privilege_given |= added.user || added.kernel || added.hypervisor;
    *modifiers = added;
    return 1;
}

static bool *flag_of_word(struct modifiers *modifiers, const char *key)
{
    static const char *const keys[] = {"u", "k", "h", "mg", "mh", "pinned", "excl"};
    bool *const flags[] = {&modifiers->user, &modifiers->kernel, &modifiers->hypervisor, &modifiers->guest,
                           &modifiers->host, &modifiers->pinned, &modifiers->exclusive,  NULL};
    size_t i = 0;
    while (i < COUNT_OF(keys) && !same_word(key, keys[i]))
        i++;
    return flags[i];
}

int modifiers_add(struct modifiers *modifiers, const char *word, bool libpfm_style,
                  struct stallmap_error *error)
{
    char key[16];
    const char *equals = strchr(word, '=');
    snprintf(key, sizeof key, "%.*s", (int)strcspn(word, "="), word);
    bool *flag = flag_of_word(modifiers, key), precise = same_word(key, "precise");
    if (!*word || (libpfm_style && (same_word(word, "e") || same_word(word, "i"))))
        return 0;
    if (strchr(word, 'R') && !word[strspn(word, "Rukhp")])
        return fail(error, EOPNOTSUPP, "stallmap does not measure retirement latencies (the modifier R)");
    if (!equals && (!(flag || precise) || !word[1]))
        return add_letters(modifiers, word, error);
    if (!flag && !precise)
        return 0;
    uint64_t value = 1, most = precise ? 3 : 1;
    if (equals && (!number_parse(equals + 1, &value) || value > most))
        return fail(error, EINVAL, "%s takes 0 to %d, not '%s'", key, (int)most, equals + 1);
    if (precise)
        modifiers->precise = (unsigned)value;
    else
        *flag = value;
    modifiers->privilege_given |= !key[1];
    return 1;
}

void modifiers_apply(const struct modifiers *modifiers, struct resolved_event *event)
{
    event->privilege_given = modifiers->privilege_given;
    event->most_precise = modifiers->most_precise;
    event->weak_group = modifiers->weak_group;
    VEC_EACH (part, &event->parts) {
        struct perf_event_attr *attr = &part->attr;
        if (modifiers->privilege_given) {
            attr->exclude_user = !modifiers->user;
            attr->exclude_kernel = !modifiers->kernel;
            attr->exclude_hv = !modifiers->hypervisor;
        }
        attr->exclude_guest = modifiers->host && !modifiers->guest;
        attr->exclude_host = modifiers->guest && !modifiers->host;
        attr->exclude_idle = modifiers->not_idle;
        attr->pinned = modifiers->pinned;
        attr->exclusive = modifiers->exclusive;
        attr->precise_ip = (modifiers->most_precise ? 3 : modifiers->precise) & 3;
        attr->sample_type |= modifiers->sample_read ? PERF_SAMPLE_READ : 0;
    }
}
