#include "preload/symbols.h"

#include "preload/kernel.h"

#include <sys/mman.h>

static const ElfW(Phdr) * segment_at(const struct dl_phdr_info *library, uintptr_t address)
{
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_LOAD && address - library->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
}

/* The loader has made the entries' addresses absolute. */
static void *dynamic_entry(const struct dl_phdr_info *library, ElfW(Sxword) tag)
{
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Dyn) *entry = (const void *)(library->dlpi_addr + library->dlpi_phdr[i].p_vaddr);
        for (; library->dlpi_phdr[i].p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return (void *)entry->d_un.d_ptr;
    }
    return NULL;
}

/* The table comes with the wanted address in `start`. */
static int describe_table(struct dl_phdr_info *library, size_t size, void *pointer)
{
    (void)size;
    struct dynamic_symbols *table = pointer;
    if (!segment_at(library, table->start))
        return 0;
    *table = (struct dynamic_symbols){.bias = library->dlpi_addr,
                                      .symbols = dynamic_entry(library, DT_SYMTAB),
                                      .names = dynamic_entry(library, DT_STRTAB),
                                      .hashes = dynamic_entry(library, DT_GNU_HASH)};
    const ElfW(Phdr) *segment = segment_at(library, (uintptr_t)table->symbols);
    if (!segment || !table->hashes)
        return -1;
    uintptr_t lead = segment->p_vaddr % (uintptr_t)getpagesize();
    table->start = table->bias + segment->p_vaddr - lead;
    table->size = lead + segment->p_memsz;
    table->protection =
        PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) | (segment->p_flags & PF_W ? PROT_WRITE : 0);
    return 1;
}

bool symbols_open(struct dynamic_symbols *table, uintptr_t address)
{
    table->start = address;
    return dl_iterate_phdr(describe_table, table) > 0 &&
           SYSTEM_CALL(mprotect, table->start, table->size, table->protection | PROT_WRITE) == 0;
}

void symbols_close(const struct dynamic_symbols *table)
{
    SYSTEM_CALL(mprotect, table->start, table->size, table->protection);
}

void symbols_redirect(const struct dynamic_symbols *table, const char *name, const void *old,
                      const void *replacement)
{
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    uint32_t bucket_count = table->hashes[0], first_symbol = table->hashes[1],
             filter_words = table->hashes[2];
    const uint32_t *buckets = table->hashes + 4 + 2 * (size_t)filter_words, *chains = buckets + bucket_count;
    /* A name can have several versions. An odd hash ends the bucket. */
    for (uint32_t i = buckets[hash % bucket_count]; i; i = chains[i - first_symbol] % 2 ? 0 : i + 1) {
        ElfW(Sym) *symbol = &table->symbols[i];
        if (table->bias + symbol->st_value == (uintptr_t)old &&
            strcmp(table->names + symbol->st_name, name) == 0)
            symbol->st_value = replacement ? (uintptr_t)replacement - table->bias : 0;
    }
}
