#include "binary/holders/slots.h"

#include "binary/names.h"
#include "binary/types.h"

enum { SLOTS_MAX = 1024 };

struct layout_row {
    const void *key; /* the type's entry */
    const struct slot_layout *layout;
};

typedef VEC(struct pointer_slot) slot_list;

struct slot_reader {
    struct holder_finder *finder;
    struct binary *binary;
    unsigned depth;
    struct slot_layout layout;
    slot_list slots;
    bool library;
};

static const struct slot_layout NO_LAYOUT = {.name = ""};

bool is_library_entry(struct binary *binary, Dwarf_Die *die)
{
    static const char *const cxx[] = {"std", "__gnu_cxx", "boost", "absl", "Eigen"};
    static const char *const rust[] = {"std", "core", "alloc", "hashbrown"};
    static const char *const rust_pointers[] = {"&", "*const ", "*mut ", "alloc::"};
    enum language language = die_language(die);
    Dwarf_Die outermost = *die;
    if (language != LANGUAGE_CXX && language != LANGUAGE_RUST)
        return false;
    for (int depth = 0; depth < NESTING_MAX && die_container(binary, &outermost, &outermost); depth++)
        continue;
    const char *name = dwarf_diename(&outermost) ?: "";
    if (dwarf_tag(&outermost) != DW_TAG_namespace)
        return language == LANGUAGE_RUST && STARTS_WITH_ANY(name, rust_pointers);
    return language == LANGUAGE_RUST ? IS_ANY(name, rust) : IS_ANY(name, cxx);
}

static const struct slot_layout *read_layout(struct holder_finder *finder, struct binary *binary,
                                             Dwarf_Die type, unsigned depth);

static Dwarf_Die target_of(Dwarf_Die *die)
{
    Dwarf_Die target = {0};
    die_follow(die, DW_AT_type, &target);
    return target;
}

static const struct slot_layout *inner_layout(const struct slot_reader *reader, Dwarf_Die *die)
{
    return read_layout(reader->finder, reader->binary, target_of(die), reader->depth + 1);
}

static void add_slot(struct slot_reader *reader, struct pointer_slot slot)
{
    if (slot.path && reader->slots.count < SLOTS_MAX)
        (void)vec_push(&reader->slots, slot);
}

static void add_pointer(struct slot_reader *reader, enum slot_kind kind, Dwarf_Die target)
{
    add_slot(reader, (struct pointer_slot){.kind = kind, .size = WORD, .path = "", .target = target});
}

static void read_array(struct slot_reader *reader, Dwarf_Die *array)
{
    /* A Fortran descriptor begins with the address of the elements. */
    if (dwarf_hasattr(array, DW_AT_data_location)) {
        add_pointer(reader, SLOT_SEQUENCE, target_of(array));
        reader->layout.size = WORD;
        return;
    }
    const struct slot_layout *element = inner_layout(reader, array);
    uint64_t size = element->size;
    DIE_EACH_CHILD (subrange, array)
        if (__builtin_mul_overflow(size, dimension_length(&subrange), &size))
            return;
    reader->layout.size = size;
    if (element->count && element->size)
        add_slot(reader, (struct pointer_slot){
                             .kind = SLOT_ARRAY, .size = size, .path = "", .target = target_of(array)});
}

/* Without the marks that members often get: "data" for m_data, _data and data_. */
static bool is_named_one_of(const char *name, const char *const *words, size_t count)
{
    name += starts_with(name, "m_") || starts_with(name, "_M_") ? 2 : 0;
    name += strspn(name, "_");
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(words[i]);
        if (strncasecmp(name, words[i], length) == 0 && !name[length + strspn(name + length, "_")])
            return true;
    }
    return false;
}

static bool names_an_end(const char *name)
{
    static const char *const words[] = {"end",      "finish", "end_of_storage", "end_cap",
                                        "capacity", "cap",    "limit",          "last"};
    return is_named_one_of(name, words, COUNT_OF(words)) || starts_with(name, "end_") || strstr(name, "_end");
}

