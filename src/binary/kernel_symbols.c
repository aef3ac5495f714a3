#include "binary/kernel_symbols.h"

#include "binary/build_id.h"
#include "binary/span.h"

static bool is_running(const struct kernel_symbols *symbols)
{
    char notes[4096];
    FILE *file = fopen("/sys/kernel/notes", "re");
    size_t size = file ? fread(notes, 1, sizeof notes, file) : 0;
    if (file)
        fclose(file);
    return symbols->has_build_id ? memmem(notes, size, symbols->build_id, KERNEL_ID_SIZE) != NULL
                                 : symbols->same_host;
}

static FILE *open_perfs_copy(const struct kernel_symbols *symbols)
{
    struct build_id_text id = build_id_text((struct build_id){symbols->build_id, KERNEL_ID_SIZE});
    AUTO_FREE char *path = perf_cache_path("[kernel.kallsyms]/%s/kallsyms", id.digits);
    return path && symbols->has_build_id ? fopen(path, "re") : NULL;
}

static int by_address(const void *left, const void *right)
{
    const struct kernel_symbol *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(!!a->name, !!b->name);
}

/* Lines such as "ffffffff81000000 T _text", with "\t[module]" after those of a module. Closes the file. */
static void read_list(struct kernel_symbols *symbols, FILE *file)
{
    uint64_t anchor = 0, text_end = 0;
    char line[1024], *rest;
    bool fits = true;
    while (file && fits && fgets(line, sizeof line, file)) {
        uint64_t address = strtoull(line, &rest, 16);
        if (!address || strlen(rest) < 4) /* an ordinary user is shown zeros */
            continue;
        char *name = rest + 3;
        name[strcspn(name, "\t\n")] = '\0';
        anchor = strcmp(name, symbols->anchor) == 0 ? address : anchor;
        text_end = strcmp(name, "_etext") == 0 ? address : text_end;
        bool is_code = strchr("TtWw", rest[1]) && address != text_end;
        const char *kept = is_code ? arena_string(&symbols->names, name) : NULL;
        fits = (kept || !is_code) && vec_push(&symbols->sorted, (struct kernel_symbol){address, kept});
    }
    if (file)
        fclose(file);
    vec_sort(&symbols->sorted, by_address);
    /* After another boot only the kernel's own code has moved as one, and not its modules. */
    bool moved = anchor != symbols->anchor_address;
    if (!fits || !anchor || !symbols->anchor_address || (moved && !symbols->has_build_id))
        symbols->sorted.count = 0;
    while (moved && symbols->sorted.count &&
           symbols->sorted.items[symbols->sorted.count - 1].address > text_end)
        symbols->sorted.count--;
    VEC_EACH (symbol, &symbols->sorted)
        symbol->address += symbols->anchor_address - anchor;
}

const char *kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address)
{
    enum { FUNCTION_BYTES_MAX = 1 << 17 };
    if (!symbols->loaded && is_running(symbols))
        read_list(symbols, fopen("/proc/kallsyms", "re"));
    if (!symbols->loaded && !symbols->sorted.count)
        read_list(symbols, open_perfs_copy(symbols));
    symbols->loaded = true;
    const struct kernel_symbol *all = symbols->sorted.items;
    size_t end = SPANS_UP_TO(&symbols->sorted, address);
    const struct kernel_symbol *found = end ? &all[end - 1] : NULL;
    return found && address - found->address < FUNCTION_BYTES_MAX ? found->name : NULL;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    vec_free(&symbols->sorted);
    arena_free(&symbols->names);
}
