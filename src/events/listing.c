/* Which events a search pattern matches. */
#include "events/resolver.h"

#include <fnmatch.h>

static bool holds(const char *text, const char *pattern)
{
    return text && strcasestr(text, pattern);
}

/* A dot and a colon are the same between an event and its unit mask. */
static bool name_matches(const char *name, const char *mask, const char *pattern)
{
    bool wild = strpbrk(pattern, "*?");
    for (const char *separator = mask ? ".:" : "."; *separator; separator++) {
        char whole[512];
        snprintf(whole, sizeof whole, "%s%.*s%s", name, mask ? 1 : 0, separator, mask ? mask : "");
        const char *table_end = strstr(whole, "::"), *bare = table_end ? table_end + 2 : whole;
        if (wild ? fnmatch(pattern, bare, FNM_CASEFOLD) == 0 : holds(bare, pattern))
            return true;
    }
    return false;
}

static bool matches(const struct stallmap_event_info *info, const char *pattern)
{
    if (name_matches(info->name, NULL, pattern) || holds(info->description, pattern) ||
        holds(info->groups, pattern) || same_word(info->pmu, pattern) || same_word(info->source, pattern) ||
        (info->is_metric && same_word(pattern, "metrics")))
        return true;
    for (const struct stallmap_unit_mask *mask = info->unit_masks;
         mask && mask < info->unit_masks + info->unit_mask_count; mask++)
        if (name_matches(info->name, mask->name, pattern) || holds(mask->description, pattern))
            return true;
    return false;
}

int listing_offer(const struct listing *listing, struct stallmap_event_info info)
{
    info.struct_size = sizeof info;
    return !listing->pattern || matches(&info, listing->pattern) ? listing->visit(&info, listing->context)
                                                                 : 0;
}
