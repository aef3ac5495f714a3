/* Where a binary's bytes lie once it is loaded. */
#include "binary/internal.h"

/* lld and mold let segments share a page of the file, so a mapping may begin before its segment does. */
bool binary_bias(const struct binary *binary, uint64_t start, uint64_t file_offset, uint64_t *bias)
{
    enum { LARGEST_PAGE = 65536 };
    VEC_EACH (segment, &binary->segments) {
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            file_offset >= segment->p_offset - segment->p_offset % LARGEST_PAGE &&
            file_offset < segment->p_offset + segment->p_filesz) {
            *bias = start - file_offset + segment->p_offset - segment->p_vaddr;
            return true;
        }
    }
    return false;
}

void binary_extent(const struct binary *binary, uint64_t *low, uint64_t *high)
{
    *low = UINT64_MAX;
    *high = 0;
    VEC_EACH (segment, &binary->segments) {
        if (segment->p_type == PT_LOAD) {
            *low = MIN(*low, segment->p_vaddr);
            *high = MAX(*high, segment->p_vaddr + segment->p_memsz);
        }
    }
    *low = MIN(*low, *high);
}

const struct section *section_at(const struct binary *binary, uint64_t address)
{
    return SPAN_AT(&binary->sections, address);
}

bool binary_read(const struct binary *binary, struct span span, void *bytes)
{
    VEC_EACH (segment, &binary->segments) {
        uint64_t offset = span.start - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_filesz &&
            span.size <= segment->p_filesz - offset)
            return pread(binary->file.fd, bytes, span.size, (off_t)(segment->p_offset + offset)) ==
                       (ssize_t)span.size &&
                   elf_file_intact(&binary->file);
    }
    return false;
}
