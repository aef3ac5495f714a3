/* Turns symbols into the names that a programmer wrote, and tells library code from the program's own. */
#ifndef BINARY_NAMES_H
#define BINARY_NAMES_H

#include "base/intern.h"
#include "base/strings.h"

/* Demangled, and without version, parameters, hash or the suffix of a compiler's copy. */
const char *readable_name(struct intern_pool *pool, const char *symbol);
/* The length of a symbol without its version and the suffixes of a compiler's copies, such as ".cold". */
size_t symbol_stem_length(const char *symbol);
/* In the manner of C++ or Rust. */
bool is_mangled(const char *symbol);
/* Whether a compiler made the function from an OpenMP region of another. */
bool is_outlined(const char *symbol);

/* Either may be NULL. */
bool is_library_code(const char *function, const char *file);
/* These take a soname or a file's name. */
bool is_runtime_library(const char *name);
bool is_openmp_library(const char *name);
/* These take a raw symbol, which may be NULL. */
bool is_allocator(const char *symbol);
bool never_returns(const char *symbol);
bool copies_memory(const char *symbol);
bool returns_first_argument(const char *symbol);

#endif
