#include "import/ibs_dump.h"

#include "base/text.h"
#include "machine/files.h"

#include <sys/utsname.h>

#define OP_TITLE "IBS Op Sample File"
#define FETCH_TITLE "IBS Fetch Sample File"
#define RULE "============================================="
#define MOST_HEADER_BYTES (4 << 20)

enum { FETCH_SIZE = 64, OP_SIZE = 104 };
/* The ParCoreLab fork appends two or three counters, under the same header. */
static const size_t op_sizes[] = {OP_SIZE, 112, 120};

static const struct {
    const char *name;
    uint32_t capability; /* what it stands for; or else */
    enum ibs_field field;
} flag_lines[DUMP_FLAG_COUNT] = {
    [DUMP_BRANCH_RESYNC] = {"IbsOpBrnResync", .field = IBS_BRANCH_RESYNC},
    [DUMP_RETURN_MISPREDICTED] = {"IbsOpMispReturn", .field = IBS_RETURN_MISPREDICTED},
    [DUMP_BRANCH_TARGET] = {"BrnTrgt", .capability = IBS_HAS_BRANCH_TARGET},
    [DUMP_LONG_COUNTER] = {"OpCntExt", .capability = IBS_HAS_LONG_COUNTER},
    [DUMP_RIP_INVALID] = {"RipInvalidChk", .capability = IBS_HAS_RIP_INVALID},
    [DUMP_FUSED_BRANCH] = {"OpBrnFuse", .capability = IBS_HAS_FUSED_BRANCH},
    [DUMP_DATA4] = {"IbsOpData4", .capability = IBS_HAS_DATA4},
    [DUMP_MICROCODE] = {"Microcode", .field = IBS_MICROCODE},
    [DUMP_NODE_AND_STATE] = {"IBSOpData2_4_5", .field = IBS_REMOTE_NODE},
    [DUMP_LOAD_BANK_CONFLICT] = {"IbsDcLdBnkCon", .field = IBS_LOAD_BANK_CONFLICT},
    [DUMP_STORE_BANK_CONFLICT] = {"IbsDcStBnkCon", .field = IBS_STORE_BANK_CONFLICT},
    [DUMP_FORWARDED] = {"IbsDcStToLdFwd", .field = IBS_FORWARDED},
    [DUMP_FORWARDING_CANCELLED] = {"IbsDcStToLdCan", .field = IBS_FORWARDING_CANCELLED},
    [DUMP_NEWER_DATA3] = {"IbsData3_20_31_48_63", .field = IBS_L2_MISS},
    [DUMP_FETCH_EXTENDED] = {"IbsFetchCtlExtd", .capability = IBS_HAS_FETCH_EXTENDED},
};

/* A record's registers, which are in another order than perf's. */
static const uint8_t op_order[] = {IBS_OP_CTL,    IBS_OP_RIP,        IBS_OP_DATA,   IBS_OP_DATA2,
                                   IBS_OP_DATA3,  IBS_OP_DATA4,      IBS_DC_LIN_AD, IBS_DC_PHYS_AD,
                                   IBS_BR_TARGET, IBS_REGISTER_COUNT};
static const uint8_t fetch_order[] = {IBS_FETCH_CTL, IBS_FETCH_CTL_EXTD, IBS_FETCH_LIN_AD, IBS_FETCH_PHYS_AD,
                                      IBS_REGISTER_COUNT};

static bool begins(const void *bytes, size_t size, const char *text)
{
    return size >= strlen(text) && memcmp(bytes, text, strlen(text)) == 0;
}

bool ibs_dump_recognises(const void *head, size_t size)
{
    return begins(head, size, OP_TITLE) || begins(head, size, FETCH_TITLE);
}

static int read_line(struct ibs_dump *dump, char **line, struct stallmap_error *error)
{
    struct window *window = &dump->window;
    const struct cursor *text = &window->loaded;
    if (!text->left || !memchr(text->at, '\n', text->left))
        TRY(window_refill(window, error));
    const uint8_t *end = text->left ? memchr(text->at, '\n', text->left) : NULL;
    if (!end && text->left < WINDOW_SIZE)
        return fail_cut_in_header(&window->file, error);
    if (!end || window->offset > MOST_HEADER_BYTES)
        return fail_damaged(error, &window->file, window->offset, "the header does not end");
    if (end > text->at && end[-1] == '\r' && !window->offset)
        return fail_damaged(error, &window->file, end - 1 - text->at,
                            "it was copied as text, which changed its line ends and its records");
    *line = arena_format(&dump->strings, "%.*s", (int)(end - text->at), (const char *)text->at);
    window_skip(window, (size_t)(end + 1 - text->at));
    return *line ? 0 : fail_memory(error);
}

