/* Finds the files that one name stands for. */
#ifndef FORMAT_FILE_SET_H
#define FORMAT_FILE_SET_H

#include "base/arena.h"
#include "base/vec.h"

#include <stallmap/base.h>

struct file_set {
    VEC(const char *) paths; /* in the order of their numbers */
    const char *warning;     /* NULL if there is none */
    struct arena arena;
};

/* A folder stands for the recordings in it, and an absent NAME.rec for the NAME.RANK.rec of a parallel job.
 * Anything else stands for itself. Free the set after a failure too. */
int file_set_find(const char *path, struct file_set *set, struct stallmap_error *error);
void file_set_free(struct file_set *set);

#endif
