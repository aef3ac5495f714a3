/* Finds a binary's debug information. libdwfl's own search would map the files, open whatever a path names,
 * and miss those in a container, so only its debuginfod client is used. */
#include "binary/internal.h"
#include "machine/files.h"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <limits.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

/* A file is recognised by its build id or, where there is none, by its checksum. */
struct debug_search {
    struct binary *binary;
    struct build_id id;
    uint32_t checksum;
    struct elf_file *found;
    const char *mismatch; /* a file that had the right name, but belongs to another build */
};

static bool has_checksum(int fd, uint32_t expected)
{
    uLong sum = 0;
    uint8_t bytes[16384];
    for (ssize_t size; (size = read(fd, bytes, sizeof bytes)) > 0;)
        sum = crc32_z(sum, bytes, (size_t)size);
    return sum == expected;
}

static bool try_descriptor(struct debug_search *search, int fd, const char *path)
{
    struct elf_file *file = search->found;
    const struct stat *own = &search->binary->file.status;
    if (elf_file_adopt(file, fd) < 0)
        return false;
    bool itself = file->status.st_ino == own->st_ino && file->status.st_dev == own->st_dev;
    if (!itself &&
        (search->id.size ? elf_file_has_build_id(file, search->id) : has_checksum(fd, search->checksum)))
        return true;
    if (!itself && path)
        search->mismatch = intern(&search->binary->names, path);
    elf_file_close(file);
    return false;
}

/* Looks in our own file system, then in the process's. */
static PRINTF_LIKE(2, 3) bool try_path(struct debug_search *search, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_INTO(path, format);
    const struct binary *binary = search->binary;
    return try_descriptor(search, open_regular_file(&binary->rights, 0, path), path) ||
           (binary->pid &&
            try_descriptor(search, open_regular_file(&binary->rights, binary->pid, path), path));
}

static bool try_build_id(struct debug_search *search)
{
    struct build_id_text text = build_id_text(search->id);
    const char *digits = text.digits;
    if (!*digits)
        return false;
    for (const char *at = getenv("NIX_DEBUG_INFO_DIRS"); at && *at; at += strspn(at, ":")) {
        int length = (int)strcspn(at, ":");
        if (try_path(search, "%.*s/.build-id/%.2s/%s.debug", length, at, digits, digits + 2))
            return true;
        at += length;
    }
    return try_path(search, DEBUG_ROOT "/.build-id/%.2s/%s.debug", digits, digits + 2);
}

static bool try_debuginfod(struct debug_search *search)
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
    return try_descriptor(search, fd, path);
}

static bool try_debuglink(struct debug_search *search)
{
    const char *path = search->binary->path;
    const char *name = dwelf_elf_gnu_debuglink(search->binary->file.elf, &search->checksum);
    int folder = folder_length(path);
    return name && elf_file_intact(&search->binary->file) &&
           (try_path(search, "%.*s%s", folder, path, name) ||
            try_path(search, "%.*s.debug/%s", folder, path, name) ||
            try_path(search, DEBUG_ROOT "%.*s%s", folder, path, name) ||
            /* A package may still put in /lib what is now found in /usr/lib. */
            (starts_with(path, "/usr/") &&
             try_path(search, DEBUG_ROOT "%.*s%s", folder - 4, path + 4, name)));
}

struct elf_file *debug_file(struct binary *binary)
{
    if (!binary->separate_sought && !elf_file_section(&binary->file, ".debug_info")) {
        struct debug_search search = {binary, binary->file.build_id, .found = &binary->separate};
        if (!try_build_id(&search) && !try_debuglink(&search) && !try_debuginfod(&search) && search.mismatch)
            binary->obstacle = intern_format(
                &binary->names, "in %s belongs to another build: install the version that matches",
                search.mismatch);
    }
    binary->separate_sought = true;
    if (binary->separate.elf)
        return &binary->separate;
    return elf_file_section(&binary->file, ".debug_info") ? &binary->file : NULL;
}

struct elf_file *symbol_file(struct binary *binary)
{
    if (elf_file_section(&binary->file, ".symtab"))
        return &binary->file;
    struct elf_file *separate = debug_file(binary);
    if (separate && elf_file_section(separate, ".symtab"))
        return separate;
    /* MiniDebugInfo: Fedora and its relatives keep a stripped binary's symbols inside it. */
    if (!binary->embedded_sought)
        elf_file_unpack(&binary->file, ".gnu_debugdata", &binary->embedded);
    binary->embedded_sought = true;
    return elf_file_section(&binary->embedded, ".symtab") ? &binary->embedded : NULL;
}

bool find_shared_file(struct binary *binary, const char *name, struct build_id id)
{
    struct debug_search search = {binary, id, .found = &binary->shared};
    /* A debug package may have been unpacked somewhere else. */
    const char *root = strstr(binary->debug_path, "/.build-id/"), *within = strstr(name, "/.dwz/");
    int folder = name[0] == '/' ? 0 : folder_length(binary->debug_path);
    if (try_build_id(&search) || try_path(&search, "%.*s%s", folder, binary->debug_path, name) ||
        (root && within &&
         try_path(&search, "%.*s%s", (int)(root - binary->debug_path), binary->debug_path, within)) ||
        try_debuginfod(&search))
        return true;
    binary->obstacle =
        intern_format(&binary->names, "needs %s, which %s: install the debug package that has it", name,
                      search.mismatch ? "belongs to another build" : "is missing");
    return false;
}
