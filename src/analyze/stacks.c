/* Call stacks, each kept once however many samples and inputs have it. */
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
    node.in_focus = (caller && caller->in_focus) || focus_has_code(profile->tally->focus, location);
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