/* NULL where the author would not write it. */
static const char *written_name(const struct slot_reader *reader, Dwarf_Die *member)
{
    const char *name = dwarf_diename(member);
    if (!name || (reader->library && strcmp(name, "first") != 0 && strcmp(name, "second") != 0) ||
        (name[0] == '_' && die_language(member) == LANGUAGE_FORTRAN))
        return NULL;
    /* Rust's tuples, and what gcc's lambdas capture. */
    return starts_with(name, "__") && die_language(member) != LANGUAGE_C ? name + 2 : name;
}

static void read_member(struct slot_reader *reader, Dwarf_Die *member)
{
    const char *name = dwarf_diename(member) ?: "";
    bool has_place = dwarf_hasattr(member, DW_AT_data_member_location);
    uint64_t offset = has_place ? die_number(member, DW_AT_data_member_location, UINT64_MAX) : 0;
    reader->layout.is_polymorphic |= starts_with(name, "_vptr");
    if (dwarf_hasattr(member, DW_AT_declaration) || offset > reader->layout.size ||
        starts_with(name, "_vptr"))
        return;
    const struct slot_layout *inner = inner_layout(reader, member);
    const char *written = inner->count ? written_name(reader, member) : NULL;
    reader->layout.is_polymorphic |= inner->is_polymorphic && dwarf_tag(member) == DW_TAG_inheritance;
    for (size_t i = 0; i < inner->count; i++) {
        struct pointer_slot slot = inner->slots[i];
        slot.offset += offset;
        slot.marks_end |= names_an_end(name) && (reader->library || !inner->is_record);
        if (written && !*slot.path)
            slot.member = *member;
        if (written)
            slot.path = intern_format(&reader->finder->texts, ".%s%s", written, slot.path);
        add_slot(reader, slot);
    }
}

static void read_members(struct slot_reader *reader, Dwarf_Die *parent, unsigned depth)
{
    DIE_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_member || tag == DW_TAG_inheritance)
            read_member(reader, &child);
        else if ((tag == DW_TAG_variant_part || tag == DW_TAG_variant) && depth < NESTING_MAX)
            read_members(reader, &child, depth + 1);
    }
}

/* Which member of a union is in use is not known, so pointers that overlap go by the union's own name. */
static void unname_overlaps(struct slot_reader *reader)
{
    VEC_EACH (slot, &reader->slots)
        for (struct pointer_slot *other = reader->slots.items; other < slot; other++)
            if (other->offset < slot->offset + slot->size && slot->offset < other->offset + other->size) {
                slot->path = other->path = "";
                slot->in_union = other->in_union = !reader->library;
                slot->target = other->target = (Dwarf_Die){0};
            }
}

static void mark_library_container(struct slot_reader *reader, Dwarf_Die *record)
{
    static const char *const sequences[] = {"vector<", "valarray<", "Vec<",
                                            "&[",      "&mut [",    "alloc::boxed::Box<["};
    static const char *const linked[] = {"deque<", "list<",     "forward_list<", "map<",     "multimap<",
                                         "set<",   "multiset<", "unordered_",    "HashMap<", "BTreeMap<"};
    const char *name = reader->layout.name;
    VEC_EACH (slot, &reader->slots) {
        if (slot->kind == SLOT_ARRAY || *slot->path)
            continue;
        slot->in_container = true;
        if (STARTS_WITH_ANY(name, sequences))
            slot->kind = SLOT_SEQUENCE;
        if (STARTS_WITH_ANY(name, linked)) {
            slot->kind = SLOT_NODES;
            slot->target = (Dwarf_Die){0};
        }
        if (starts_with(name, "Vec<")) /* its pointer is to bytes */
            die_template_argument(*record, &slot->target);
    }
}

/* A class whose one pointer is its storage: a template, or one that calls it by a word such as "data". */
static void mark_own_container(struct slot_reader *reader)
{
    static const char *const words[] = {"data", "start", "ptr",      "p",     "buf",   "buffer", "begin",
                                        "mem",  "items", "elements", "elems", "array", "storage"};
    const struct pointer_slot *storage = NULL;
    VEC_EACH (slot, &reader->slots) {
        if (slot->marks_end)
            continue;
        if (storage || slot->kind != SLOT_POINTER || !*slot->path)
            return;
        storage = slot;
    }
    bool is_template = strchr(reader->layout.name, '<');
    if (!storage || strchr(storage->path + 1, '.') ||
        !((is_template && !storage->in_container) ||
          is_named_one_of(storage->path + 1, words, COUNT_OF(words))))
        return;
    VEC_EACH (slot, &reader->slots) {
        slot->path = "";
        slot->in_container = true;
    }
}

