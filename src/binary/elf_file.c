#include "binary/elf_file.h"

#include "binary/file_mapping.h"
#include "machine/files.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <sys/mman.h>

enum { LARGE_FILE = 32 << 20, TOUCHED_MAX = 16 << 20 };
#define CHECK_INTERVAL (MILLISECOND / 10)

static void begin_elf(struct elf_file *file)
{
    size_t size;
    if (file->status.st_size >= LARGE_FILE && (file->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL))) {
        file->mapping = elf_rawfile(file->elf, &size);
        if ((uintptr_t)file->mapping % (uintptr_t)getpagesize() == 0 &&
            file_mapping_guard(file->mapping, size))
            return;
        file->mapping = NULL;
        elf_end(file->elf);
    }
    file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
}

int elf_file_adopt(struct elf_file *file, int fd)
{
    *file = (struct elf_file){.fd = fd};
    if (fd < 0)
        return fd;
    elf_version(EV_CURRENT);
    if (fstat(fd, &file->status) == 0 && S_ISREG(file->status.st_mode))
        begin_elf(file);
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header)) {
        file_mapping_forget(file->mapping);
        elf_end(file->elf);
        file->elf = file->mapping = NULL;
        close(fd);
        return -ENOEXEC;
    }
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (size > 0)
        file->build_id = (struct build_id){id, (size_t)size};
    return 0;
}

void elf_file_release(struct elf_file *file)
{
    if (!file->elf || file->fd < 0)
        return;
    elf_cntl(file->elf, ELF_C_FDDONE);
    close(file->fd);
    file->fd = -1;
}

void elf_file_close(struct elf_file *file)
{
    elf_file_release(file);
    file_mapping_forget(file->mapping);
    elf_end(file->elf);
    *file = (struct elf_file){0};
}

bool elf_file_intact(const struct elf_file *file)
{
    struct stat now;
    return file->fd < 0 || (fstat(file->fd, &now) == 0 && now.st_size == file->status.st_size &&
                            now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
                            now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec);
}

bool elf_file_is_gone(struct elf_file *file)
{
    if (file->mapping && !file->is_gone && monotonic_now() - file->checked_at > CHECK_INTERVAL) {
        file->is_gone = !elf_file_intact(file);
        file->checked_at = monotonic_now();
    }
    return file->is_gone;
}

void elf_file_touch(struct elf_file *file, uint64_t bytes)
{
    if (!file || !file->mapping || (file->touched += bytes) < TOUCHED_MAX)
        return;
    madvise(file->mapping, (size_t)file->status.st_size, MADV_DONTNEED);
    file->touched = 0;
}

/* perf keeps 20 bytes of an id, and its older formats pad a shorter one with zeros. */
bool elf_file_has_build_id(const struct elf_file *file, struct build_id id)
{
    enum { PERF_BUILD_ID_SIZE = 20 };
    size_t own_size = file->build_id.size;
    if (!own_size || (id.size != own_size && id.size != PERF_BUILD_ID_SIZE))
        return false;
    for (size_t i = 0; i < id.size; i++)
        if (id.bytes[i] != (i < own_size ? file->build_id.bytes[i] : 0))
            return false;
    return true;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name)
{
    size_t names;
    if (!file || !file->elf || elf_getshdrstrndx(file->elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *own = elf_strptr(file->elf, names, header.sh_name);
        /* The old way to compress .debug_x renames it .zdebug_x. */
        if (own && (strcmp(own, name) == 0 || (starts_with(own, ".z") && strcmp(own + 2, name + 1) == 0)))
            return section;
    }
    return NULL;
}

struct cursor elf_file_contents(const struct elf_file *file, const char *name)
{
    Elf_Data *data = elf_getdata(elf_file_section(file, name), NULL);
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

bool elf_file_unpack(const struct elf_file *file, const char *section, struct elf_file *inner)
{
    enum { UNPACKED_MAX = 512 << 20 };
    struct cursor packed = elf_file_contents(file, section);
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed.left || !elf_file_intact(file) || lzma_stream_decoder(&stream, UNPACKED_MAX, 0) != LZMA_OK)
        return false;
    AUTO_CLOSE int fd = memfd_create(section, MFD_CLOEXEC);
    stream.next_in = packed.at;
    stream.avail_in = packed.left;
    lzma_ret status = LZMA_OK;
    for (uint8_t bytes[16384]; status == LZMA_OK && stream.total_out < UNPACKED_MAX;) {
        stream.next_out = bytes;
        stream.avail_out = sizeof bytes;
        status = lzma_code(&stream, LZMA_FINISH);
        size_t size = sizeof bytes - stream.avail_out;
        if (write(fd, bytes, size) != (ssize_t)size)
            status = LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END &&
           elf_file_adopt(inner, above_standard_streams(fcntl(fd, F_DUPFD_CLOEXEC, 0))) == 0;
}
