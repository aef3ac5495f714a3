/* An ELF file on disk. What has been read of it lasts, whatever happens to the file. A large one is mapped
 * instead, so that memory does not grow with its size, and gives nothing more once it is rewritten in place.
 */
#ifndef BINARY_ELF_FILE_H
#define BINARY_ELF_FILE_H

#include "base/cursor.h"
#include "binary/build_id.h"

#include <gelf.h>
#include <sys/stat.h>

/* A zeroed one is closed. */
struct elf_file {
    Elf *elf;
    int fd;
    struct stat status;
    GElf_Ehdr header;
    struct build_id build_id;
    void *mapping;    /* NULL unless it is large */
    uint64_t touched; /* bytes since its pages were last given back */
    uint64_t checked_at;
    bool is_gone;
};

/* Takes over `fd`, which may be a negative errno value. -ENOEXEC if it is not ELF; `status` is set even so.
 */
int elf_file_adopt(struct elf_file *file, int fd);
void elf_file_close(struct elf_file *file);
/* Gives up the descriptor. Sections that have been read stay. */
void elf_file_release(struct elf_file *file);

/* False once the file has been rewritten in place. Ask after reading, and then discard what was read. */
bool elf_file_intact(const struct elf_file *file);
/* True if it is mapped and has been rewritten, so that even what was read before has changed. */
bool elf_file_is_gone(struct elf_file *file);
/* Notes that so many bytes were looked at, and now and then gives a mapped file's pages back. */
void elf_file_touch(struct elf_file *file, uint64_t bytes);
bool elf_file_has_build_id(const struct elf_file *file, struct build_id id);

/* The first section of that name that has contents, or NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name);
/* Empty if there is no such section. */
struct cursor elf_file_contents(const struct elf_file *file, const char *name);

/* Opens the xz-compressed ELF file that a section holds. */
bool elf_file_unpack(const struct elf_file *file, const char *section, struct elf_file *inner);

/* With its final slash. */
static inline int folder_length(const char *path)
{
    return (int)(file_name_of(path) - path);
}

#endif
