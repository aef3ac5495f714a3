/* Works out where code was loaded for a dump that the toolkit wrote. The loader's log gives the libraries.
 * Nothing gives a position-independent program, but sampled addresses lie where instructions begin, and as
 * a rule only one placement makes them all do so. */
#include "base/strings.h"
#include "import/ibs_code.h"

#include <limits.h>

#define PAGE 4096
#define MOST_ADDRESSES 256 /* the lowest of each process, since its program lies below its libraries */
/* A wrong placement passes for about one address in four. Ask for more where any process may be the one. */
#define ENOUGH_FOR_TARGET 4
#define ENOUGH_FOR_ANY 12
/* Where Linux puts position-independent programs on x86-64; libraries lie above. */
#define PROGRAM_AREA_START UINT64_C(0x550000000000)
#define PROGRAM_AREA_END UINT64_C(0x680000000000)

struct sampled_process {
    uint32_t pid;
    VEC(uint64_t) addresses; /* ascending */
};

struct loader_log {
    uint32_t pid; /* 0 until the first line */
    char path[PATH_MAX];
};

/* A path in a dump or a log is relative to where the program ran. */
static struct code_file *file_named(struct ibs_code *code, const struct ibs_dump *dump, const char *name)
{
    char path[2 * PATH_MAX];
    bool relative = name[0] != '/' && *dump->directory;
    snprintf(path, sizeof path, "%s%s%s", relative ? dump->directory : "", relative ? "/" : "", name);
    return ibs_code_file(code, path, &(struct file_identity){0});
}

static int read_log_line(struct ibs_code *code, const struct ibs_dump *dump, char *line,
                         struct loader_log *log, struct stallmap_error *error)
{
    char *text;
    uint32_t pid = (uint32_t)strtoul(line, &text, 10);
    if (!pid || *text != ':')
        return 0;
    log->pid = log->pid ?: pid;
    text[strcspn(text, "\r\n")] = '\0';
    const char *tried = text_after(text, "trying file="), *name = text_after(text, "file=");
    const char *base = text_after(text, " base: "), *size = text_after(text, " size: ");
    if (tried) {
        snprintf(log->path, sizeof log->path, "%s", tried);
    } else if (name && strstr(name, "generating link map")) {
        size_t length = strrchr(name, '[') > name ? (size_t)(strrchr(name, '[') - name - 1) : 0;
        if (memchr(name, '/', length)) /* asked for by path, so there was no search */
            snprintf(log->path, sizeof log->path, "%.*s", (int)length, name);
    } else if (base && size && *log->path) {
        struct placement placement = {.file = file_named(code, dump, log->path), .biased = true};
        placement.start = placement.bias = strtoull(base, NULL, 16);
        placement.size = strtoull(size, NULL, 16);
        *log->path = '\0';
        return placement.file ? ibs_code_place(code, pid, placement, error) : fail_memory(error);
    }
    return 0;
}

static int read_log(struct ibs_code *code, const struct ibs_dump *dump, const char *path, uint32_t *pid,
                    struct stallmap_error *error)
{
    FILE *in = fopen(path, "re");
    if (!in)
        return fail_errno(error, errno, "cannot open %s", path);
    struct loader_log log = {0};
    char line[PATH_MAX + 256];
    int result = 0;
    while (result >= 0 && fgets(line, sizeof line, in))
        result = read_log_line(code, dump, line + (starts_with(line, "\xef\xbb\xbf") ? 3 : 0), &log, error);
    if (result >= 0 && ferror(in))
        result = fail_errno(error, errno, "cannot read %s", path);
    fclose(in);
    *pid = log.pid;
    return result < 0 || log.pid ? result
                                 : fail(error, EBADMSG, "%s is not a log of LD_DEBUG=files,libs", path);
}

static bool note_address(struct sampled_process *process, uint64_t address)
{
    size_t count = process->addresses.count, place = count;
    while (place && process->addresses.items[place - 1] >= address)
        place--;
    if (place == MOST_ADDRESSES || (place < count && process->addresses.items[place] == address))
        return true;
    if (count < MOST_ADDRESSES && !vec_push(&process->addresses, 0))
        return false;
    uint64_t *items = process->addresses.items;
    memmove(items + place + 1, items + place, (process->addresses.count - place - 1) * sizeof *items);
    items[place] = address;
    return true;
}

