/* Names instructions. */
#include "binary/source_file.h"
#include "resolve/state.h"

#include <inttypes.h>

enum { CALLERS_MAX = 8, SAMPLES_FOR_HINT = 50 };

struct code_row {
    struct {
        const void *module, *caller_module;
        uint64_t offset, caller_offset;
    } key;
    uint32_t id;
    bool in_runtime;
};

struct source_row {
    const char *path;
};

void codes_init(struct namer *namer)
{
    namer->sources = TABLE_OF(struct source_row, path);
    namer->codes = TABLE_OF(struct code_row, key);
}

static uint64_t file_offset(struct code_address code)
{
    return code.address - (code.mapping ? code.mapping->base : 0);
}

static const char *module_name(struct code_address code)
{
    if (!code.mapping)
        return code.address >> 63 ? "[kernel]" : "[unmapped]";
    return code.mapping->kind == MAPPING_ANONYMOUS ? "[generated]" : code.mapping->module->name;
}

static void note_source(struct namer *namer, const struct binary *binary, const char *path)
{
    bool added;
    struct source_file file;
    if (!namer_check(
            namer, table_get(&namer->sources, &(struct source_row){namer_text(namer, "%s", path)}, &added)) ||
        !added || source_file_read(path, &file) < 0)
        return;
    free(file.text);
    namer_emit(namer, ENTRY_SOURCE,
               &(struct source_entry){path, file.size, file.crc, file.modified > binary_modified(binary)});
}

void frames_append(struct namer *namer, const struct process *process, struct code_address code,
                   struct frames *frames)
{
    if (frames->count == FRAMES_MAX)
        return;
    struct linked_address linked = link_code(namer, process, code);
    struct frame *added = frames->items + frames->count;
    added[0] = (struct frame){0};
    size_t count =
        linked.binary ? binary_frames(linked.binary, linked.address, added, FRAMES_MAX - frames->count) : 1;
    for (size_t i = 0; i < count; i++) {
        if (!added[i].function)
            added[i].function = namer_text(namer, "%s+0x%" PRIx64, module_name(code),
                                           linked.binary ? linked.address : file_offset(code));
        added[i].library |= code.mapping && code.mapping->module->runtime;
        if (namer->options.notes_sources && added[i].file && !added[i].library)
            note_source(namer, linked.binary, added[i].file);
    }
    frames->count += count;
}

/* A static program carries its own copy of the C library's string functions, and an arm64 one its atomics. */
static bool is_runtime_helper(const char *name)
{
    static const char *const variants[] = {"_avx", "_sse", "_evex", "_erms"};
    if (starts_with(name, "__aarch64_"))
        return true;
    name += strspn(name, "_");
    if (starts_with(name, "mem") || starts_with(name, "str") || starts_with(name, "stp"))
        for (size_t i = 0; i < COUNT_OF(variants); i++)
            if (strstr(name, variants[i]))
                return true;
    return false;
}

static bool all_in_runtime(struct frames *frames)
{
    for (size_t i = 0; i < frames->count; i++)
        if (!(frames->items[i].library |= is_runtime_helper(frames->items[i].function)))
            return false;
    return true;
}

static void hint_at_debug_information(struct namer *namer, struct module *module)
{
    module->debug_state_noted = true;
    enum debug_state state = binary_debug_state(module->binary);
    if (state == DEBUG_DAMAGED)
        namer_note(namer, "%s has damaged debug information, so names may be missing: rebuild it with -g.",
                   module->name);
    else if (state != DEBUG_FULL)
        namer_note(namer, "%s has no %s: build it with -g, install its debug package or set DEBUGINFOD_URLS.",
                   module->name, state == DEBUG_NONE ? "symbols" : "lines or types");
}

/* A stripped C library does not name its string functions, but the caller's import does. */
static void name_by_import(struct namer *namer, const struct process *process, struct code_address caller,
                           struct frames *frames)
{
    struct linked_address linked = link_code(namer, process, caller);
    const char *imported = NULL;
    uint64_t jumps[4];
    if (linked.binary && frames->count == 1 && !frames->items[0].file)
        binary_tail_calls(linked.binary, linked.address + 1, 0, jumps, COUNT_OF(jumps), &imported);
    if (imported && !starts_with(imported, "_Z") && strstr(frames->items[0].function, "+0x"))
        frames->items[0].function = imported;
}

