/* Builds JSON values. Like json_pack, these take their values and give NULL if any is NULL, so one check at
 * the top is enough. */
#ifndef BASE_JSON_PARTS_H
#define BASE_JSON_PARTS_H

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

static inline json_t *with_key(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

struct json_member {
    const char *key;
    json_t *value;
};

/* JSON_OBJECT({"key", value}, ...) */
#define JSON_OBJECT(...) json_object_of((struct json_member[]){__VA_ARGS__, {0}})

static inline json_t *json_object_of(const struct json_member *members)
{
    json_t *object = json_object();
    for (; members->key; members++)
        object = with_key(object, members->key, members->value);
    return object;
}

/* A negative id stands for "none" or "unknown". */
static inline json_t *id_json(int id)
{
    return id < 0 ? json_null() : json_integer(id);
}

static inline json_t *ids_json(const int *ids, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = append(list, json_integer(ids[i]));
    return list;
}

static inline json_t *count_json(uint64_t count)
{
    return json_integer((json_int_t)MIN(count, INT64_MAX));
}

static inline json_t *count_if(bool measured, uint64_t count)
{
    return measured ? count_json(count) : json_null();
}

static inline json_t *unless_zero(uint64_t count)
{
    return count_if(count, count);
}

#endif