/* False for a version that we do not know. */
static bool take_line(struct ibs_dump *dump, const char *name, const char *value)
{
    unsigned number = (unsigned)strtoul(value, NULL, 0);
    const struct {
        const char *name, **text;
        unsigned *number;
    } lines[] = {
        {"AMD Processor Family", .number = &dump->blank.hardware.family},
        {"AMD Processor Model", .number = &dump->blank.hardware.model},
        {"AMD Processor Stepping", .number = &dump->stepping},
        {"System name", .text = &dump->host},
        {"Timestamp", .text = &dump->timestamp},
        {"Working directory", .text = &dump->directory},
        {"Command line", .text = &dump->command},
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        if (strcmp(name, lines[i].name) != 0)
            continue;
        if (lines[i].text)
            *lines[i].text = value;
        else
            *lines[i].number = number;
    }
    for (size_t i = DUMP_ALWAYS + 1; i < DUMP_FLAG_COUNT; i++)
        if (strcmp(name, flag_lines[i].name) == 0)
            dump->flags[i] = number;
    if (strcmp(name, "Erratum718") == 0)
        dump->blank.unstuck = !number;
    return !strstr(name, "Structure Version") || number == 1;
}

static int read_header(struct ibs_dump *dump, struct stallmap_error *error)
{
    const struct input_file *file = &dump->window.file;
    struct ibs_hardware *hardware = &dump->blank.hardware;
    for (char *line;;) {
        uint64_t offset = dump->window.offset;
        TRY(read_line(dump, &line, error));
        if (starts_with(line, "====="))
            break;
        char *value = strchr(line, ':');
        if (!value)
            continue;
        *value++ = '\0';
        if (!take_line(dump, line, value + (*value == ' ')))
            return fail(error, ENOTSUP, "%s: byte %" PRIu64 " names structure version%s; only 1 is known",
                        file->path, offset, value);
    }
    if (hardware->family < 0x10)
        return fail_damaged(error, file, 0, "the header names no processor family that has IBS");
    hardware->capabilities = ibs_usual_capabilities(hardware->family, hardware->model);
    for (size_t i = 0; i < DUMP_FLAG_COUNT; i++) {
        hardware->capabilities &= ~flag_lines[i].capability;
        hardware->capabilities |= dump->flags[i] ? flag_lines[i].capability : 0;
    }
    return 0;
}

/* False if these bytes cannot be a sample. */
static bool parse_record(const struct ibs_dump *dump, struct cursor bytes, struct ibs_dump_record *record)
{
    struct ibs_sample *ibs = &record->ibs;
    *ibs = dump->blank;
    for (const uint8_t *which = ibs->fetch ? fetch_order : op_order; *which != IBS_REGISTER_COUNT; which++)
        ibs->registers[*which] = cursor_u64(&bytes);
    record->tsc = cursor_u64(&bytes);
    cursor_bytes(&bytes, 8); /* cr3 */
    record->tid = (int32_t)cursor_u32(&bytes);
    record->pid = (int32_t)cursor_u32(&bytes);
    record->cpu = (int32_t)cursor_u32(&bytes);
    record->kernel_mode = (int32_t)cursor_u32(&bytes);
    return (record->kernel_mode == 0 || record->kernel_mode == 1) &&
           (ibs->fetch ? ibs_value(ibs, IBS_FETCH_TAKEN)
                       : ibs_value(ibs, IBS_OP_ENABLED) && ibs_value(ibs, IBS_OP_TAKEN));
}

/* The size under which the most bytes at the start read as samples. */
static size_t likeliest_op_size(const struct ibs_dump *dump)
{
    size_t best = OP_SIZE, most = 0;
    for (size_t i = 0; i < COUNT_OF(op_sizes); i++) {
        struct cursor bytes = dump->window.loaded;
        struct ibs_dump_record record;
        size_t size = op_sizes[i], good = 0;
        while (bytes.left >= size && parse_record(dump, cursor_part(&bytes, size), &record))
            good += size;
        /* One record alone fits any size, so it counts only if nothing is left over. */
        if (good > most && (good > size || good == dump->window.loaded.left || size == OP_SIZE)) {
            best = size;
            most = good;
        }
    }
    return best;
}

int ibs_dump_open(const struct input_file *file, size_t record_size, struct ibs_dump *dump,
                  struct stallmap_error *error)
{
    *dump = (struct ibs_dump){.window = {*file, .end = file->size}, .blank.unstuck = true, .flags = {true}};
    dump->host = dump->timestamp = dump->directory = dump->command = "";
    struct window *window = &dump->window;
    TRY(window_refill(window, error));
    if (!ibs_dump_recognises(window->loaded.at, window->loaded.left))
        return fail(error, EBADMSG, "%s is not an IBS dump: byte 0 does not begin \"%s\" or \"%s\"",
                    file->path, OP_TITLE, FETCH_TITLE);
    dump->blank.fetch = begins(window->loaded.at, window->loaded.left, FETCH_TITLE);
    TRY(read_header(dump, error));
    dump->first_record = window->offset;
    TRY(window_refill(window, error));
    dump->trusted = record_size;
    dump->record_size = record_size ?: dump->blank.fetch ? FETCH_SIZE : likeliest_op_size(dump);
    int least = dump->blank.fetch ? FETCH_SIZE : OP_SIZE;
    if (dump->record_size < (size_t)least || dump->record_size > 4096)
        return fail(error, EINVAL, "the records of %s take from %d to 4096 bytes", file->path, least);
    return 0;
}

