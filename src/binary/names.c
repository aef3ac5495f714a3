#include "binary/names.h"

#include <libiberty/demangle.h>

size_t symbol_stem_length(const char *symbol)
{
    static const char *const suffixes[] = {".cold", ".isra", ".part", ".constprop", ".lto_priv",
                                           ".localalias", ".llvm", ".__uniq", ".specialized",
                                           /* Loops and tasks that were outlined for OpenMP. */
                                           "._omp_fn", "._omp_cpyfn", "._loopfn", ".omp_outlined",
                                           ".omp_outlined_debug__", "..omp_par"};
    size_t length = strcspn(symbol, "@");
    for (size_t at = 1; at < length; at++) {
        if (symbol[at] != '.' || symbol[at - 1] == '.')
            continue;
        /* gcc numbers a function's static variables: "count.0". */
        if (at + 1 < length && at + 1 + strspn(symbol + at + 1, "0123456789") == length &&
            !memchr(symbol, '.', at))
            return at;
        for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
            size_t end = at + strlen(suffixes[i]);
            if (starts_with(symbol + at, suffixes[i]) &&
                (end == length || (symbol[end] == '.' && symbol[end + 1] != '.')))
                return at;
        }
    }
    return length;
}

static void remove_abi_tags(char *name)
{
    for (char *tag, *end; (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']')); name = tag)
        memmove(tag, end + 1, strlen(end + 1) + 1);
}

bool is_mangled(const char *symbol)
{
    return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

bool is_outlined(const char *symbol)
{
    return strstr(symbol, "._omp_") || strstr(symbol, "._loopfn") || strstr(symbol, ".omp_") ||
           starts_with(symbol, ".omp.");
}

/* flang puts a capital before each lower-case name: "_QMgridFsweepEtotal". */
static char *demangle_flang(const char *symbol)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789_";
    char *plain = calloc(2, strlen(symbol)), *out = plain;
    const char *at = symbol + strlen("_Q");
    while (plain && *at && strchr("MSFPE", *at)) {
        size_t length = strspn(++at, letters);
        if (length && out > plain)
            out = stpcpy(out, "::");
        out = mempcpy(out, at, length);
        at += length;
    }
    if (!*at && out > plain)
        return plain;
    free(plain);
    return NULL;
}

/* A module's member is "__grid_MOD_sweep" to gfortran and "grid_mp_sweep_" to Intel's compilers. */
static char *demangle_fortran(const char *symbol)
{
    if (starts_with(symbol, "_Q"))
        return demangle_flang(symbol);
    const char *gnu = strstr(symbol, "_MOD_"), *intel = strstr(symbol, "_mp_"), *end = strchr(symbol, 0);
    char *plain = NULL;
    int length = 0;
    if (starts_with(symbol, "__") && gnu && gnu > symbol + 2)
        length = asprintf(&plain, "%.*s::%s", (int)(gnu - symbol - 2), symbol + 2, gnu + strlen("_MOD_"));
    else if (intel && symbol[0] != '_' && end[-1] == '_' && end - intel > 5)
        length =
            asprintf(&plain, "%.*s::%.*s", (int)(intel - symbol), symbol, (int)(end - intel - 5), intel + 4);
    return length < 0 ? NULL : plain;
}

const char *readable_name(struct intern_pool *pool, const char *symbol)
{
    AUTO_FREE char *stem = strndup(symbol, symbol_stem_length(symbol));
    if (!stem)
        return NULL;
    AUTO_FREE char *plain = stem[0] == '_' ? cplus_demangle(stem, DMGL_AUTO) : NULL;
    if (plain)
        remove_abi_tags(plain);
    else
        plain = demangle_fortran(stem);
    return intern(pool, plain ?: stem);
}

