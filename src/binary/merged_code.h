/* Linkers (--icf), gcc and rustc keep one copy of functions that compile alike. Its debug information is that
 * of one of them, whose types and variables are wrong for the others. */
#ifndef BINARY_MERGED_CODE_H
#define BINARY_MERGED_CODE_H

#include "binary/units.h"

/* "sum_apples or sum_invoices"; NULL if the code at `address` is one function's. */
const char *merged_name(struct binary *binary, uint64_t address);
/* Whether `function` is one of those that share the code at `address`. */
bool shares_code_at(struct binary *binary, uint64_t address, Dwarf_Die *function);
/* The name of a function that gcc may have merged into the one of this inlined call; else NULL. */
const char *inlined_twin(struct binary *binary, struct unit *unit, Dwarf_Die *inlined);

#endif
