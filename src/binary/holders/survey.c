#include "binary/holders/survey.h"

#include "binary/holders/route.h"
#include "binary/types.h"
#include "binary/variables.h"

enum {
    SURVEY_HOPS_MAX = 4,
    READS_PER_GROUP = 512, /* for the globals, and for each frame */
    OBJECT_BYTES_MAX = 512 << 10,
    GLOBAL_BYTES_MAX = 32 << 10,
    GLOBALS_MAX = 1024,
};

/* A pointer, and how it was reached. */
struct survey_node {
    struct found_pointer pointer;
    uint32_t parent; /* its number + 1; 0 if the pointer lies in the root itself */
    uint32_t root, hops;
    struct hop hop;
    const struct pointer_slot *slot;
};

struct followed_row {
    struct {
        uint64_t value;
        const struct slot_layout *layout;
    } key;
};

struct survey {
    struct holder_finder *finder;
    struct live_memory memory;
    VEC(struct root) roots;
    VEC(struct survey_node) nodes;
    VEC(struct found_pointer) sorted;
    struct table followed;
    size_t next; /* the first node that has not been followed */
    size_t capacity, reads_left;
    uint8_t *bytes;
};

/* Some bytes of an object, and the way there. */
struct object_copy {
    uint64_t address;
    const uint8_t *bytes;
    uint64_t size;
    struct survey_node way;
};

struct survey *survey_new(struct holder_finder *finder, struct live_memory memory, size_t capacity)
{
    struct survey *survey = malloc(sizeof *survey);
    uint8_t *bytes = malloc(OBJECT_BYTES_MAX);
    if (!survey || !bytes) {
        free(survey);
        free(bytes);
        return NULL;
    }
    *survey = (struct survey){finder,
                              memory,
                              .followed = TABLE_OF(struct followed_row, key),
                              .capacity = capacity,
                              .reads_left = READS_PER_GROUP,
                              .bytes = bytes};
    return survey;
}

static void drop_working_memory(struct survey *survey)
{
    table_free(&survey->followed);
    free(survey->bytes);
    survey->bytes = NULL;
}

void survey_free(struct survey *survey)
{
    if (!survey)
        return;
    drop_working_memory(survey);
    vec_free(&survey->roots);
    vec_free(&survey->nodes);
    vec_free(&survey->sorted);
    free(survey);
}

static void add_node(struct survey *survey, struct survey_node node)
{
    node.pointer.number = (uint32_t)survey->nodes.count;
    node.pointer.in_container = node.slot->in_container;
    node.pointer.is_transient =
        node.hops == 1 && (!node.pointer.held_at || !survey->roots.items[node.root].lasts);
    if (node.pointer.value && survey->nodes.count < survey->capacity && !node.slot->marks_end)
        (void)vec_push(&survey->nodes, node);
}

static uint64_t word_in(const struct object_copy *copy, uint64_t offset)
{
    uint64_t value = 0;
    if (offset < copy->size && copy->size - offset >= WORD)
        memcpy(&value, copy->bytes + offset, WORD);
    return value;
}

static void scan(struct survey *survey, const struct object_copy *copy, const struct slot_layout *layout,
                 uint64_t start, bool indexed)
{
    struct binary *binary = survey->roots.items[copy->way.root].binary;
    const struct pointer_slot *end = layout->slots + layout->count;
    for (const struct pointer_slot *slot = layout->slots; slot < end; slot++) {
        uint64_t offset = start + slot->offset;
        if (slot->kind == SLOT_ARRAY) {
            const struct slot_layout *element = layout_of_type(survey->finder, binary, slot->target);
            for (uint64_t at = 0; at < slot->size && offset + at < copy->size; at += element->size)
                scan(survey, copy, element, offset + at, true);
            continue;
        }
        struct survey_node node = copy->way;
        node.pointer =
            (struct found_pointer){.value = word_in(copy, offset), .held_at = copy->address + offset};
        if (slot->in_container && slot + 1 < end && slot[1].marks_end)
            node.pointer.end = word_in(copy, start + slot[1].offset);
        node.hop = (struct hop){(int64_t)offset, indexed};
        node.slot = slot;
        add_node(survey, node);
    }
}

static bool read_object(struct survey *survey, struct object_copy *copy)
{
    copy->bytes = survey->bytes;
    return copy->size <= OBJECT_BYTES_MAX &&
           survey->memory.read(survey->memory.context, copy->address, survey->bytes, copy->size);
}

