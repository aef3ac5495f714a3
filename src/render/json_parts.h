/* Builds JSON values. Like json_pack, these take their values and give NULL if any is NULL, so one check at
 * the top is enough. */
#ifndef RENDER_JSON_PARTS_H
#define RENDER_JSON_PARTS_H

#include "base/util.h"

#include <jansson.h>

static inline json_t *append(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

/* Adds the keys of `more` to `object`. */
static inline json_t *with(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static inline json_t *count_json(uint64_t count)
{
    return json_integer((json_int_t)MIN(count, INT64_MAX));
}

#endif