static struct code_row *find_code(struct namer *namer, struct code_address code, struct code_address caller,
                                  const char *generated)
{
    struct code_row wanted = {.key = {
                                  .module = generated      ? (const void *)generated
                                            : code.mapping ? code.mapping->module
                                                           : NULL,
                                  .caller_module = caller.mapping ? caller.mapping->module : NULL,
                                  .offset = file_offset(code),
                                  .caller_offset = file_offset(caller),
                              }};
    struct code_row *row = TABLE_GET(&namer->codes, &wanted.key);
    return namer_check(namer, row) ? row : NULL;
}

static uint32_t define_code(struct namer *namer, struct process *process, struct code_address code,
                            struct code_address caller, const char *generated)
{
    struct frames frames;
    frames.count = 0;
    frames_append(namer, process, code, &frames);
    if (generated)
        frames.items[0].function = generated;
    if (caller.mapping) {
        all_in_runtime(&frames);
        name_by_import(namer, process, caller, &frames);
        frames_append(namer, process, caller, &frames);
    }
    struct linked_address linked = link_code(namer, process, code);
    struct routine *routine = linked.binary ? binary_routine(linked.binary, linked.address) : NULL;
    char instruction[128];
    bool described = routine && routine_describe(routine, linked.address, instruction, sizeof instruction);
    struct code_entry entry = {
        .id = ++namer->last_id[ENTRY_CODE],
        .module = module_name(code),
        .offset = linked.binary ? linked.address : file_offset(code),
        .instruction = described ? instruction : NULL,
        .frames = frames.items,
        .frame_count = frames.count,
    };
    namer_emit(namer, ENTRY_CODE, &entry);
    return entry.id;
}

static struct code_row *plain_code(struct namer *namer, struct process *process, struct code_address code)
{
    bool has_file =
        code.mapping && code.mapping->kind != MAPPING_ANONYMOUS && link_code(namer, process, code).binary;
    const char *generated = code.mapping && !has_file ? generated_name(namer, process, code.address) : NULL;
    struct code_row *row = find_code(namer, code, (struct code_address){0}, generated);
    if (row && !row->id) {
        row->id = define_code(namer, process, code, (struct code_address){0}, generated);
        struct frames frames;
        frames.count = 0;
        frames_append(namer, process, code, &frames);
        row->in_runtime = has_file && all_in_runtime(&frames);
    }
    return row;
}

/* The first frame outside the runtime libraries, as far as the copied stack reaches. */
static struct code_address find_caller(struct namer *namer, struct process *process, uint64_t ip,
                                       const struct thread_state *sampled)
{
    struct thread_state state = *sampled;
    struct code_address code = code_at(process, ip);
    for (int depth = 0; depth < CALLERS_MAX; depth++) {
        struct linked_address linked = link_code(namer, process, code);
        uint64_t return_address;
        if (!linked.binary || !binary_unwind(linked.binary, linked.address, &state, &return_address))
            break;
        code = code_at(process, return_address - 1);
        if (!code.mapping || !code.mapping->executable)
            break;
        if (code.mapping->module->runtime)
            continue;
        const struct code_row *row = plain_code(namer, process, code);
        if (row && !row->in_runtime)
            return code;
    }
    return (struct code_address){0};
}

bool awaits_hint(struct code_address code)
{
    const struct module *module = code.mapping ? code.mapping->module : NULL;
    return module && module->binary && !module->runtime && !module->debug_state_noted;
}

uint32_t code_id(struct namer *namer, struct process *process, struct code_address code, uint64_t ip,
                 const struct thread_state *state)
{
    if (awaits_hint(code) && ++code.mapping->module->samples >= SAMPLES_FOR_HINT)
        hint_at_debug_information(namer, code.mapping->module);
    struct code_row *row = plain_code(namer, process, code);
    if (!row || !row->in_runtime || !state)
        return row ? row->id : 0;
    uint32_t alone = row->id;
    struct code_address caller = find_caller(namer, process, ip, state);
    if (!caller.mapping || !(row = find_code(namer, code, caller, NULL)))
        return alone;
    if (!row->id)
        row->id = define_code(namer, process, code, caller, NULL);
    return row->id;
}
