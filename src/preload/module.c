#include "preload/module.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <sys/auxv.h>

static struct loaded_module loader, libc;

/* `wanted` comes with the address in `start`. */
static int take_if_wanted(struct dl_phdr_info *loaded, size_t size, void *wanted)
{
    (void)size;
    struct loaded_module module = {.start = UINTPTR_MAX};
    for (int i = 0; i < loaded->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &loaded->dlpi_phdr[i];
        uintptr_t start = loaded->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            module.frame_index = (const uint8_t *)start;
        if (segment->p_type == PT_LOAD) {
            module.start = MIN(module.start, start);
            module.end = MAX(module.end, start + segment->p_memsz);
        }
    }
    struct loaded_module *result = wanted;
    if (result->start < module.start || result->start >= module.end)
        return 0;
    *result = module;
    return 1;
}

/* If another thread held the loader's lock at a fork, the child has it held for good. */
static _Atomic unsigned forks_entered;

static void enter_fork(void)
{
    forks_entered++;
}

static void leave_fork_in_parent(void)
{
    forks_entered--;
}

__attribute__((constructor)) static void count_forks(void)
{
    pthread_atfork(enter_fork, leave_fork_in_parent, NULL);
}

/* Reads the loader's list as a debugger does. A library's header is at its bias, unless it was prelinked. */
static bool find_without_lock(struct loaded_module *module)
{
    const struct link_map *executable = _r_debug.r_map;
    struct dl_phdr_info loaded = {.dlpi_addr = executable->l_addr,
                                  .dlpi_phdr = (const ElfW(Phdr) *)getauxval(AT_PHDR),
                                  .dlpi_phnum = (ElfW(Half))getauxval(AT_PHNUM)};
    if (take_if_wanted(&loaded, sizeof loaded, module))
        return true;
    loaded.dlpi_addr = 0;
    for (const struct link_map *library = executable->l_next; library; library = library->l_next)
        if (library->l_addr <= module->start && (uintptr_t)library->l_ld - library->l_addr < INT32_MAX)
            loaded.dlpi_addr = MAX(loaded.dlpi_addr, library->l_addr);
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)loaded.dlpi_addr;
    if (!header)
        return false;
    loaded.dlpi_phdr = (const ElfW(Phdr) *)(loaded.dlpi_addr + header->e_phoff);
    loaded.dlpi_phnum = header->e_phnum;
    return take_if_wanted(&loaded, sizeof loaded, module);
}

bool module_find(uintptr_t address, struct loaded_module *module)
{
#ifdef DLFO_EH_SEGMENT_TYPE /* glibc 2.35 can answer without taking the loader's lock */
#pragma weak _dl_find_object
    if (_dl_find_object) {
        struct dl_find_object found;
        if (_dl_find_object((void *)address, &found) != 0)
            return false;
        *module = (struct loaded_module){(uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end,
                                         found.dlfo_eh_frame};
        return true;
    }
#endif
    module->start = address;
    return forks_entered ? find_without_lock(module) : dl_iterate_phdr(take_if_wanted, module);
}

/* A module begins with its segments' sizes and its build id. The index says where its functions are. */
uint32_t module_fingerprint(uintptr_t address)
{
    enum { HEAD_BYTES = 1024, INDEX_BYTES = 256 };
    struct loaded_module module;
    if (!module_find(address, &module))
        return 0;
    uint64_t hash = module.start ^ module.end << 16, word;
    uintptr_t index = (uintptr_t)module.frame_index;
    size_t index_bytes = index ? MIN(INDEX_BYTES, SMALLEST_PAGE - index % SMALLEST_PAGE) : 0;
    for (size_t at = 0; at + sizeof word <= HEAD_BYTES + index_bytes; at += sizeof word) {
        __builtin_memcpy(&word, (const void *)(at < HEAD_BYTES ? module.start + at : index + at - HEAD_BYTES),
                         sizeof word);
        hash = (hash << 5 | hash >> 59) * 9 + word;
    }
    return (uint32_t)(hash * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

void find_runtime_modules(void)
{
    module_find(_r_debug.r_ldbase, &loader);
    module_find((uintptr_t)gnu_get_libc_version(), &libc);
}

bool is_loader_code(uintptr_t address)
{
    return address >= loader.start && address < loader.end;
}

bool is_libc_code(uintptr_t address)
{
    return address >= libc.start && address < libc.end;
}

bool in_same_module(uintptr_t first, uintptr_t second)
{
    struct loaded_module module;
    return module_find(first, &module) && second >= module.start && second < module.end;
}

bool is_tracker_code(uintptr_t address)
{
    extern const char __ehdr_start[] HIDDEN;
    extern const char __etext[] HIDDEN;
    return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)__etext;
}

struct cursor module_note(const struct dl_phdr_info *module, const char *owner, uint32_t type)
{
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        struct cursor notes = cursor_over((void *)(module->dlpi_addr + segment->p_vaddr), segment->p_memsz);
        while (segment->p_type == PT_NOTE && notes.left) {
            uint64_t name_size = cursor_u32(&notes), size = cursor_u32(&notes), found = cursor_u32(&notes);
            struct cursor name = cursor_part(&notes, (name_size + 3) / 4 * 4);
            struct cursor contents = cursor_part(&notes, (size + 3) / 4 * 4);
            if (found == type && strcmp(cursor_string(&name), owner) == 0)
                return cursor_part(&contents, size);
        }
    }
    return (struct cursor){0};
}

static int take_unloaded_count(struct dl_phdr_info *loaded, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = loaded->dlpi_subs;
    return 1;
}

uint64_t modules_unloaded(void)
{
    uint64_t count = 0;
    dl_iterate_phdr(take_unloaded_count, &count);
    return count;
}
