/* Which node asked for memory and which held it, and who placed it there. */
#include "analyze/tally.h"

static bool count_route(struct stallmap_profile *profile, const struct object *object, uint32_t from,
                        uint32_t to, struct sample_sum samples)
{
    struct node_route *route = TABLE_GET(&profile->routes, &(struct node_route_key){object, from, to});
    if (route)
        sum_add(&route->samples, samples);
    return route;
}

bool nodes_count(struct stallmap_profile *profile, const struct named_sample *sample,
                 struct sample_sum samples)
{
    const struct sample_entry *entry = sample->entry;
    struct object *object = sample->object;
    const struct definitions *defined = &profile->tally->defined;
    uint32_t from = entry->cpu < defined->cpu_nodes.count ? defined->cpu_nodes.items[entry->cpu] : 0,
             to = entry->place.node;
    /* An imported file does not say where pages were, but the hardware says where the data came from. */
    bool by_page = from && to, by_level = defined->several_nodes && entry->level != STALLMAP_LEVEL_UNKNOWN &&
                                          entry->level < STALLMAP_LEVEL_MISSED_L1;
    if (!by_page && !by_level)
        return true;
    sum_add(&object->with_node, samples);
    if (by_page ? from != to
                : entry->level == STALLMAP_LEVEL_REMOTE_CACHE || entry->level == STALLMAP_LEVEL_REMOTE_DRAM)
        sum_add(&object->remote, samples);
    return !by_page || (count_route(profile, NULL, from - 1, to - 1, samples) &&
                        count_route(profile, object, from - 1, to - 1, samples));
}

bool nodes_count_first_touch(struct stallmap_profile *profile, const struct named_sample *fault)
{
    struct first_touch *touch =
        table_get(&profile->first_touches,
                  &(struct first_touch_key){fault->object, fault->thread, fault->location}, NULL);
    if (touch)
        touch->faults++;
    return touch;
}

void nodes_finish(struct stallmap_profile *profile)
{
    TABLE_EACH (struct first_touch, touch, &profile->first_touches) {
        struct object *object = touch->key.object;
        object->first_touch_faults += touch->faults;
        if (!object->first_touch || touch->faults > object->first_touch->faults)
            object->first_touch = touch;
    }
}
