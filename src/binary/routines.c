/* Where functions begin and end, and their decoded code. */
#include "binary/internal.h"

#include <dwarf.h>

enum { ROUTINE_SIZE_MAX = 16 << 20 };

struct routine_row {
    uint64_t key; /* its start */
    struct routine *routine;
};

/* How the unwind entries that refer to one common entry write their addresses. */
struct entry_format {
    Dwarf_Off common_entry;
    uint8_t encoding;
};

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding, size_t address_size)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return cursor_number(cursor, address_size);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor->overrun = true;
        return 0;
    }
}

static uint8_t address_encoding(const Dwarf_CIE *common, size_t address_size)
{
    struct cursor data = cursor_over(common->augmentation_data, common->augmentation_data_size);
    for (const char *letter = common->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&data);
        if (*letter == 'L')
            cursor_bytes(&data, 1);
        if (*letter == 'P')
            read_encoded(&data, cursor_u8(&data), address_size);
    }
    return DW_EH_PE_absptr;
}

/* libdw tells the extent of a row of rules, but not that of the function. */
static void read_unwind_entries(struct binary *binary)
{
    Elf_Scn *section = elf_file_section(&binary->file, ".eh_frame");
    Elf_Data *data = elf_rawdata(section, NULL);
    GElf_Shdr header;
    if (!data || !data->d_buf || !gelf_getshdr(section, &header) || !elf_file_intact(&binary->file))
        return;
    size_t address_size = binary->address_size;
    struct table formats = TABLE_OF(struct entry_format, common_entry);
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next;
         dwarf_next_cfi(binary->file.header.e_ident, data, true, at, &next, &entry) == 0; at = next) {
        struct entry_format *format;
        if (dwarf_cfi_cie_p(&entry)) {
            if ((format = table_get(&formats, &at, NULL)))
                format->encoding = address_encoding(&entry.cie, address_size);
        } else if ((format = table_find(&formats, &entry.fde.CIE_pointer))) {
            struct cursor fields = cursor_over(entry.fde.start, (size_t)(entry.fde.end - entry.fde.start));
            struct span span = {.start = read_encoded(&fields, format->encoding, address_size)};
            span.size = read_encoded(&fields, format->encoding, address_size);
            if ((format->encoding & 0x70) == DW_EH_PE_pcrel)
                span.start += header.sh_addr + (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf);
            if (!fields.overrun && !vec_push(&binary->unwind_entries, span))
                break;
        }
    }
    table_free(&formats);
    vec_sort(&binary->unwind_entries, span_compare);
}

bool is_stub(const struct binary *binary, uint64_t address)
{
    const struct section *section = section_at(binary, address);
    return section && section->code &&
           (starts_with(section->name, ".plt") || starts_with(section->name, ".iplt"));
}

static struct span stub_bounds(const struct binary *binary, uint64_t address)
{
    const struct section *section = section_at(binary, address);
    uint64_t size = section->entry_size ?: 16;
    /* Linkers do not always say when their stubs are a bare jump, padded to 8 bytes. */
    uint8_t first[8];
    if (binary->architecture == ARCHITECTURE_X86_64 &&
        binary_read(binary, (struct span){section->span.start, sizeof first}, first) &&
        memcmp(first, "\xff\x25", 2) == 0 && first[6] != 0x68 /* push */)
        size = 8;
    uint64_t offset = (address - section->span.start) / size * size;
    return (struct span){section->span.start + offset, MIN(size, section->span.size - offset)};
}

bool routine_bounds(struct binary *binary, uint64_t address, struct span *bounds)
{
    if (is_stub(binary, address)) {
        *bounds = stub_bounds(binary, address);
        return true;
    }
    const struct span *found = (const struct span *)symbol_at(binary, SYMBOL_CODE, address);
    if (!found) {
        if (!binary->unwind_entries_read)
            read_unwind_entries(binary);
        binary->unwind_entries_read = true;
        found = SPAN_AT(&binary->unwind_entries, address);
    }
    if (found)
        *bounds = *found;
    return found;
}

struct routine *binary_routine(struct binary *binary, uint64_t address)
{
    struct span bounds;
    if (binary->architecture == ARCHITECTURE_OTHER || !routine_bounds(binary, address, &bounds))
        return NULL;
    bool added;
    struct routine_row *row = LASTING_ROW(&binary->routines, struct routine_row, &bounds.start, &added);
    if (row && added) {
        AUTO_FREE uint8_t *bytes = bounds.size <= ROUTINE_SIZE_MAX ? malloc(bounds.size) : NULL;
        if (bytes && binary_read(binary, bounds, bytes))
            row->routine =
                routine_decode(binary->architecture, (struct code){bounds.start, bytes, bounds.size});
    }
    return row ? row->routine : NULL;
}

size_t binary_routine_bytes(const struct binary *binary)
{
    size_t bytes = 0;
    TABLE_EACH (struct routine_row, row, &binary->routines)
        bytes += routine_footprint(row->routine);
    return bytes;
}

void binary_drop_routines(struct binary *binary)
{
    TABLE_EACH (struct routine_row, row, &binary->routines)
        routine_free(row->routine);
    table_free(&binary->routines);
}