/* A pointer to a struct may be to the first part of a larger one, so it takes several to make an array. */
static uint64_t element_count(struct survey *survey, const struct survey_node *node,
                              const struct slot_layout *layout)
{
    enum { SEVERAL = 4, SPARE_MAX = 24, PAGE = 4096 };
    if (node->pointer.end)
        return node->pointer.end >= node->pointer.value
                   ? (node->pointer.end - node->pointer.value) / layout->size
                   : 0;
    if (node->slot->kind == SLOT_REFERENCE || layout->is_polymorphic)
        return 1;
    uint64_t size = survey->memory.block_size(survey->memory.context, node->pointer.value),
             count = size / layout->size;
    bool fits = size % layout->size < SPARE_MAX || size > SEVERAL * (uint64_t)PAGE;
    return count && fits && (!layout->is_record || count >= SEVERAL || node->slot->kind == SLOT_SEQUENCE)
               ? count
               : 1;
}

/* The links of a list or tree lead to ever more of the same. */
static bool recurs(const struct survey *survey, const struct survey_node *node,
                   const struct slot_layout *layout)
{
    struct binary *binary = survey->roots.items[node->root].binary;
    while (node->parent) {
        node = &survey->nodes.items[node->parent - 1];
        if (layout_of_type(survey->finder, binary, node->slot->target) == layout)
            return true;
    }
    return false;
}

static void follow_node(struct survey *survey, struct survey_node node)
{
    const struct slot_layout *layout =
        layout_of_type(survey->finder, survey->roots.items[node.root].binary, node.slot->target);
    if (!layout->count || !layout->size || node.hops == SURVEY_HOPS_MAX || node.pointer.value % WORD)
        return;
    if (recurs(survey, &node, layout)) {
        survey->nodes.items[node.pointer.number].pointer.value = 0;
        return;
    }
    bool added = false;
    if (!survey->reads_left ||
        !table_get(&survey->followed, &(struct followed_row){{node.pointer.value, layout}}, &added) || !added)
        return;
    survey->reads_left--;
    uint64_t count = element_count(survey, &node, layout);
    /* Naming some of an array's blocks would make it seem cooler than it is. */
    if (count > 1 &&
        count > MIN(survey->capacity / 4, survey->capacity - survey->nodes.count) / layout->count)
        return;
    struct object_copy copy = {node.pointer.value, .size = count * layout->size,
                               .way = {.parent = node.pointer.number + 1, node.root, node.hops + 1}};
    if (!read_object(survey, &copy))
        return;
    for (uint64_t at = 0; at < copy.size; at += layout->size)
        scan(survey, &copy, layout, at, count > 1);
}

/* Breadth first, so that each pointer is found by its shortest way. */
static void finish_group(struct survey *survey)
{
    for (; survey->next < survey->nodes.count; survey->next++)
        follow_node(survey, survey->nodes.items[survey->next]);
    survey->reads_left = READS_PER_GROUP;
}

static bool points_to_heap(const struct survey *survey, const struct object_copy *copy)
{
    for (uint64_t at = 0; at < copy->size; at += WORD)
        if (survey->memory.may_be_heap(survey->memory.context, word_in(copy, at)))
            return true;
    return false;
}

static bool is_writable(const struct binary *binary, uint64_t address)
{
    const struct section *section = section_at(binary, address);
    return section && (starts_with(section->name, ".bss") || starts_with(section->name, ".lbss") ||
                       strcmp(section->name, ".data") == 0);
}

/* Debug information is read only for those whose contents could matter. */
void survey_add_globals(struct survey *survey, struct binary *binary, uint64_t bias)
{
    enum { SYMBOLS_READ_MAX = 4096 };
    if (!debug_index(binary))
        return;
    symbol_at(binary, SYMBOL_DATA, 0); /* reads them */
    size_t read = 0;
    VEC_EACH (symbol, &binary->symbols[SYMBOL_DATA]) {
        struct object_copy copy = {symbol->span.start + bias,
                                   .size = MIN(symbol->span.size, GLOBAL_BYTES_MAX),
                                   .way = {.root = (uint32_t)survey->roots.count, .hops = 1}};
        if (read == SYMBOLS_READ_MAX || survey->roots.count == GLOBALS_MAX)
            break;
        if (copy.size < WORD || copy.address % WORD || !is_writable(binary, symbol->span.start))
            continue;
        read++;
        struct root root;
        uint64_t start;
        if (read_object(survey, &copy) && points_to_heap(survey, &copy) &&
            global_root(binary, symbol->span.start, false, &root, &start) && vec_push(&survey->roots, root))
            scan(survey, &copy, layout_of_variable(survey->finder, binary, &root.variable), 0, false);
    }
}

static void add_local(struct survey *survey, const struct root_location *location,
                      const struct activation *activation)
{
    struct root root = *location->root;
    const struct slot_layout *layout = root.layout;
    const struct thread_state *state = activation->state;
    struct object_copy copy = {.size = layout->size,
                               .way = {.root = (uint32_t)survey->roots.count, .hops = 1}};
    if (!layout->count || !vec_push(&survey->roots, root))
        return;
    if (location_address(activation, location->expression, &copy.address)) {
        uint64_t offset = copy.address - state->stack_address;
        if (offset < state->stack_size && copy.size <= state->stack_size - offset)
            copy.bytes = state->stack + offset;
        if (copy.bytes || read_object(survey, &copy))
            scan(survey, &copy, layout, 0, false);
        return;
    }
    for (const struct pointer_slot *slot = layout->slots; slot < layout->slots + layout->count; slot++) {
        struct survey_node node = copy.way;
        node.hop.offset = (int64_t)slot->offset;
        node.slot = slot;
        if (slot->kind != SLOT_ARRAY &&
            location_read(activation, location->expression, slot->offset, &node.pointer.value))
            add_node(survey, node);
    }
}

