#ifndef BASE_ABBREVIATE_H
#define BASE_ABBREVIATE_H

#include <stddef.h>

/* Shortens a qualified name in place, towards `columns`: "std::map<long, std::string>::find" becomes
 * "std::map<>::find" and at last "find". The result may still be too long. */
void abbreviate(char *name, size_t columns);

#endif