static void read_record(struct slot_reader *reader, Dwarf_Die record)
{
    static const char *const beginning_with_pointer[] = {"basic_string<", "vector<", "unique_ptr<",
                                                         "shared_ptr<"};
    reader->layout.is_record = true;
    reader->library = is_library_entry(reader->binary, &record);
    if (dwarf_hasattr(&record, DW_AT_declaration) && !find_definition(reader->binary, &record)) {
        if (!reader->library || !STARTS_WITH_ANY(reader->layout.name, beginning_with_pointer))
            return;
        add_pointer(reader, SLOT_POINTER, (Dwarf_Die){0});
    }
    reader->library |= strcmp(reader->layout.name, "_IO_FILE") == 0;
    reader->layout.size = die_number(&record, DW_AT_byte_size, WORD);
    read_members(reader, &record, 0);
    enum language language = die_language(&record);
    if (dwarf_tag(&record) == DW_TAG_union_type || (language == LANGUAGE_RUST && !reader->library))
        unname_overlaps(reader);
    if (reader->library)
        mark_library_container(reader, &record);
    else if (language == LANGUAGE_CXX)
        mark_own_container(reader);
}

static const struct slot_layout *read_new_layout(struct slot_reader *reader, Dwarf_Die *type)
{
    int tag = dwarf_tag(type);
    if (is_record_tag(tag)) {
        read_record(reader, *type);
    } else if (tag == DW_TAG_array_type) {
        read_array(reader, type);
    } else if (is_pointer_tag(tag)) {
        add_pointer(reader, tag == DW_TAG_pointer_type ? SLOT_POINTER : SLOT_REFERENCE, target_of(type));
        reader->layout.size = WORD;
    } else {
        reader->layout.size = die_number(type, DW_AT_byte_size, 0);
    }
    struct arena *arena = &reader->finder->arena;
    if (reader->slots.count)
        reader->layout.slots =
            arena_copy(arena, reader->slots.items, reader->slots.count * sizeof *reader->slots.items);
    reader->layout.count = reader->layout.slots ? reader->slots.count : 0;
    vec_free(&reader->slots);
    return arena_copy(arena, &reader->layout, sizeof reader->layout) ?: &NO_LAYOUT;
}

static const struct slot_layout *read_layout(struct holder_finder *finder, struct binary *binary,
                                             Dwarf_Die type, unsigned depth)
{
    const void *entry = type.addr;
    if (!entry || depth > TYPE_DEPTH_MAX)
        return &NO_LAYOUT;
    bool added;
    struct layout_row *row = LASTING_ROW(&finder->layouts, struct layout_row, &entry, &added);
    if (!row || !added)
        return row ? row->layout : &NO_LAYOUT;
    row->layout = &NO_LAYOUT; /* ends the cycles of damaged input */
    const char *alias;
    if (!type_peel(binary, &type, &alias))
        return &NO_LAYOUT;
    struct slot_reader reader = {finder, binary, depth, .layout.name = dwarf_diename(&type) ?: alias ?: ""};
    const struct slot_layout *layout = type.addr == entry || alias
                                           ? read_new_layout(&reader, &type)
                                           : read_layout(finder, binary, type, depth + 1);
    row = table_find(&finder->layouts, &entry); /* it may have moved */
    return row->layout = layout;
}

const struct slot_layout *layout_of_type(struct holder_finder *finder, struct binary *binary, Dwarf_Die type)
{
    return read_layout(finder, binary, type, 0);
}

const struct slot_layout *layout_of_variable(struct holder_finder *finder, struct binary *binary,
                                             Dwarf_Die *variable)
{
    return read_layout(finder, binary, target_of(variable), 0);
}
