/* The call paths as a tree of functions, whose leaves say what the time went on. */
#include "base/error.h"
#include "render/html/html.h"

enum { NO_CALL = -1, UNLISTED_OBJECT = -1, NO_OBJECT = -2 };

struct page_function {
    const char *name;
};

struct page_call {
    struct call_row_key {
        int64_t caller, function;
    } key;
};

struct leaf_row {
    struct leaf_row_key {
        int64_t call, object, part;
    } key;
    double weight;
};

struct call_tree {
    struct table functions, calls, leaves;
    size_t most_rows; /* of calls, and of leaves */
    double left_out;
    bool has_stacks;
};

static int64_t index_in(const struct table *table, const void *row)
{
    return ((const char *)row - (const char *)table->rows) / (int64_t)table->row_size;
}

/* Moves `*call` to its call of that function. A full tree takes no new calls: it gives -ENOSPC. */
static int descend(struct call_tree *tree, int64_t *call, const char *name)
{
    bool full = tree->calls.count >= tree->most_rows;
    const void *function = full ? table_find(&tree->functions, &name) : TABLE_GET(&tree->functions, &name);
    struct call_row_key key = {*call, function ? index_in(&tree->functions, function) : -1};
    const void *row = !function ? NULL
                      : full    ? table_find(&tree->calls, &key)
                                : TABLE_GET(&tree->calls, &key);
    if (!row)
        return full ? -ENOSPC : -ENOMEM;
    *call = index_in(&tree->calls, row);
    return 0;
}

/* Leaves out the frames that start the thread, and those that lead from a function to its own parallel
 * region. */
static size_t next_shown(const struct frame *const *frames, size_t count, size_t at)
{
    size_t own = at;
    while (own < count &&
           (frames[own]->library || (at ? !frames[own]->file : strcmp(frames[own]->function, "_start") == 0)))
        own++;
    bool is_detour = own < count && (at == 0 || strcmp(frames[at - 1]->function, frames[own]->function) == 0);
    return is_detour ? own : at;
}

static int add_path(struct call_tree *tree, const struct call_path *path, size_t objects)
{
    static const char cut_marker[] = CUT_MARKER;
    const struct frame *frames[PATH_FRAMES_MAX];
    bool cut;
    size_t count = path_frames(path, frames, COUNT_OF(frames), &cut);
    struct leaf_row_key key = {NO_CALL, NO_OBJECT, (int64_t)path->key.part};
    if (is_objects_time(path))
        key.object =
            path->key.object->position < objects ? (int64_t)path->key.object->position : UNLISTED_OBJECT;
    if (cut)
        TRY(descend(tree, &key.call, cut_marker));
    for (size_t i = 0; (i = next_shown(frames, count, i)) < count; i++)
        TRY(descend(tree, &key.call, frames[i]->function));
    bool full = tree->leaves.count >= tree->most_rows;
    struct leaf_row *leaf = full ? table_find(&tree->leaves, &key) : TABLE_GET(&tree->leaves, &key);
    if (!leaf)
        return full ? -ENOSPC : -ENOMEM;
    leaf->weight += path->weight;
    return 0;
}

static json_t *tree_json(const struct stallmap_profile *profile, const struct call_tree *tree)
{
    json_t *functions = json_array(), *calls = json_array(), *leaves = json_array();
    TABLE_EACH (struct page_function, function, &tree->functions)
        functions = append(functions, json_text(function->name));
    TABLE_EACH (struct page_call, call, &tree->calls)
        calls =
            append(calls, json_pack("[II]", (json_int_t)call->key.caller, (json_int_t)call->key.function));
    TABLE_EACH (struct leaf_row, leaf, &tree->leaves)
        leaves = append(
            leaves,
            json_pack("[Iosf]", (json_int_t)leaf->key.call,
                      leaf->key.object == NO_OBJECT ? json_null() : json_integer(leaf->key.object),
                      time_part_name((enum time_part)leaf->key.part), time_share(profile, leaf->weight)));
    return JSON_OBJECT({"recorded", json_boolean(tree->has_stacks)},
                       {"left_out", json_real(time_share(profile, tree->left_out))}, {"functions", functions},
                       {"calls", calls}, {"leaves", leaves});
}

/* Paths come hottest first, so it is the rarest that find the tree full. */
json_t *html_stacks(const struct stallmap_profile *profile, size_t objects, size_t most_rows)
{
    struct call_tree tree = {.functions = TABLE_OF(struct page_function, name),
                             .calls = TABLE_OF(struct page_call, key),
                             .leaves = TABLE_OF(struct leaf_row, key),
                             .most_rows = most_rows};
    int status = 0;
    VEC_EACH (path, &profile->paths) {
        if (status == -ENOMEM || path->weight <= 0)
            continue;
        status = add_path(&tree, path, objects);
        tree.left_out += status < 0 ? path->weight : 0;
        tree.has_stacks |= path->key.stack != NULL;
    }
    json_t *stacks = status == -ENOMEM ? NULL : tree_json(profile, &tree);
    table_free(&tree.functions);
    table_free(&tree.calls);
    table_free(&tree.leaves);
    return stacks;
}
