/* What the files behind binary.h share. Each part is filled when it is first needed. Running out of memory
 * costs names, like any other failure to read. */
#ifndef BINARY_INTERNAL_H
#define BINARY_INTERNAL_H

#include "base/intern.h"
#include "base/vec.h"
#include "binary/binary.h"
#include "binary/cache.h"
#include "binary/elf_file.h"
#include "binary/span.h"
#include "machine/rights.h"

#include <elfutils/libdw.h>

enum { WORD = 8 }; /* the size of a pointer, in the code that we can decode */

struct section {
    struct span span;
    const char *name;
    bool code;
    uint64_t entry_size;
};

enum symbol_kind { SYMBOL_CODE, SYMBOL_DATA, SYMBOL_THREAD_LOCAL, SYMBOL_KINDS };

struct symbol {
    struct span span;
    const char *raw;
    bool local;
};

struct binary {
    struct elf_file file;
    const char *path;
    pid_t pid;
    struct user_rights rights; /* for the paths that it names */
    enum architecture architecture;
    size_t address_size;
    bool executable;
    bool runtime; /* the C or C++ run-time library, or an allocator */
    VEC(GElf_Phdr) segments;
    VEC(struct section) sections;
    struct intern_pool names;
    struct arena arena;

    /* debug_file.c, dwarf_open.c */
    bool separate_sought, embedded_sought, dwarf_sought, damaged;
    const char *obstacle; /* what keeps sound debug information from being read */
    struct elf_file separate, shared, embedded;
    Dwarf *dwarf, *shared_dwarf;
    const char *debug_path;
    const Elf *detached; /* the latest file of split units */

    /* symbols.c */
    bool symbols_read;
    VEC(struct symbol) symbols[SYMBOL_KINDS];
    VEC(struct symbol) aliases; /* the other names of functions */
    struct table exports, slots, symbol_names;

    /* routines.c, unwind.c */
    bool unwind_entries_read, cfi_sought;
    VEC(struct span) unwind_entries;
    struct table routines;
    Dwarf_CFI *cfi;
    struct table plain_rules;

    struct table calls;        /* calls.c */
    struct table jump_chains;  /* tail_calls.c */
    struct table block_fates;  /* allocated_type.c */
    struct debug_index *index; /* units.c */
    struct table types;        /* types.c */
};

/* segments.c */

const struct section *section_at(const struct binary *binary, uint64_t address);
/* The bytes that the file loads at `span`. */
bool binary_read(const struct binary *binary, struct span span, void *bytes);

/* debug_file.c */

/* The file that holds the debug information: the binary itself or a separate one. NULL if none does. */
struct elf_file *debug_file(struct binary *binary);
/* The file that has a symbol table, or NULL. */
struct elf_file *symbol_file(struct binary *binary);
/* Opens `binary->shared`, which the debug information calls `name`. */
bool find_shared_file(struct binary *binary, const char *name, struct build_id id);

/* dwarf_open.c */

/* NULL if there is none. That of a run-time library is left unread: its symbols say enough. */
Dwarf *debug_dwarf(struct binary *binary);
/* The root of the unit in a .dwo file that `skeleton` stands for. */
bool debug_split_unit(struct binary *binary, Dwarf_Die *skeleton, Dwarf_Die *root);
void debug_close(struct binary *binary);

/* symbols.c */

const struct symbol *symbol_at(struct binary *binary, enum symbol_kind kind, uint64_t address);
/* A function's symbol by its exact address, even one that has no size. */
const struct symbol *symbol_starting_at(struct binary *binary, uint64_t address);
/* How many other symbols start where a function's does. */
size_t symbol_aliases(const struct binary *binary, const struct symbol *function,
                      const struct symbol **aliases);

/* As readable_name, for a symbol that lies in the binary. */
const char *symbol_name(struct binary *binary, const char *raw);

/* Where a call ends up: at `address` in this binary, or at what the loader finds for `import`. With both
 * set, this binary's own definition may be overridden. */
struct destination {
    uint64_t address;
    const char *import;
};

/* What an entry of the global offset table points to. Zeroed if `slot` is not one. */
struct destination slot_destination(struct binary *binary, uint64_t slot);

/* routines.c */

bool routine_bounds(struct binary *binary, uint64_t address, struct span *bounds);
bool is_stub(const struct binary *binary, uint64_t address);

/* calls.c */

/* The call that returns to `return_address`. False if there is none or its target is in a register. */
bool call_before(struct binary *binary, uint64_t return_address, struct transfer *call);
/* Follows a call or jump through slots and PLT stubs. Zeroed if it cannot be followed. */
struct destination transfer_destination(struct binary *binary, struct transfer transfer);
/* The same, and `import` is set for a function of this binary too. */
struct destination named_destination(struct binary *binary, struct transfer transfer);

/* unwind.c */

/* The unwind rules at `ip`, to be freed; NULL if there are none. */
Dwarf_Frame *unwind_rules(struct binary *binary, uint64_t ip);

#endif
