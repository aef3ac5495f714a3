/* Who reaches each object: its time by the calls that led to it. */
#include "base/strings.h"
#include "render/render.h"

enum { USUAL_OBJECTS = 5, USUAL_ROUTES = 3, INDENT = 14, CALLERS_BYTES = 8192 };
#define SHARE_MIN 0.01

/* The paths to one object that read alike. */
struct call_route {
    struct call_route_key {
        const struct object *object;
        const char *callers;
    } key;
    struct sample_sum samples;
    double weight;
};

static bool is_runtime_code(const struct frame *frame)
{
    static const char *const prefixes[] = {"GOMP_", "gomp_", "libgomp", "__kmp", "libomp"};
    return STARTS_WITH_ANY(frame->function, prefixes) || frame->library ||
           strcmp(frame->function, "_start") == 0;
}

/* "helper < from_a:20 < main:31": the program's own frames, innermost first, in up to `columns`. */
static void spell_callers(const struct call_path *path, size_t columns, char *text, size_t size)
{
    const struct frame *frames[PATH_FRAMES_MAX];
    bool cut;
    size_t count = path_frames(path, frames, COUNT_OF(frames), &cut), used = 0;
    for (const struct frame *last = NULL; count--;) {
        const struct frame *frame = frames[count];
        bool recurs = last && last->function == frame->function && last->line == frame->line;
        if ((is_runtime_code(frame) && frame != path->key.location->own) || recurs)
            continue;
        struct short_text call = phrase("%s%s%s", last ? " < " : "",
                                        printable_within(frame->function, MAX(columns * 2 / 5, 24)).text,
                                        last && frame->line ? phrase(":%u", frame->line).text : "");
        if (last && used + strlen(call.text) + strlen(" < " CUT_MARKER) >= MIN(columns, size)) {
            snprintf(text + used, size - used, " < ...");
            return;
        }
        used += (size_t)snprintf(text + used, size - used, "%s", call.text);
        last = frame;
    }
    snprintf(text + used, size - used, "%s", cut ? " < " CUT_MARKER : "");
}

static int by_object_then_weight(const void *left, const void *right)
{
    const struct call_route *a = left, *b = right;
    const struct object *one = a->key.object, *other = b->key.object;
    if (one != other)
        return COMPARE(other->weight, one->weight) ?: COMPARE(one->position, other->position);
    return COMPARE(b->weight, a->weight) ?: strcmp(a->key.callers, b->key.callers);
}

static bool gather_routes(const struct stallmap_profile *profile, size_t columns, struct intern_pool *pool,
                          struct table *routes)
{
    bool fits = true;
    VEC_EACH (path, &profile->paths) {
        if (!fits || !is_objects_time(path))
            continue;
        char text[CALLERS_BYTES];
        spell_callers(path, columns, text, sizeof text);
        const char *callers = intern(pool, text);
        struct call_route *route =
            callers ? TABLE_GET(routes, &(struct call_route_key){path->key.object, callers}) : NULL;
        if (!(fits = route))
            break;
        route->weight += path->weight;
        sum_add(&route->samples, path->samples);
    }

    table_sort_rows(routes, by_object_then_weight);
    return fits;
}

void list_stacks(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {{.key = "object"}, {.key = "variable"}, {.key = "time_share"},
                                            {.key = "share"},  {.key = "samples"},  {.key = "stack"}};
    struct table routes = TABLE_OF(struct call_route, key);
    struct intern_pool pool = {0};
    sheet->out_of_memory |= !gather_routes(profile, CALLERS_BYTES, &pool, &routes);
    sheet_begin(sheet, columns);
    TABLE_EACH (struct call_route, route, &routes) {
        if (!sheet_has_room(sheet))
            break;
        sheet_object_index(sheet, route->key.object);
        sheet_text(sheet, route->key.object->name);
        sheet_text(sheet, route->key.object->variable);
        sheet_share(sheet, profile->time.known ? time_share(profile, route->weight) : NAN);
        sheet_share(sheet, share_of(profile, route->samples));
        sheet_count(sheet, route->samples.count);
        sheet_text(sheet, route->key.callers);
    }
    table_free(&routes);
    intern_pool_free(&pool);
}

/* Gives the first route of the next object. */
static const struct call_route *put_routes(const struct page *page, const struct call_route *route,
                                           const struct call_route *end)
{
    const struct stallmap_profile *profile = page->profile;
    const struct object *object = route->key.object;
    fprintf(page->out, "%5s  %s\n", percent_text(time_share(profile, object->weight)).text,
            object_text(profile, object, page->columns - 7).text);
    double rest = 0;
    size_t shown = 0, left_out = 0;
    for (; route < end && route->key.object == object; route++) {
        if (page->rows ? shown == page->rows
                       : shown == USUAL_ROUTES || (shown && time_share(profile, route->weight) < SHARE_MIN)) {
            rest += route->weight;
            left_out++;
            continue;
        }

        fprintf(page->out, "%*s  %s\n", INDENT - 2, percent_text(time_share(profile, route->weight)).text,
                route->key.callers);
        shown++;
    }
    if (time_share(profile, rest) >= SHARE_MIN)
        fprintf(page->out, "%*s  %s (--top N)\n", INDENT - 2, percent_text(time_share(profile, rest)).text,
                counted(left_out, "other stack").text);
    return route;
}

bool draw_stacks(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    struct table routes = TABLE_OF(struct call_route, key);
    struct intern_pool pool = {0};
    bool fits = gather_routes(profile, page->columns - INDENT, &pool, &routes), has_stacks = false;
    VEC_EACH (path, &profile->paths)
        has_stacks |= path->key.stack != NULL;
    if (!routes.count)
        fputs("No sample has a data address.\n", page->out);
    else
        fprintf(page->out, "%5s  data, and the calls that reach it (innermost first)\n",
                share_title(profile));
    const struct call_route *route = routes.rows, *end = route ? route + routes.count : NULL;
    for (size_t shown = 0; route != end && shown < (page->rows ?: USUAL_OBJECTS); shown++) {
        if (shown && !page->rows && time_share(profile, route->key.object->weight) < SHARE_MIN)
            break;
        route = put_routes(page, route, end);
    }
    if (routes.count && !has_stacks)
        fputs("\nThe samples have no call stacks, so only inlined calls are shown.\n", page->out);
    table_free(&routes);
    intern_pool_free(&pool);
    return fits;
}
