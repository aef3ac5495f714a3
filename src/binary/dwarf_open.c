/* Hands a binary's debug information to libdw, with the files that it refers to, or says what prevents that.
 */
#include "binary/units.h"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <limits.h>
#include <sys/mman.h>

/* Where the file really is; "" if that is not known. */
static const char *real_path(const struct elf_file *file, char path[PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file->fd);
    path[MAX(readlink(link, path, PATH_MAX - 1), 0)] = 0;
    return path;
}

/* Older libdw reads past a string section that lacks its last NUL. Call after libdw has decompressed them. */
static bool strings_are_terminated(Elf *elf)
{
    static const char *const names[] = {".debug_str", ".debug_line_str", ".debug_str.dwo"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Elf_Data *data = elf_getdata(elf_file_section(&(struct elf_file){.elf = elf}, names[i]), NULL);
        if (data && data->d_buf && data->d_size && ((const char *)data->d_buf)[data->d_size - 1])
            return false;
    }
    return true;
}

/* libdw unpacks what it can, and takes any other section for absent. */
static void note_unknown_compression(struct binary *binary, const struct elf_file *file)
{
    enum { ZSTD = 2 };
    static const char *const names[] = {".debug_info", ".debug_abbrev", ".debug_str", ".debug_line"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        GElf_Chdr header;
        if (gelf_getchdr(elf_file_section(file, names[i]), &header) && header.ch_type != ELFCOMPRESS_ZLIB)
            binary->obstacle = intern_format(
                &binary->names,
                "is compressed %s, which this elfutils (%s) cannot read: unpack it with `objcopy "
                "--decompress-debug-sections`%s",
                header.ch_type == ZSTD ? "with zstd" : "in a new way", dwfl_version(NULL),
                header.ch_type == ZSTD ? ", or use an elfutils from 0.189 on that was built with zstd" : "");
    }
}

static Dwarf *open_dwarf(struct binary *binary, const struct elf_file *file)
{
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    note_unknown_compression(binary, file);
    if (dwarf && !binary->obstacle && strings_are_terminated(file->elf) && elf_file_intact(file))
        return dwarf;
    dwarf_end(dwarf);
    return NULL;
}

/* dwz moves what several binaries have in common to a file of its own. */
static bool attach_shared(struct binary *binary, const struct elf_file *file)
{
    /* libdw would follow these references into the wrong file. */
    if (elf_file_section(file, ".debug_sup")) {
        binary->obstacle =
            "refers to a supplementary file (dwz --dwarf-5), which elfutils cannot follow: run dwz "
            "without that option";
        return false;
    }
    const char *name;
    const void *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(binary->dwarf, &name, &id);
    if (size <= 0)
        return size == 0;
    if (!find_shared_file(binary, name, (struct build_id){id, (size_t)size}) ||
        !(binary->shared_dwarf = open_dwarf(binary, &binary->shared)))
        return false;
    dwarf_setalt(binary->dwarf, binary->shared_dwarf);
    elf_file_release(&binary->shared);
    return true;
}

Dwarf *debug_dwarf(struct binary *binary)
{
    if (binary->dwarf_sought || binary->runtime)
        return binary->dwarf;
    binary->dwarf_sought = true;
    struct elf_file *file = debug_file(binary);
    if (!file || !elf_file_section(file, ".debug_info"))
        return NULL;
    char path[PATH_MAX];
    binary->debug_path = intern(&binary->names, real_path(file, path));
    binary->dwarf = open_dwarf(binary, file);
    if (!binary->dwarf || !binary->debug_path || !attach_shared(binary, file)) {
        dwarf_end(binary->dwarf);
        binary->dwarf = NULL;
        binary->damaged = true;
    }
    return binary->dwarf;
}

static PRINTF_LIKE(1, 2) bool is_special_file(const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_INTO(path, format);
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

static const char *split_file_name(Dwarf_Die *skeleton)
{
    return die_text(skeleton, DW_AT_dwo_name) ?: die_text(skeleton, DW_AT_GNU_dwo_name) ?: "";
}

/* libdw opens a split unit's file itself. These are the places where it looks. */
static bool would_open_special_file(const struct binary *binary, Dwarf_Die *skeleton)
{
    const char *name = split_file_name(skeleton);
    const char *built_in = die_text(skeleton, DW_AT_comp_dir) ?: "", *path = binary->debug_path;
    if (is_special_file("%s.dwp", path))
        return true;
    if (name[0] == '/')
        return is_special_file("%s", name);
    return is_special_file("%.*s%s", folder_length(path), path, name) ||
           is_special_file("%.*s%s/%s", built_in[0] == '/' ? 0 : folder_length(path), path, built_in, name);
}

/* libdw also maps that file. A private copy in the mapping's place outlives whatever happens to the file. */
static void detach_from_file(struct binary *binary, Elf *elf)
{
    size_t size;
    char *image = elf_rawfile(elf, &size);
    if (!image || (uintptr_t)image % (uintptr_t)getpagesize() || elf == binary->detached)
        return;
    binary->detached = elf;
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy != MAP_FAILED &&
        mremap(memcpy(copy, image, size), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, image) == MAP_FAILED)
        munmap(copy, size);
}

static const char *why_no_split_unit(struct binary *binary, Dwarf_Die *skeleton)
{
    const char *package = intern_format(&binary->names, "%s.dwp", binary->debug_path);
    if (package && access(package, F_OK) == 0)
        return intern_format(
            &binary->names,
            "is packed in %s, which this elfutils (%s) cannot read: it takes 0.191 or later, or "
            "the .dwo files",
            file_name_of(package), dwfl_version(NULL));
    return intern_format(
        &binary->names,
        "is split into files such as %s, which is missing, unreadable or from another build: put "
        "them where they were built, or beside the binary",
        split_file_name(skeleton));
}

struct split_search {
    struct binary *binary;
    Dwarf_Die *skeleton, *root;
};

static int open_split_unit(void *context)
{
    const struct split_search *search = context;
    return would_open_special_file(search->binary, search->skeleton) ||
           dwarf_cu_info(search->skeleton->cu, NULL, NULL, NULL, search->root, NULL, NULL, NULL) != 0;
}

bool debug_split_unit(struct binary *binary, Dwarf_Die *skeleton, Dwarf_Die *root)
{
    if (call_with_rights(&binary->rights, open_split_unit, &(struct split_search){binary, skeleton, root}) ||
        !root->cu) {
        binary->obstacle = binary->obstacle ?: why_no_split_unit(binary, skeleton);
        return false;
    }
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(root->cu));
    detach_from_file(binary, elf);
    bool sound = strings_are_terminated(elf);
    binary->damaged |= !sound;
    return sound;
}

const char *binary_debug_obstacle(const struct binary *binary)
{
    return binary->obstacle;
}

void debug_close(struct binary *binary)
{
    dwarf_end(binary->dwarf);
    dwarf_end(binary->shared_dwarf);
    elf_file_close(&binary->separate);
    elf_file_close(&binary->shared);
    elf_file_close(&binary->embedded);
}
