/* Finds the very file that a process mapped, and reads its layout. */
#include "base/error.h"
#include "binary/names.h"
#include "binary/units.h"
#include "machine/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static const char DELETED[] = " (deleted)";

/* Device numbers are no help: overlayfs and btrfs give the kernel's records and stat different ones. */
static bool is_requested(const struct elf_file *file, const struct binary_request *request)
{
    if (request->build_id_size)
        return elf_file_has_build_id(file, (struct build_id){request->build_id, request->build_id_size});
    return !request->inode || file->status.st_ino == request->inode;
}

static int try_file(struct elf_file *file, int fd, const struct binary_request *request)
{
    int result = elf_file_adopt(file, fd);
    if (fd < 0 || is_requested(file, request))
        return result;
    elf_file_close(file);
    return -ESTALE;
}

static int open_vdso(struct elf_file *file, const struct binary_request *request)
{
    const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!image)
        return -ENOENT;
    if (request->end && request->end <= UINT32_MAX)
        return -ESTALE; /* a 32-bit process has another one */
    AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd < 0 || write(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize) < 0)
        return -errno;
    struct binary_request by_id = {.build_id = request->build_id, .build_id_size = request->build_id_size};
    return try_file(file, above_standard_streams(fcntl(fd, F_DUPFD_CLOEXEC, 0)), &by_id);
}

static int open_mapped(struct binary *binary, const struct binary_request *request)
{
    bool checked = request->build_id_size || request->inode;
    bool deleted = strcmp(binary->path, request->path) != 0;
    char places[4][PATH_MAX + 32];
    size_t count = 0;
    if (request->pid && request->end)
        snprintf(places[count++], sizeof *places, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, request->pid,
                 request->start, request->end);
    /* A deleted file's successor may have been given its inode. */
    if (!deleted || request->build_id_size) {
        if (request->pid)
            snprintf(places[count++], sizeof *places, "/proc/%d/root%s", request->pid, binary->path);
        snprintf(places[count++], sizeof *places, "%s", binary->path);
    }
    size_t named = count;
    if (request->pid && checked)
        snprintf(places[count++], sizeof *places, "/proc/%d/exe", request->pid);

    int failure = deleted && access(binary->path, F_OK) == 0 ? -ESTALE : -ENOENT;
    for (size_t i = 0; i < count; i++) {
        int result = try_file(&binary->file, open_regular_file(NULL, 0, places[i]), request);
        if (result == 0 || (result == -ENOEXEC && i < named))
            return result;
        if (i < named && failure != -ESTALE && (result == -ESTALE || i == named - 1))
            failure = result;
    }
    return failure;
}

static bool read_layout(struct binary *binary)
{
    Elf *elf = binary->file.elf;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (!vec_push(&binary->segments, segment))
            return false;
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = elf_strptr(elf, names, header.sh_name);
        bool takes_room = !(header.sh_flags & SHF_TLS) || header.sh_type != SHT_NOBITS;
        struct section loaded = {
            {header.sh_addr, header.sh_size}, name, header.sh_flags & SHF_EXECINSTR, header.sh_entsize};
        if (name && header.sh_flags & SHF_ALLOC && takes_room && !vec_push(&binary->sections, loaded))
            return false;
    }
    vec_sort(&binary->sections, span_compare);
    return true;
}

static const GElf_Phdr *segment_of_type(const struct binary *binary, uint32_t type)
{
    VEC_EACH (segment, &binary->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

static void read_role(struct binary *binary)
{
    Elf_Data *data = elf_getdata(elf_file_section(&binary->file, ".dynamic"), NULL);
    uint64_t strings = 0, soname = 0;
    bool pie = false;
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag; i++) {
        strings = entry.d_tag == DT_STRTAB ? entry.d_un.d_ptr : strings;
        soname = entry.d_tag == DT_SONAME ? entry.d_un.d_val : soname;
        pie |= entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE;
    }
    binary->executable =
        binary->file.header.e_type == ET_EXEC || pie || (!soname && segment_of_type(binary, PT_INTERP));
    /* libelf would read all the strings, which can be megabytes. */
    char prefix[24] = "";
    binary->runtime = soname &&
                      binary_read(binary, (struct span){strings + soname, sizeof prefix - 1}, prefix) &&
                      is_runtime_library(prefix);
}

static enum architecture architecture_of(const GElf_Ehdr *header)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return ARCHITECTURE_OTHER;
    if (header->e_machine == EM_X86_64)
        return ARCHITECTURE_X86_64;
    return header->e_machine == EM_AARCH64 ? ARCHITECTURE_ARM64 : ARCHITECTURE_OTHER;
}

