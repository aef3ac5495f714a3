/* Call stacks, each kept once however many samples and inputs have it, and the functions that they end in. */
#include "analyze/tally.h"

bool handles_faults(const struct location *location)
{
    static const char *const handlers[] = {"page_fault", "handle_mm_fault", "do_user_addr_fault",
                                           "do_mem_abort"};
    for (size_t i = 0; i < COUNT_OF(handlers) && starts_with(location->module, "[kernel"); i++)
        if (strstr(location->frames->function, handlers[i]))
            return true;
    return false;
}

const struct stack_node *stack_node_for(struct stallmap_profile *profile, const struct stack_node *caller,
                                        const struct location *location, bool cut)
{
    struct stack_node node;
    memset(&node, 0, sizeof node); /* its padding is interned too */
    node.caller = caller;
    node.location = location;
    node.cut = caller ? caller->cut : cut;
    node.in_fault = (caller && caller->in_fault) || handles_faults(location);
    node.in_focus = (caller && caller->in_focus) || location->in_focus;
    return intern_bytes(&profile->pool, &node, sizeof node);
}

size_t path_frames(const struct call_path *path, const struct frame **frames, size_t most, bool *cut)
{
    size_t count = 0;
    *cut = path->key.stack && path->key.stack->cut;
    const struct stack_node innermost = {.caller = path->key.stack, .location = path->key.location};
    for (const struct stack_node *node = &innermost; node; node = node->caller) {
        size_t taken = MIN(node->location->frame_count, most - count);
        for (size_t i = 0; i < taken; i++)
            frames[most - ++count] = &node->location->frames[i];
        if (taken < node->location->frame_count) {
            *cut = true;
            break;
        }
    }
    memmove(frames, frames + most - count, count * sizeof(const struct frame *));
    return count;
}

static int by_function_heat(const void *left, const void *right)
{
    const struct hot_function *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: strcmp(a->name, b->name);
}

bool rank_functions(const struct stallmap_profile *profile, unsigned parts, function_list *functions)
{
    struct table rows = TABLE_OF(struct hot_function, name);
    bool fits = true;
    VEC_EACH (path, &profile->paths) {
        if (!(parts >> path->key.part & 1))
            continue;
        struct hot_function *row = TABLE_GET(&rows, &path->key.location->own->function);
        if (!(fits = row))
            break;
        row->hottest = row->hottest ?: path->key.location;
        row->weight += path->weight;
    }
    fits = fits && vec_append(functions, rows.rows, rows.count);
    table_free(&rows);
    vec_sort(functions, by_function_heat);
    return fits;
}
