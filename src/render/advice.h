/* Puts advice into words. */
#ifndef RENDER_ADVICE_H
#define RENDER_ADVICE_H

#include "analyze/profile.h"

#define KEEPING_TUNABLES "GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4294967296"

/* Safe for a terminal. */
struct advice_text {
    char evidence[2048], remedy[1024];
};

/* How many to give, where `rows` were asked for or 0. */
size_t advice_shown(const struct stallmap_profile *profile, size_t rows);
const char *advice_kind_name(enum advice_kind kind);
/* Their remedies are long and much the same, so one can stand for both. */
bool have_one_remedy(const struct advice *one, const struct advice *other);
struct advice_text advice_text(const struct stallmap_profile *profile, const struct advice *advice);

#endif
