#include "resolve/origins.h"

enum { CALLS_MAX = 64 };

struct noted_origin {
    struct {
        uint64_t object, place; /* the hash of a chain, or an address */
    } key;
};

static bool is_new(struct origins *origins, uint32_t object, uint64_t place)
{
    bool added = false;
    struct noted_origin wanted = {{object, place}};
    return object &&
           journal_check(origins->journal,
                         LASTING_ROW(&origins->keys, struct noted_origin, &wanted.key, &added)) &&
           added;
}

void note_site_origin(struct origins *origins, uint32_t object, const struct process *process, uint32_t chain,
                      size_t depth)
{
    const struct call_link *links[CALLS_MAX]; /* outermost first */
    size_t count = 0;
    for (; chain && count < CALLS_MAX; chain = links[count++]->inner)
        links[count] = call_link(&process->links, chain);
    if (!depth || depth > count || !is_new(origins, object, links[count - depth]->hash))
        return;
    struct linked_place places[CALLS_MAX];
    for (size_t i = 0; i < depth; i++) {
        struct code_address code = links[count - 1 - i]->return_address;
        struct linked_address linked = link_code(process, code);
        if (!linked.binary)
            return;
        places[i] = (struct linked_place){code.mapping->module->path, linked.address};
    }
    journal_add(origins->journal, ENTRY_ORIGIN, &(struct origin_entry){object, places, depth});
}

void note_global_origin(struct origins *origins, uint32_t object, const struct module *module,
                        uint64_t linked_address)
{
    if (is_new(origins, object, linked_address))
        journal_add(origins->journal, ENTRY_ORIGIN,
                    &(struct origin_entry){object, &(struct linked_place){module->path, linked_address}, 1});
}