static int collect_addresses(struct ibs_dump *dump, uint32_t only_pid, struct table *processes,
                             struct stallmap_error *error)
{
    struct ibs_dump_record record;
    int found;
    while ((found = ibs_dump_next(dump, &record, error)) > 0) {
        uint64_t address = ibs_code_address(&record);
        if (!address || (only_pid && (uint32_t)record.pid != only_pid))
            continue;
        struct sampled_process *process = table_get(processes, &record.pid, NULL);
        if (!process || !note_address(process, address))
            return fail_memory(error);
    }
    ibs_dump_rewind(dump);
    return found;
}

/* How many addresses fall within the program at this bias, or 0 if one of them begins no instruction. */
static size_t count_fitting(struct binary *binary, const struct sampled_process *process, uint64_t bias,
                            uint64_t high)
{
    size_t count = 0;
    for (; count < process->addresses.count && process->addresses.items[count] - bias < high; count++) {
        uint64_t address = process->addresses.items[count] - bias;
        struct routine *routine = binary_routine(binary, address);
        char text[128];
        if (!routine || !routine_describe(routine, address, text, sizeof text))
            return 0;
    }
    return count;
}

static bool find_bias(struct binary *binary, const struct sampled_process *process, bool is_target,
                      bool fetches, uint64_t *bias)
{
    uint64_t low, high, lowest = process->addresses.items[0];
    binary_extent(binary, &low, &high);
    size_t enough = is_target ? ENOUGH_FOR_TARGET : ENOUGH_FOR_ANY, fits = 0;
    *bias = 0;
    if (low) /* linked for a fixed address */
        return is_target || (!fetches && count_fitting(binary, process, 0, high) >= enough);
    /* A fetch can begin within an instruction, so it proves nothing. */
    if (fetches || lowest < PROGRAM_AREA_START || lowest >= PROGRAM_AREA_END)
        return false;
    for (uint64_t offset = lowest % PAGE; offset < MIN(high, UINT32_MAX); offset += PAGE) {
        /* Addresses that the placement pushes past the end would escape the test. */
        size_t count = count_fitting(binary, process, lowest - offset, offset + high);
        if (count >= enough) {
            *bias = lowest - offset;
            fits++;
        }
    }
    return fits == 1;
}

/* The first word of the command line, found as the shell would. */
static struct code_file *own_program(struct ibs_code *code, const struct ibs_dump *dump)
{
    char name[PATH_MAX], path[2 * PATH_MAX];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(dump->command, " "), dump->command);
    for (const char *folder = strchr(name, '/') ? NULL : getenv("PATH"); folder && *folder;) {
        size_t length = strcspn(folder, ":");
        snprintf(path, sizeof path, "%.*s/%s", (int)length, folder, name);
        if (access(path, X_OK) == 0)
            return file_named(code, dump, path);
        folder += length + (folder[length] == ':');
    }
    return file_named(code, dump, name);
}

static int place_program(struct ibs_code *code, struct code_file *file, const struct table *processes,
                         bool fetches, struct stallmap_error *error)
{
    uint64_t low, high;
    binary_extent(file->binary, &low, &high);
    TABLE_EACH (const struct sampled_process, process, processes) {
        struct placement placement = {.size = high - low, .file = file, .biased = true};
        if (!find_bias(file->binary, process, processes->count == 1, fetches, &placement.bias))
            continue;
        placement.start = placement.bias + low;
        TRY(ibs_code_place(code, process->pid, placement, error));
    }
    return 0;
}

int ibs_code_init(struct ibs_code *code, struct ibs_dump *dump, const char *library_map, const char *program,
                  struct stallmap_error *error)
{
    *code = ibs_code_empty();
    int found = library_map || program ? 0 : ibs_code_read_maps(code, dump, error);
    if (found)
        return MIN(found, 0);
    uint32_t pid = 0;
    if (library_map)
        TRY(read_log(code, dump, library_map, &pid, error));
    struct code_file *file =
        program ? ibs_code_file(code, program, &(struct file_identity){0}) : own_program(code, dump);
    if (!file)
        return fail_memory(error);
    struct stallmap_error cause;
    file->tried = true;
    if (binary_open(&(struct binary_request){.path = file->path}, &file->binary, &cause) < 0)
        return fail(error, cause.code, "cannot annotate %s without its program: %s", dump->window.file.path,
                    cause.message);
    struct table processes = TABLE_OF(struct sampled_process, pid);
    int result = collect_addresses(dump, pid, &processes, error);
    if (result >= 0)
        result = place_program(code, file, &processes, dump->blank.fetch, error);
    TABLE_EACH (struct sampled_process, process, &processes)
        vec_free(&process->addresses);
    table_free(&processes);
    return result;
}
