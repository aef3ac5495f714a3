/* Symbols by address, exported functions by name, and what the global offset table points to. */
#include "binary/internal.h"
#include "binary/names.h"

struct exported {
    uint64_t hash;
    const char *name;
    uint64_t address;
};

struct got_slot {
    uint64_t address;
    struct destination destination;
};

struct symbol_table {
    Elf *elf;
    Elf_Data *entries;
    size_t strings;
};

static struct symbol_table symbol_table_in(Elf *elf, Elf_Scn *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return (struct symbol_table){0};
    return (struct symbol_table){elf, elf_getdata(section, NULL), header.sh_link};
}

/* Returns the name, "" if it is unreadable, or NULL past the end. */
static const char *symbol_entry(const struct symbol_table *table, size_t index, GElf_Sym *entry)
{
    if (index > INT32_MAX || !gelf_getsym(table->entries, (int)index, entry))
        return NULL;
    return elf_strptr(table->elf, table->strings, entry->st_name) ?: "";
}

/* SYMBOL_KINDS for one that names nothing in memory. */
static enum symbol_kind kind_of(const struct binary *binary, const GElf_Sym *entry)
{
    if (entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS)
        return SYMBOL_KINDS;
    switch (GELF_ST_TYPE(entry->st_info)) {
    case STT_FUNC:
    case STT_GNU_IFUNC:
        return SYMBOL_CODE;
    case STT_OBJECT:
        return entry->st_size ? SYMBOL_DATA : SYMBOL_KINDS;
    case STT_TLS:
        return entry->st_size ? SYMBOL_THREAD_LOCAL : SYMBOL_KINDS;
    case STT_NOTYPE: { /* assembly language often leaves the type out */
        const struct section *section = entry->st_size ? section_at(binary, entry->st_value) : NULL;
        return !section ? SYMBOL_KINDS : section->code ? SYMBOL_CODE : SYMBOL_DATA;
    }
    default:
        return SYMBOL_KINDS;
    }
}

static void add_symbols(struct binary *binary, const struct elf_file *file, const char *section)
{
    struct symbol_table table = symbol_table_in(file->elf, elf_file_section(file, section));
    GElf_Sym entry;
    /* Reads both sections, so that the check covers them. */
    if (!symbol_entry(&table, 0, &entry) || !elf_file_intact(file))
        return;
    const char *name;
    for (size_t i = 1; (name = symbol_entry(&table, i, &entry)); i++) {
        enum symbol_kind kind = kind_of(binary, &entry);
        struct symbol symbol = {
            {entry.st_value, entry.st_size}, name, GELF_ST_BIND(entry.st_info) == STB_LOCAL};
        if (kind != SYMBOL_KINDS && *name && !vec_push(&binary->symbols[kind], symbol))
            return;
    }
}

/* Among aliases the public name comes first: "calloc", not "__libc_calloc". */
static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return COMPARE(a->span.start, b->span.start)
               ?: COMPARE(b->span.size, a->span.size)
               ?: COMPARE(a->local, b->local)
               ?: COMPARE(strspn(a->raw, "_"), strspn(b->raw, "_"))
               ?: COMPARE(strcspn(a->raw, "@"), strcspn(b->raw, "@")) ?: strcmp(a->raw, b->raw);
}

static void read_symbols(struct binary *binary)
{
    /* Their names lie in the file. */
    if (elf_file_is_gone(&binary->file) || elf_file_is_gone(&binary->separate))
        for (int kind = 0; kind < SYMBOL_KINDS; kind++)
            binary->symbols[kind].count = 0;
    if (binary->symbols_read)
        return;
    binary->symbols_read = true;
    struct elf_file *full = symbol_file(binary);
    if (full)
        add_symbols(binary, full, ".symtab");
    add_symbols(binary, &binary->file, ".dynsym");
    for (int kind = 0; kind < SYMBOL_KINDS; kind++) {
        vec_sort(&binary->symbols[kind], compare_symbols);
        struct symbol *symbols = binary->symbols[kind].items;
        size_t kept = 0;
        const char *previous = "";
        VEC_EACH (symbol, &binary->symbols[kind]) {
            if (!kept || symbols[kept - 1].span.start != symbol->span.start)
                symbols[kept++] = *symbol;
            else if (kind == SYMBOL_CODE && strcmp(symbol->raw, previous) != 0)
                (void)vec_push(&binary->aliases, *symbol);
            previous = symbol->raw;
        }
        binary->symbols[kind].count = kept;
    }
    elf_file_touch(full, UINT32_MAX);
}

const struct symbol *symbol_at(struct binary *binary, enum symbol_kind kind, uint64_t address)
{
    read_symbols(binary);
    return SPAN_AT(&binary->symbols[kind], address);
}

