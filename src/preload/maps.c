#include "preload/maps.h"

#include "preload/kernel.h"
#include "preload/module.h"
#include "preload/report.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define PATH_TOO_LONG "//toolong" /* as the kernel has it */

static _Atomic uint64_t loads_reported;

static void send_mapping(uintptr_t start, size_t size, const struct mapping_detail *mapping)
{
    struct draft draft = report_begin(REPORT_MAP, start, size, 0);
    if (draft.slot)
        memcpy(report_detail(&draft), mapping,
               offsetof(struct mapping_detail, path) + strlen(mapping->path) + 1);
    report_finish(&draft, true);
}

static void read_link(struct mapping_detail *mapping, const char *link)
{
    ssize_t length = SYSTEM_CALL(readlinkat, AT_FDCWD, link, mapping->path, sizeof mapping->path);
    if (length > 0 && (size_t)length < sizeof mapping->path)
        mapping->path[length] = '\0';
    else
        copy_text(mapping->path, sizeof mapping->path, length > 0 ? PATH_TOO_LONG : "//unknown");
}

static void identify(struct mapping_detail *mapping, const char *path)
{
    struct stat file = {0};
    if (SYSTEM_CALL(newfstatat, AT_FDCWD, path, &file) == 0) {
        mapping->inode = file.st_ino;
        mapping->device = file.st_dev;
    }
}

static void name_module(struct mapping_detail *mapping, const struct dl_phdr_info *module)
{
    if (in_same_module((uintptr_t)module->dlpi_phdr, getauxval(AT_SYSINFO_EHDR))) {
        copy_text(mapping->path, sizeof mapping->path, "[vdso]");
        return;
    }
    const char *name = module->dlpi_name;
    identify(mapping, *name ? name : "/proc/self/exe");
    if (*name != '/')
        read_link(mapping, *name ? "/proc/self/cwd" : "/proc/self/exe");
    size_t length = strlen(mapping->path);
    if (*name && length && length + 1 < sizeof mapping->path)
        mapping->path[length++] = '/';
    if (!copy_text(mapping->path + length, sizeof mapping->path - length, name))
        copy_text(mapping->path, sizeof mapping->path, PATH_TOO_LONG);
}

static void report_module(const struct dl_phdr_info *module)
{
    struct mapping_detail mapping = {0};
    name_module(&mapping, module);
    struct cursor build_id = module_note(module, "GNU", NT_GNU_BUILD_ID);
    if (build_id.at && build_id.left <= sizeof mapping.build_id) {
        memcpy(mapping.build_id, build_id.at, build_id.left);
        mapping.build_id_size = (uint8_t)build_id.left;
    }
    const ElfW(Phdr) *first = module->dlpi_phdr, *end = first + module->dlpi_phnum;
    uintptr_t page = (uintptr_t)getpagesize();
    for (const ElfW(Phdr) *segment = first; segment < end; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t lead = segment->p_vaddr % page, start = module->dlpi_addr + segment->p_vaddr - lead;
        uintptr_t from_file = roundup(lead + segment->p_filesz, page),
                  all = roundup(lead + segment->p_memsz, page);
        mapping.file_offset = segment->p_offset - lead;
        mapping.executable = segment->p_flags & PF_X;
        send_mapping(start, from_file, &mapping);
        if (all > from_file)
            report_mapping(start + from_file, all - from_file, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
}

struct module_count {
    uint64_t loads; /* ever */
    uint64_t count; /* now */
};

static int count_module(struct dl_phdr_info *module, size_t size, void *pointer)
{
    (void)size;
    struct module_count *now = pointer;
    now->loads = module->dlpi_adds;
    now->count++;
    return now->loads == loads_reported;
}

/* New modules join the end of the list. */
static int report_if_new(struct dl_phdr_info *module, size_t size, void *pointer)
{
    (void)size;
    struct module_count *left = pointer;
    if (left->count <= left->loads)
        report_module(module);
    left->count -= left->count > 0;
    return 0;
}

void report_new_modules(void)
{
    KEEP_ERRNO;
    struct module_count now = {0};
    dl_iterate_phdr(count_module, &now);
    uint64_t before = atomic_exchange(&loads_reported, now.loads);
    if (now.loads != before)
        dl_iterate_phdr(report_if_new, &(struct module_count){now.loads - before, now.count});
}

void report_mapping(uintptr_t start, size_t size, int protection, int flags, int fd, off_t offset)
{
    KEEP_ERRNO;
    struct mapping_detail mapping = {
        .executable = !!(protection & PROT_EXEC), .shared = flags & MAP_SHARED, .path = "//anon"};
    if (!(flags & MAP_ANONYMOUS)) {
        char link[32];
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        read_link(&mapping, link);
        identify(&mapping, link);
        mapping.file_offset = (uint64_t)offset;
    } else if (mapping.shared) {
        /* The kernel's name for it. No call gives its inode, but any unique number tells it from others. */
        copy_text(mapping.path, sizeof mapping.path, "/dev/zero (deleted)");
        mapping.inode = monotonic_now() << 22 | self.pid;
    }
    send_mapping(start, size, &mapping);
}