static int load(struct binary *binary, const struct binary_request *request, struct stallmap_error *error)
{
    size_t length = strlen(request->path);
    if (length > strlen(DELETED) && strcmp(request->path + length - strlen(DELETED), DELETED) == 0)
        length -= strlen(DELETED);
    binary->path = intern_format(&binary->names, "%.*s", (int)length, request->path);
    if (!binary->path)
        return fail_memory(error);
    binary->pid = request->pid;
    binary->separate_sought = request->alone;
    int result = strcmp(request->path, "[vdso]") == 0 ? open_vdso(&binary->file, request)
                                                      : open_mapped(binary, request);
    if (result == -ESTALE)
        return fail(error, ESTALE, "%s is no longer the file that the program ran", binary->path);
    if (result == -ENOEXEC)
        return fail(error, ENOEXEC, "%s is not an ELF file", binary->path);
    if (result < 0)
        return fail_errno(error, -result, "cannot read %s", binary->path);
    binary->rights = rights_of_process(request->pid, &binary->file.status);
    if (!read_layout(binary))
        return fail_memory(error);
    read_role(binary);
    binary->architecture = architecture_of(&binary->file.header);
    binary->address_size = gelf_fsize(binary->file.elf, ELF_T_ADDR, 1, EV_CURRENT);
    return 0;
}

int binary_open(const struct binary_request *request, struct binary **binary, struct stallmap_error *error)
{
    *binary = calloc(1, sizeof **binary);
    if (!*binary)
        return fail_memory(error);
    int result = load(*binary, request, error);
    if (result < 0) {
        binary_close(*binary);
        *binary = NULL;
    }
    return result;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    binary_drop_routines(binary);
    vec_free(&binary->unwind_entries);
    debug_index_free(binary->index);
    dwarf_cfi_end(binary->cfi);
    table_free(&binary->plain_rules);
    debug_close(binary);
    elf_file_close(&binary->file);
    for (int kind = 0; kind < SYMBOL_KINDS; kind++)
        vec_free(&binary->symbols[kind]);
    vec_free(&binary->aliases);
    vec_free(&binary->segments);
    vec_free(&binary->sections);
    table_free(&binary->exports);
    table_free(&binary->slots);
    table_free(&binary->symbol_names);
    table_free(&binary->calls);
    table_free(&binary->jump_chains);
    table_free(&binary->block_fates);
    table_free(&binary->types);
    intern_pool_free(&binary->names);
    arena_free(&binary->arena);
    free(binary);
}

time_t binary_modified(const struct binary *binary)
{
    return binary->file.status.st_mtime;
}

enum architecture binary_architecture(const struct binary *binary)
{
    return binary->architecture;
}

struct binary_traits binary_traits(const struct binary *binary)
{
    const struct elf_file *file = &binary->file;
    return (struct binary_traits){
        .executable = binary->executable,
        .is_static = binary->executable && !segment_of_type(binary, PT_INTERP),
        .is_32_bit = file->header.e_ident[EI_CLASS] == ELFCLASS32,
        .setuid = file->status.st_mode & (S_ISUID | S_ISGID),
        .go = elf_file_section(file, ".go.buildinfo"),
    };
}

bool binary_own_tls_offset(const struct binary *binary, int64_t *offset)
{
    enum { ARM64_CONTROL_BLOCK = 16 };
    const GElf_Phdr *block = segment_of_type(binary, PT_TLS);
    if (!block || !binary->executable || binary->architecture == ARCHITECTURE_OTHER)
        return false;
    uint64_t mask = MAX(block->p_align, 1) - 1;
    if (binary->architecture == ARCHITECTURE_ARM64)
        *offset = (int64_t)(ARM64_CONTROL_BLOCK + ((block->p_vaddr - ARM64_CONTROL_BLOCK) & mask));
    else
        *offset = (int64_t)(0 - block->p_memsz - ((0 - block->p_vaddr - block->p_memsz) & mask));
    return true;
}
