#include "resolve/holder_set.h"

#include "base/vec.h"

#include <ctype.h>

static struct holder without_numbers(struct journal *journal, struct holder holder)
{
    AUTO_FREE char *text = strdup(holder.expression);
    if (!journal_check(journal, text))
        return holder;
    char *to = text;
    unsigned indices = 0;
    uint32_t owner_length = 0;
    for (const char *from = holder.expression; *from;) {
        owner_length = from == holder.expression + holder.owner_length ? (uint32_t)(to - text) : owner_length;
        if ((*to++ = *from++) == '[' && isalnum((unsigned char)*from)) {
            *to++ = (char)('i' + indices++ % 5);
            from += strcspn(from, "]");
        }
    }
    holder.expression = journal_text(journal, "%.*s", (int)(to - text), text);
    holder.owner_length = owner_length;
    return holder;
}

/* As `Mesh::heights` does for `mesh->heights`. */
static bool stands_for(struct holder general, struct holder holder)
{
    return general.borrowed && general.owner_length && holder.owner_length &&
           strcmp(general.expression + general.owner_length, holder.expression + holder.owner_length) == 0;
}

void holder_set_add(struct holder_set *set, struct journal *journal, struct holder holder)
{
    holder.expression = journal_text(journal, "%s", holder.expression);
    holder.function = kept_text(journal, holder.function);
    holder.type = kept_text(journal, holder.type);
    struct holder general = without_numbers(journal, holder);
    VEC_EACH (known, set) {
        if (stands_for(*known, holder) || stands_for(holder, *known)) {
            *known = known->borrowed ? *known : holder;
            return;
        }
        if (without_numbers(journal, *known).expression != general.expression)
            continue;
        /* Locals of two functions share no function. */
        const char *function = known->function == holder.function ? holder.function : NULL;
        *known = known->expression == holder.expression ? *known : general;
        known->function = function;
        return;
    }
    if (set->count == HOLDERS_MAX)
        set->overflowed = true;
    else
        set->items[set->count++] = holder;
}

static int compare_holders(const void *a, const void *b)
{
    return strcmp(((const struct holder *)a)->expression, ((const struct holder *)b)->expression);
}

struct holder holder_set_joined(const struct holder_set *set, struct journal *journal)
{
    if (!set->count || set->overflowed)
        return (struct holder){0};
    struct holder_set sorted = *set; /* so that each run gives the same name */
    qsort(sorted.items, sorted.count, sizeof *sorted.items, compare_holders);
    struct holder joined = sorted.items[0];
    for (const struct holder *other = sorted.items + 1; other < sorted.items + sorted.count; other++)
        joined = (struct holder){journal_text(journal, "%s or %s", joined.expression, other->expression), 0,
                                 joined.function == other->function ? joined.function : NULL,
                                 joined.type == other->type ? joined.type : NULL,
                                 joined.borrowed || other->borrowed};
    return joined;
}
