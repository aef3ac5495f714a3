/* The portable command carries its preloaded libraries, and defines this in packaging/portable. */
#ifndef TRACKER_UNPACK_H
#define TRACKER_UNPACK_H

#include <limits.h>
#include <stallmap/base.h>

/* Puts them where programs can load them, and gives the path of the one with that name. */
__attribute__((weak)) int unpack_library(const char *name, char path[PATH_MAX], struct stallmap_error *error);

#endif