const struct symbol *symbol_starting_at(struct binary *binary, uint64_t address)
{
    read_symbols(binary);
    const struct symbol *symbols = binary->symbols[SYMBOL_CODE].items;
    size_t end = SPANS_UP_TO(&binary->symbols[SYMBOL_CODE], address);
    return end && symbols[end - 1].span.start == address ? &symbols[end - 1] : NULL;
}

size_t symbol_aliases(const struct binary *binary, const struct symbol *function,
                      const struct symbol **aliases)
{
    const struct symbol *all = binary->aliases.items;
    size_t first = SPANS_UP_TO(&binary->aliases, function->span.start - 1),
           end = SPANS_UP_TO(&binary->aliases, function->span.start);
    *aliases = first < end ? &all[first] : NULL;
    return first < end ? end - first : 0;
}

const char *symbol_name(struct binary *binary, const char *raw)
{
    struct known_name {
        const char *key, *name;
    } *row = CACHE_ROW(&binary->symbol_names, struct known_name, &raw, NULL);
    if (row && !row->name)
        row->name = readable_name(&binary->names, raw);
    return row ? row->name : NULL;
}

static void read_exports(struct binary *binary)
{
    enum { OLD_VERSION = 0x8000 };
    binary->exports = TABLE_OF(struct exported, hash);
    struct symbol_table table = symbol_table_in(binary->file.elf, elf_file_section(&binary->file, ".dynsym"));
    Elf_Data *versions = elf_getdata(elf_file_section(&binary->file, ".gnu.version"), NULL);
    GElf_Sym entry;
    const char *name;
    for (size_t i = 1; (name = symbol_entry(&table, i, &entry)); i++) {
        GElf_Versym version = 0;
        gelf_getversym(versions, (int)i, &version);
        if (GELF_ST_TYPE(entry.st_info) != STT_FUNC || entry.st_shndx == SHN_UNDEF || version & OLD_VERSION)
            continue;
        uint64_t hash = hash_bytes(name, strlen(name));
        struct exported *row = table_get(&binary->exports, &hash, NULL);
        if (row)
            *row = (struct exported){hash, name, entry.st_value};
    }
    if (!elf_file_intact(&binary->file))
        table_free(&binary->exports);
}

uint64_t binary_exported(struct binary *binary, const char *symbol)
{
    if (!binary->exports.row_size)
        read_exports(binary);
    uint64_t hash = hash_bytes(symbol, strlen(symbol));
    const struct exported *row = table_find(&binary->exports, &hash);
    return row && strcmp(row->name, symbol) == 0 ? row->address : 0;
}

static bool is_slot(const struct binary *binary, uint64_t address)
{
    const struct section *section = section_at(binary, address);
    return section && starts_with(section->name, ".got");
}

static struct destination relocated_to(struct binary *binary, const struct symbol_table *table,
                                       const GElf_Rela *relocation)
{
    uint64_t type = GELF_R_TYPE(relocation->r_info), addend = (uint64_t)relocation->r_addend;
    if (type == R_X86_64_RELATIVE || type == R_AARCH64_RELATIVE)
        return (struct destination){.address = addend};
    if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
        const struct symbol *resolver = symbol_starting_at(binary, addend);
        return (struct destination){.import = resolver ? resolver->raw : NULL};
    }
    GElf_Sym entry;
    const char *name = symbol_entry(table, GELF_R_SYM(relocation->r_info), &entry);
    if (!name || !*name)
        return (struct destination){0};
    bool defined = entry.st_shndx != SHN_UNDEF && GELF_ST_TYPE(entry.st_info) == STT_FUNC;
    return (struct destination){defined ? entry.st_value : 0, name};
}

static void read_slots(struct binary *binary)
{
    binary->slots = TABLE_OF(struct got_slot, address);
    Elf *elf = binary->file.elf;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        if (header.sh_type != SHT_RELA || !(header.sh_flags & SHF_ALLOC))
            continue;
        struct symbol_table table = symbol_table_in(elf, elf_getscn(elf, header.sh_link));
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
            struct got_slot *slot = is_slot(binary, relocation.r_offset)
                                        ? table_get(&binary->slots, &relocation.r_offset, NULL)
                                        : NULL;
            if (slot)
                slot->destination = relocated_to(binary, &table, &relocation);
        }
    }
    if (!elf_file_intact(&binary->file))
        table_free(&binary->slots);
    elf_file_touch(&binary->file, UINT32_MAX);
}

struct destination slot_destination(struct binary *binary, uint64_t slot)
{
    if (!is_slot(binary, slot))
        return (struct destination){0};
    if (!binary->slots.row_size)
        read_slots(binary);
    const struct got_slot *row = table_find(&binary->slots, &slot);
    if (row)
        return row->destination;
    uint64_t linked; /* the linker filled it in */
    return (struct destination){binary_read(binary, (struct span){slot, sizeof linked}, &linked) ? linked : 0,
                                NULL};
}
