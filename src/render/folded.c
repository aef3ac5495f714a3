/* One call stack a line, for flame-graph tools: frames outermost first, then the data, then a weight. */
#include "base/error.h"
#include "render/render.h"

enum { NAME_MAX_BYTES = 4096 };

struct folded_line {
    const char *stack;
    double weight;
};

/* A ";" would begin another frame. */
static void put_frame_name(FILE *out, const char *untrusted)
{
    char name[NAME_MAX_BYTES];
    for (char *at = stallmap_printable(untrusted, name, sizeof name); (at = strchr(at, ';'));)
        *at = ':';
    fprintf(out, ";%s", name);
}

static const char *stack_of(const struct call_path *path, struct intern_pool *pool)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    const struct frame *frames[PATH_FRAMES_MAX];
    bool cut;
    size_t count = path_frames(path, frames, COUNT_OF(frames), &cut);
    if (cut)
        put_frame_name(out, CUT_MARKER);
    for (size_t i = 0; i < count; i++)
        put_frame_name(out, frames[i]->function);
    if (part_marker(path))
        put_frame_name(out, part_marker(path));
    if (path->key.object)
        put_frame_name(out, data_frame_text(path->key.object).text);
    return fclose(out) == 0 ? intern(pool, text + 1) : NULL;
}

static int by_stack(const void *a, const void *b)
{
    return strcmp(((const struct folded_line *)a)->stack, ((const struct folded_line *)b)->stack);
}

static bool add_line(struct table *lines, const char *stack, double weight)
{
    struct folded_line *line = stack ? TABLE_GET(lines, &stack) : NULL;
    if (line)
        line->weight += weight;
    return line;
}

int write_folded(const struct stallmap_profile *profile, FILE *out, struct stallmap_error *error)
{
    struct intern_pool pool = {0};
    struct table lines = TABLE_OF(struct folded_line, stack);
    bool fits = true;
    VEC_EACH (path, &profile->paths)
        fits = fits && add_line(&lines, stack_of(path, &pool), path->weight);
    table_sort_rows(&lines, by_stack);
    double unit = samples_time(profile) ? 1000 : 1; /* time is given in microseconds */
    TABLE_EACH (struct folded_line, line, &lines)
        if (fits && line->weight >= unit / 2)
            fprintf(out, "%s %.0f\n", line->stack, line->weight / unit);
    table_free(&lines);
    intern_pool_free(&pool);
    return fits ? 0 : fail_memory(error);
}