static bool is_library_function(const char *name)
{
    static const char *const prefixes[] = {
        "std::",  "__gnu_cxx::", "__cxxabiv1::", "__cxa_",    "operator new", "operator delete",
        "__rust", "__rdl_",      "__rg_",        "__gthread", "__libc_",
    };
    static const char *const crates[] = {"std::", "core::", "alloc::", "hashbrown::"};
    /* Rust writes a trait's method as <Type as Trait>::method. */
    const char *type = name + strspn(name, "<&*[(");
    return STARTS_WITH_ANY(name, prefixes) || STARTS_WITH_ANY(type, crates) ||
           (starts_with(name, "<T as ") && STARTS_WITH_ANY(name + strlen("<T as "), crates));
}

static bool is_library_file(const char *file)
{
    static const char *const prefixes[] = {"/usr/include/", "/usr/lib/gcc", "/rustc/", "/rust/deps/",
                                           "/usr/src/rustc-"};
    return STARTS_WITH_ANY(file, prefixes) || strstr(file, "/include/c++/") || strstr(file, "/lib/clang/") ||
           strstr(file, "/rustlib/src/");
}

bool is_library_code(const char *function, const char *file)
{
    if (file && is_library_file(file))
        return true;
    /* In C++, "core" and "alloc" are anybody's to use. */
    const char *extension = file ? strrchr(file, '.') : NULL;
    if (function && extension && strcmp(extension, ".rs") != 0 &&
        (starts_with(function, "core::") || starts_with(function, "alloc::")))
        return false;
    return function && is_library_function(function);
}

bool is_openmp_library(const char *name)
{
    static const char *const prefixes[] = {"libgomp", "libomp.", "libomp-", "libiomp"};
    return STARTS_WITH_ANY(name, prefixes);
}

bool is_runtime_library(const char *name)
{
    /* Before glibc 2.34 its files had names such as libc-2.28.so. */
    static const char *const system[] = {"libc.so",  "libc-2.",       "libc.musl-",    "libm.so",
                                         "libm-2.",  "libpthread.so", "libpthread-2.", "libdl.so",
                                         "libdl-2.", "librt.so",      "librt-2.",      "ld-linux",
                                         "ld-2.",    "ld-musl-",      "linux-vdso",    "[vdso"};
    static const char *const languages[] = {"libgcc_s",     "libatomic.so", "libstdc++", "libc++.so",
                                            "libc++abi.so", "libgfortran",  "libstd-"};
    static const char *const allocators[] = {"libjemalloc", "libtcmalloc", "libmimalloc",
                                             "libstallmap-preload"};
    return STARTS_WITH_ANY(name, system) || STARTS_WITH_ANY(name, languages) ||
           STARTS_WITH_ANY(name, allocators) || is_openmp_library(name);
}

bool is_allocator(const char *symbol)
{
    static const char *const names[] = {
        "malloc", "calloc",  "realloc", "reallocarray", "aligned_alloc",  "memalign",
        "valloc", "pvalloc", "mmap",    "mmap64",       "posix_memalign", "mremap",
    };
    return symbol && (IS_ANY(symbol, names) || starts_with(symbol, "_Znw") || starts_with(symbol, "_Zna"));
}

bool never_returns(const char *symbol)
{
    static const char *const names[] = {
        "abort",          "exit",          "_exit",
        "__assert_fail",  "__cxa_throw",   "__stack_chk_fail",
        "_Unwind_Resume", "__cxa_rethrow", "err",
        "errx",           "longjmp",       "__cxa_throw_bad_array_new_length"};
    static const char *const prefixes[] = {"_gfortran_os_error", "_gfortran_runtime_error", "_gfortran_stop",
                                           "_gfortran_error_stop", "_ZN4core9panicking"};
    return symbol &&
           (IS_ANY(symbol, names) || STARTS_WITH_ANY(symbol, prefixes) || strstr(symbol, "__throw_"));
}

bool copies_memory(const char *symbol)
{
    static const char *const names[] = {"memcpy", "memmove", "__memcpy_chk", "__memmove_chk"};
    return symbol && IS_ANY(symbol, names);
}

bool returns_first_argument(const char *symbol)
{
    static const char *const names[] = {"memset", "__memset_chk", "strcpy", "strncpy"};
    return copies_memory(symbol) || (symbol && IS_ANY(symbol, names));
}