/* Until its declaration has run, a variable's place holds whatever was there before. */
static bool is_set(const struct root_location *location, const struct frame *places, size_t count)
{
    Dwarf_Die variable = location->root->variable;
    unsigned depth = location->root->inline_depth;
    return location->tracked || location->root->starts_set ||
           dwarf_tag(&variable) == DW_TAG_formal_parameter ||
           (depth < count && die_number(&variable, DW_AT_decl_line, 0) < places[count - 1 - depth].line);
}

/* Outer functions' variables come before those of the functions inlined in them, and parameters last. */
void survey_add_frame(struct survey *survey, struct binary *binary, uint64_t ip,
                      const struct thread_state *state)
{
    struct root_locations all = local_roots(survey->finder, binary, ip);
    struct scopes scopes;
    if (!all.count || !scopes_at(binary, ip, &scopes))
        return;
    struct frame places[NESTING_MAX];
    size_t count = binary_frames(binary, ip, places, COUNT_OF(places));
    struct activation activation = activation_at(binary, &scopes, ip, state);
    for (unsigned turn = 0; turn < 2 * count; turn++) {
        for (const struct root_location *location = all.items;
             location < all.items + all.count && location->code.start <= ip; location++) {
            Dwarf_Die variable = location->root->variable;
            if (location->root->inline_depth == turn / 2 && span_holds(location->code, ip) &&
                (dwarf_tag(&variable) == DW_TAG_formal_parameter) == turn % 2 &&
                is_set(location, places, count))
                add_local(survey, location, &activation);
        }
        finish_group(survey);
    }
}

static int compare_pointers(const void *left, const void *right)
{
    const struct found_pointer *a = left, *b = right;
    return COMPARE(a->value, b->value) ?: COMPARE(a->number, b->number);
}

void survey_finish(struct survey *survey)
{
    finish_group(survey);
    drop_working_memory(survey);
    VEC_EACH (node, &survey->nodes)
        if (survey->memory.may_be_heap(survey->memory.context, node->pointer.value))
            (void)vec_push(&survey->sorted, node->pointer);
    vec_sort(&survey->sorted, compare_pointers);
    size_t kept = 0;
    VEC_EACH (pointer, &survey->sorted)
        if (!kept || survey->sorted.items[kept - 1].value != pointer->value)
            survey->sorted.items[kept++] = *pointer;
    survey->sorted.count = kept;
}

const struct found_pointer *survey_pointers_up_to(const struct survey *survey, uint64_t address,
                                                  size_t *count)
{
    *count = SPANS_UP_TO(&survey->sorted, address);
    return survey->sorted.items;
}

bool survey_confirm(struct survey *survey, const struct found_pointer *pointer, struct binary *binary,
                    uint64_t ip, const struct thread_state *state)
{
    const struct survey_node *node = &survey->nodes.items[pointer->number];
    const struct root *root = &survey->roots.items[node->root];
    Dwarf_Die function = root->function;
    struct scopes scopes;
    if (binary != root->binary || dwarf_haspc(&function, ip) <= 0 || !scopes_at(binary, ip, &scopes))
        return false;
    struct root_locations all = local_roots(survey->finder, binary, ip);
    for (const struct root_location *location = all.items;
         location < all.items + all.count && location->code.start <= ip; location++) {
        if (location->root->variable.addr != root->variable.addr || !span_holds(location->code, ip))
            continue;
        struct activation activation = activation_at(binary, &scopes, ip, state);
        uint64_t value;
        return location_read(&activation, location->expression, (uint64_t)node->hop.offset, &value) &&
               value == pointer->value;
    }
    return false;
}

bool survey_name(struct survey *survey, const struct found_pointer *pointer, struct holder *holder,
                 const struct type **element)
{
    const struct survey_node *last = &survey->nodes.items[pointer->number], *node = last;
    struct route route = {.count = node->hops};
    for (size_t i = route.count; i--; node = node->parent ? &survey->nodes.items[node->parent - 1] : node)
        route.hops[i] = node->hop;
    const struct root *root = &survey->roots.items[last->root];
    struct spelling spelling;
    if (!spell_route(survey->finder, root, &route, &spelling))
        return false;
    Dwarf_Die target = last->slot->target;
    *holder = holder_of(root, &spelling);
    *element = target.addr ? type_from(root->binary, &target) : NULL;
    return true;
}
