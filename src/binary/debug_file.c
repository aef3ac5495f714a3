/* Finds a binary's debug information. libdwfl's own search would map the files, open whatever a path names,
 * and miss those in a container, so only its debuginfod client is used. */
#include "binary/units.h"
#include "machine/files.h"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

/* A file is recognised by its build id or, where there is none, by its checksum. */
struct debug_search {
    struct binary *binary;
    struct build_id id;
    uint32_t checksum;
    struct elf_file *found;
};

static bool has_checksum(int fd, uint32_t expected)
{
    uLong sum = 0;
    uint8_t bytes[16384];
    for (ssize_t size; (size = read(fd, bytes, sizeof bytes)) > 0;)
        sum = crc32_z(sum, bytes, (size_t)size);
    return sum == expected;
}

static bool try_descriptor(const struct debug_search *search, int fd)
{
    struct elf_file *file = search->found;
    const struct stat *own = &search->binary->file.status;
    if (elf_file_adopt(file, fd) < 0)
        return false;
    bool itself = file->status.st_ino == own->st_ino && file->status.st_dev == own->st_dev;
    if (!itself &&
        (search->id.size ? elf_file_has_build_id(file, search->id) : has_checksum(fd, search->checksum)))
        return true;
    elf_file_close(file);
    return false;
}

/* Looks in our own file system, then in the process's. */
static PRINTF_LIKE(2, 3) bool try_path(const struct debug_search *search, const char *format, ...)
{
    char path[PATH_MAX], inside[PATH_MAX + 32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    snprintf(inside, sizeof inside, "/proc/%d/root%s", search->binary->pid, path);
    return try_descriptor(search, open_regular_file(path)) ||
           (search->binary->pid && try_descriptor(search, open_regular_file(inside)));
}

static bool try_build_id(const struct debug_search *search)
{
    enum { ID_MAX = 64 };
    char digits[2 * ID_MAX + 1];
    if (search->id.size < 2 || search->id.size > ID_MAX)
        return false;
    for (size_t i = 0; i < search->id.size; i++)
        snprintf(digits + 2 * i, 3, "%02x", search->id.bytes[i]);
    return try_path(search, DEBUG_ROOT "/.build-id/%.2s/%s.debug", digits, digits + 2);
}

static bool try_debuginfod(const struct debug_search *search)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers || !search->id.size || search->binary->runtime)
        return false;
    static char nothing[] = "", *no_folders = nothing;
    static const Dwfl_Callbacks callbacks = {.debuginfo_path = &no_folders};
    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *module = dwfl_report_module(session, "", 0, 1);
    AUTO_FREE char *path = NULL;
    int fd = -1;
    if (module && dwfl_module_report_build_id(module, search->id.bytes, search->id.size, 0) == 0)
        fd = above_standard_streams(dwfl_standard_find_debuginfo(module, NULL, "", 0, NULL, NULL, 0, &path));
    dwfl_end(session);
    return try_descriptor(search, fd);
}

/* With its final slash. */
static int folder_length(const char *path)
{
    return (int)(file_name_of(path) - path);
}

static bool try_debuglink(struct debug_search *search)
{
    const char *path = search->binary->path;
    const char *name = dwelf_elf_gnu_debuglink(search->binary->file.elf, &search->checksum);
    int folder = folder_length(path);
    return name && elf_file_intact(&search->binary->file) &&
           (try_path(search, "%.*s%s", folder, path, name) ||
            try_path(search, "%.*s.debug/%s", folder, path, name) ||
            try_path(search, DEBUG_ROOT "%.*s%s", folder, path, name));
}

struct elf_file *debug_file(struct binary *binary)
{
    if (!binary->separate_sought && !elf_file_section(&binary->file, ".debug_info")) {
        struct debug_search search = {binary, binary->file.build_id, 0, &binary->separate};
        (void)(try_build_id(&search) || try_debuglink(&search) || try_debuginfod(&search));
    }
    binary->separate_sought = true;
    if (binary->separate.elf)
        return &binary->separate;
    return elf_file_section(&binary->file, ".debug_info") ? &binary->file : NULL;
}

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

/* dwz moves what several binaries have in common to a file of its own. */
static bool attach_shared(struct binary *binary)
{
    const char *name;
    const void *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(binary->dwarf, &name, &id);
    if (size <= 0)
        return size == 0;
    struct debug_search search = {binary, {id, (size_t)size}, 0, &binary->shared};
    int folder = name[0] == '/' ? 0 : folder_length(binary->debug_path);
    if (!try_build_id(&search) && !try_path(&search, "%.*s%s", folder, binary->debug_path, name) &&
        !try_debuginfod(&search))
        return false;
    binary->shared_dwarf = dwarf_begin_elf(binary->shared.elf, DWARF_C_READ, NULL);
    if (!binary->shared_dwarf || !strings_are_terminated(binary->shared.elf) ||
        !elf_file_intact(&binary->shared))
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
    binary->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (!binary->dwarf || !binary->debug_path || !strings_are_terminated(file->elf) ||
        !elf_file_intact(file) || !attach_shared(binary)) {
        dwarf_end(binary->dwarf);
        binary->dwarf = NULL;
        binary->damaged = true;
    }
    return binary->dwarf;
}

static PRINTF_LIKE(1, 2) bool is_special_file(const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* libdw opens a split unit's file itself. These are the places where it looks. */
static bool would_open_special_file(const struct binary *binary, Dwarf_Die *skeleton)
{
    const char *name = die_text(skeleton, DW_AT_dwo_name) ?: die_text(skeleton, DW_AT_GNU_dwo_name) ?: "";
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

bool debug_split_unit(struct binary *binary, Dwarf_Die *skeleton, Dwarf_Die *root)
{
    if (would_open_special_file(binary, skeleton) ||
        dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, root, NULL, NULL, NULL) != 0 || !root->cu)
        return false;
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(root->cu));
    detach_from_file(binary, elf);
    return strings_are_terminated(elf);
}

void debug_close(struct binary *binary)
{
    dwarf_end(binary->dwarf);
    dwarf_end(binary->shared_dwarf);
    elf_file_close(&binary->separate);
    elf_file_close(&binary->shared);
}
