/* Lists of CPUs, nodes or threads. */
#ifndef BASE_ID_LIST_H
#define BASE_ID_LIST_H

#include "base/util.h"
#include "base/vec.h"

typedef VEC(int) id_list;

/* Appends the ids of a list such as "0-3,8"; -EINVAL if it is malformed or names an id above 2^20. */
int id_list_parse(const char *text, id_list *ids);
/* Sorts, and removes repeats. */
void id_list_normalise(id_list *ids);
/* The index of `id` in a sorted list, or SIZE_MAX. */
size_t id_list_position(const id_list *ids, int id);

#endif