void ibs_dump_free(struct ibs_dump *dump)
{
    window_free(&dump->window);
    arena_free(&dump->strings);
}

int ibs_dump_next(struct ibs_dump *dump, struct ibs_dump_record *record, struct stallmap_error *error)
{
    struct window *window = &dump->window;
    int found;
    while ((found = window_need(window, dump->record_size, error)) > 0) {
        if (!parse_record(dump, window->loaded, record) && !dump->trusted)
            return fail_damaged(error, &window->file, window->offset,
                                "the %zu bytes there are not a valid sample", dump->record_size);
        window_skip(window, dump->record_size);
        if (!dump->blank.fetch || !ibs_spoilt(&record->ibs, IBS_FETCH_ADDRESS))
            break;
    }
    return found;
}

void ibs_dump_rewind(struct ibs_dump *dump)
{
    window_free(&dump->window);
    dump->window.offset = dump->first_record;
}

bool ibs_dump_is_cut(const struct ibs_dump *dump)
{
    return (dump->window.end - dump->first_record) % dump->record_size;
}

/* The value of the first "NAME : VALUE" line of a file in /proc. */
static struct short_text proc_value(const struct stallmap_machine *machine, const char *path,
                                    const char *name)
{
    struct short_text value = {""};
    AUTO_FREE char *text = machine_read(machine, "%s", path);
    const char *line = text ? strstr(text, name) : NULL, *colon = line ? strchr(line, ':') : NULL;
    if (colon && colon[1])
        snprintf(value.text, sizeof value.text, "%.*s", (int)strcspn(colon + 2, "\n"), colon + 2);
    return value;
}

void ibs_dump_write_header(const struct ibs_dump *dump, const struct stallmap_machine *machine, FILE *out)
{
    USE_C_LOCALE();
    const struct ibs_hardware *hardware = &dump->blank.hardware;
    bool fetch = dump->blank.fetch;
    struct utsname system = {0};
    uname(&system);
    fprintf(out, "%s\nAMD Processor Family: 0x%x\nAMD Processor Model: 0x%x\nAMD Processor Stepping: 0x%x\n",
            fetch ? FETCH_TITLE : OP_TITLE, hardware->family, hardware->model, dump->stepping);
    fprintf(out, "AMD Processor Name: %s\n", proc_value(machine, "/proc/cpuinfo", "model name").text);
    fprintf(out, "Memory Size: %.1f GB\n",
            strtod(proc_value(machine, "/proc/meminfo", "MemTotal").text, NULL) / (1 << 20));
    fprintf(out, "System name: %s\nOS: %s %s %s %s\n", system.nodename, system.sysname, system.release,
            system.version, system.machine);
    fprintf(out, "Timestamp: %s\nWorking directory: %s\nCommand line: %s\nIBS %s Structure Version: 1\n",
            dump->timestamp, dump->directory, dump->command, fetch ? "Fetch" : "Op");
    for (size_t i = DUMP_ALWAYS + 1; i < DUMP_FLAG_COUNT; i++) {
        bool set = flag_lines[i].capability ? hardware->capabilities & flag_lines[i].capability
                                            : ibs_exists(hardware, flag_lines[i].field);
        if (fetch == (i == DUMP_FETCH_EXTENDED))
            fprintf(out, "%s: %d\n", flag_lines[i].name, set);
    }
    /* The toolkit's driver works around it and perf does not. Its decoder passes over unknown lines. */
    struct ibs_sample all_set = dump->blank;
    all_set.registers[IBS_OP_DATA3] = UINT64_MAX;
    if (!fetch && ibs_spoilt(&all_set, IBS_L2_TLB_MISS))
        fputs("Erratum718: 1\n", out);
    fputs("\n" RULE "\n", out);
}

void ibs_dump_write_record(const struct ibs_dump_record *record, FILE *out)
{
    uint64_t words[OP_SIZE / 8], *word = words;
    for (const uint8_t *which = record->ibs.fetch ? fetch_order : op_order; *which != IBS_REGISTER_COUNT;
         which++)
        *word++ = record->ibs.registers[*which];
    *word++ = record->tsc;
    *word++ = 0; /* cr3, which perf does not give */
    *word++ = (uint64_t)record->pid << 32 | (uint32_t)record->tid;
    *word++ = (uint64_t)record->kernel_mode << 32 | (uint32_t)record->cpu;
    fwrite(words, sizeof *words, (size_t)(word - words), out);
}
