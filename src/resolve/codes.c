#include "resolve/codes.h"

#include "binary/source_file.h"

#include <inttypes.h>

enum {
    SAMPLES_FOR_HINT = 50,
    /* Generated code brings instructions without end. Past this many they are defined anew. */
    CODES_KEPT_MAX = 1 << 18,
};

struct code_row {
    struct {
        const void *module, *caller_module;
        uint64_t offset, caller_offset;
    } key;
    uint32_t id;
    bool in_runtime, merged;
};

struct source_row {
    const char *key; /* its path, interned */
};

void codes_free(struct codes *codes)
{
    table_free(&codes->known);
    table_free(&codes->sources);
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

static void note_source(struct codes *codes, const struct binary *binary, const char *path)
{
    bool added;
    struct source_file file;
    const char *key = journal_text(codes->journal, "%s", path);
    if (!journal_check(codes->journal, LASTING_ROW(&codes->sources, struct source_row, &key, &added)) ||
        !added || source_file_read_for(binary, path, &file) < 0)
        return;
    free(file.text);
    journal_add(codes->journal, ENTRY_SOURCE,
                &(struct source_entry){path, file.size, file.crc, file.modified > binary_modified(binary)});
}

void frames_append_from(struct codes *codes, const struct process *process, struct code_address code,
                        struct code_address caller, struct frames *frames)
{
    if (frames->count == FRAMES_MAX)
        return;
    struct linked_address linked = link_code(process, code);
    struct frame *added = frames->items + frames->count;
    added[0] = (struct frame){0};
    uint64_t call = caller.mapping == code.mapping ? caller.address - linked.bias : 0;
    size_t count = linked.binary ? binary_frames_from(linked.binary, linked.address, call, added,
                                                      FRAMES_MAX - frames->count)
                                 : 1;
    for (size_t i = 0; i < count; i++) {
        if (code.address == SOMEWHERE_IN_KERNEL.address)
            added[i].function = module_name(code);
        else if (!code.mapping && code.address >> 63 && codes->kernel)
            added[i].function = kernel_symbols_find(codes->kernel, code.address);
        if (!added[i].function)
            added[i].function = journal_text(codes->journal, "%s+0x%" PRIx64, module_name(code),
                                             linked.binary ? linked.address : file_offset(code));
        added[i].library |= in_runtime(code);
        if (codes->notes_sources && added[i].file && !added[i].library)
            note_source(codes, linked.binary, added[i].file);
    }
    frames->count += count;
}

void frames_append(struct codes *codes, const struct process *process, struct code_address code,
                   struct frames *frames)
{
    frames_append_from(codes, process, code, (struct code_address){0}, frames);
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

static void hint_at_debug_information(struct codes *codes, struct module *module)
{
    module->debug_state_noted = true;
    enum debug_state state = binary_debug_state(module->binary);
    if (binary_debug_obstacle(module->binary))
        journal_note(codes->journal, "%s lacks lines and types, because its debug information %s.",
                     module->name, binary_debug_obstacle(module->binary));
    else if (state == DEBUG_DAMAGED)
        journal_note(codes->journal,
                     "%s has damaged debug information, so names may be missing: rebuild it with -g.",
                     module->name);
    else if (state != DEBUG_FULL)
        journal_note(codes->journal,
                     "%s has no %s: build it with -g, install its debug package or set DEBUGINFOD_URLS.",
                     module->name, state == DEBUG_NONE ? "symbols" : "lines or types");
}

/* A stripped C library does not name its string functions, but the caller's import does. */
static void name_by_import(const struct process *process, struct code_address caller, struct frames *frames)
{
    struct linked_address linked = link_code(process, caller);
    const char *imported = linked.binary && frames->count == 1 && !frames->items[0].file
                               ? binary_called_import(linked.binary, linked.address)
                               : NULL;
    if (imported && !starts_with(imported, "_Z") && strstr(frames->items[0].function, "+0x"))
        frames->items[0].function = imported;
}

static struct code_row *find_code(struct codes *codes, struct code_address code, struct code_address caller,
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
    struct code_row *row =
        cache_row(&codes->known, TABLE_OF(struct code_row, key), CODES_KEPT_MAX, &wanted.key, NULL);
    return journal_check(codes->journal, row) ? row : NULL;
}

/* A call is given by an address within it, so it has no text. */
static uint32_t define_code(struct codes *codes, struct process *process, struct code_address code,
                            struct frames *frames, bool is_call)
{
    struct linked_address linked = link_code(process, code);
    struct routine *routine =
        linked.binary && !is_call ? binary_routine(linked.binary, linked.address) : NULL;
    char instruction[128];
    bool described = routine && routine_describe(routine, linked.address, instruction, sizeof instruction);
    struct code_entry entry = {
        .id = journal_next_id(codes->journal, ENTRY_CODE),
        .module = module_name(code),
        .offset = linked.binary ? linked.address : file_offset(code),
        .instruction = described ? instruction : NULL,
        .frames = frames->items,
        .frame_count = frames->count,
    };
    journal_add(codes->journal, ENTRY_CODE, &entry);
    return entry.id;
}

static struct code_row *plain_code(struct codes *codes, struct process *process, struct code_address code,
                                   bool is_call)
{
    bool has_file =
        code.mapping && code.mapping->kind != MAPPING_ANONYMOUS && link_code(process, code).binary;
    const char *generated = code.mapping && !has_file ? generated_name(process, code.address) : NULL;
    struct code_row *row = find_code(codes, code, (struct code_address){0}, generated);
    if (row && !row->id) {
        struct frames frames;
        frames.count = 0;
        frames_append(codes, process, code, &frames);
        frames.items[0].function = generated ?: frames.items[0].function;
        row->id = define_code(codes, process, code, &frames, is_call);
        row->in_runtime = has_file && all_in_runtime(&frames);
        struct linked_address linked = link_code(process, code);
        row->merged = has_file && !row->in_runtime && binary_is_merged(linked.binary, linked.address);
    }
    return row;
}

static uint32_t define_called_code(struct codes *codes, struct process *process, struct code_address code,
                                   struct code_address caller)
{
    struct frames frames;
    frames.count = 0;
    frames_append_from(codes, process, code, caller, &frames);
    if (caller.mapping && all_in_runtime(&frames)) {
        name_by_import(process, caller, &frames);
        frames_append(codes, process, caller, &frames);
    }
    return define_code(codes, process, code, &frames, false);
}

/* The depth of the first call outside the runtime libraries; 0 if there is none. */
static size_t find_caller(struct codes *codes, struct process *process, const struct backtrace *backtrace)
{
    for (size_t depth = 1; depth < backtrace->count; depth++) {
        struct code_address call = backtrace->calls[depth];
        const struct code_row *row =
            !call.mapping || in_runtime(call) ? NULL : plain_code(codes, process, call, true);
        if (row && !row->in_runtime)
            return depth;
    }
    return 0;
}

bool awaits_hint(struct code_address code)
{
    const struct module *module = code.mapping ? code.mapping->module : NULL;
    return module && module->binary && !module->runtime && !module->debug_state_noted;
}

uint32_t call_code_id(struct codes *codes, struct process *process, struct code_address call)
{
    const struct code_row *row = plain_code(codes, process, call, true);
    return row ? row->id : 0;
}

uint32_t code_id(struct codes *codes, struct process *process, struct code_address code,
                 const struct backtrace *backtrace, size_t *named_calls)
{
    if (awaits_hint(code) && ++code.mapping->module->samples >= SAMPLES_FOR_HINT)
        hint_at_debug_information(codes, code.mapping->module);
    struct code_row *row = plain_code(codes, process, code, false);
    uint32_t alone = row ? row->id : 0;
    bool merged = row && row->merged; /* find_caller adds rows, which moves this one */
    size_t depth = row && row->in_runtime ? find_caller(codes, process, backtrace) : 0;
    *named_calls = depth + 1;
    if (merged && backtrace->count > 1)
        depth = 1;
    if (!depth || !(row = find_code(codes, code, backtrace->calls[depth], NULL)))
        return alone;
    if (!row->id)
        row->id = define_called_code(codes, process, code, backtrace->calls[depth]);
    return row->id;
}
