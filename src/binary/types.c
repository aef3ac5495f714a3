#include "binary/types.h"

#include "binary/names.h"

/* Larger ones come from damage. */
#define TYPE_SIZE_MAX (UINT64_C(1) << 48)

/* Every type that we hand out is one of these. */
struct known_type {
    struct type type;
    unsigned height;
    bool is_pointer, has_pointers;
    bool embedding_sought, embedded;
    Dwarf_Die die;
    const struct type *target;  /* of a pointer that has no entry */
    const struct type *pointer; /* such a pointer to this type, once one was needed */
};

struct type_cache_row {
    struct type_key {
        const void *entry;
        const char *alias;
    } key;
    const struct type *type; /* NULL while it is being read, which ends the cycles of damaged input */
};

typedef VEC(struct type_member) member_list;

static const struct known_type *known(const struct type *type)
{
    return (const struct known_type *)type;
}

static struct known_type *new_type(struct binary *binary, enum type_kind kind, const char *name,
                                   uint64_t size)
{
    struct known_type *made =
        name && size <= TYPE_SIZE_MAX ? arena_new(&binary->arena, struct known_type) : NULL;
    if (made)
        *made = (struct known_type){.type = {.kind = kind, .name = name, .size = size}, .height = 1};
    return made;
}

/* False if that would nest too deeply. */
static bool adopt(struct known_type *outer, const struct type *inner)
{
    outer->height = MAX(outer->height, known(inner)->height + 1);
    outer->has_pointers |= known(inner)->has_pointers;
    return outer->height < TYPE_DEPTH_MAX;
}

static const struct type *read_type(struct binary *binary, Dwarf_Die die, unsigned depth);

static const struct type *array_of(struct binary *binary, Dwarf_Die *subrange, const struct type *element)
{
    uint64_t length = dimension_length(subrange), size;
    /* Rows whose length is known only as the program runs are just so many elements. */
    if (element && element->element && !element->size)
        return element;
    if (!element || !element->size || __builtin_mul_overflow(length, element->size, &size))
        return NULL;
    enum language language = die_language(subrange);
    struct known_type *array =
        new_type(binary, TYPE_ARRAY, array_name(binary, language, element->name, length), size);
    if (!array || !adopt(array, element))
        return NULL;
    array->type.element = element;
    array->type.fortran = language == LANGUAGE_FORTRAN;
    array->type.first_index = dimension_start(subrange);
    return &array->type;
}

/* The index that moves fastest is that of the innermost array: in C the last, and in Fortran the first. */
static const struct type *read_dimensions(struct binary *binary, Dwarf_Die subrange, bool by_column,
                                          const struct type *element, unsigned depth)
{
    Dwarf_Die next;
    if (by_column)
        element = array_of(binary, &subrange, element);
    if (element && dwarf_siblingof(&subrange, &next) == 0)
        element =
            depth < TYPE_DEPTH_MAX ? read_dimensions(binary, next, by_column, element, depth + 1) : NULL;
    return by_column ? element : array_of(binary, &subrange, element);
}

/* The end of the last word that an expression reads in the object that it describes. */
static uint64_t reach_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    uint64_t reach = 0;
    if (dwarf_getlocation(dwarf_attr(die, name, &attribute), &operations, &count) != 0)
        return 0;
    for (size_t i = 0; i + 1 < count; i++) {
        if (operations[i].atom != DW_OP_push_object_address)
            continue;
        uint64_t offset = operations[i + 1].atom == DW_OP_plus_uconst ? operations[i + 1].number : 0;
        reach = MAX(reach, offset + sizeof(uint64_t));
    }
    return reach;
}

/* An allocatable, pointer or assumed-shape array is the address of its elements, followed by its bounds. */
static const struct type *read_descriptor(struct binary *binary, Dwarf_Die *array)
{
    uint64_t size = reach_of(array, DW_AT_data_location);
    if (size != sizeof(uint64_t))
        return NULL;
    DIE_EACH_CHILD (subrange, array)
        size = MAX(size, MAX(reach_of(&subrange, DW_AT_upper_bound), reach_of(&subrange, DW_AT_byte_stride)));
    struct known_type *descriptor = new_type(binary, TYPE_SCALAR, type_name(binary, array), size);
    if (!descriptor)
        return NULL;
    descriptor->is_pointer = descriptor->has_pointers = descriptor->type.fortran = true;
    descriptor->die = *array;
    return &descriptor->type;
}

static const struct type *read_array(struct binary *binary, Dwarf_Die *die, unsigned depth)
{
    if (dwarf_hasattr(die, DW_AT_data_location))
        return read_descriptor(binary, die);
    Dwarf_Die subrange, element;
    if (dwarf_child(die, &subrange) != 0 || !die_follow(die, DW_AT_type, &element))
        return NULL;
    bool fortran = die_language(die) == LANGUAGE_FORTRAN;
    bool by_column =
        die_number(die, DW_AT_ordering, fortran ? DW_ORD_col_major : DW_ORD_row_major) == DW_ORD_col_major;
    const struct type *array =
        read_dimensions(binary, subrange, by_column, read_type(binary, element, depth + 1), 0);
    if (array && fortran)
        ((struct type *)array)->name = type_name(binary, die) ?: array->name;
    return array;
}

/* False for a static member, and for a virtual base class, whose place varies. */
static bool place_member(Dwarf_Die *die, struct type_member *member)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_hasattr(die, DW_AT_declaration))
        return false;
    if (dwarf_attr(die, DW_AT_data_member_location, &attribute) &&
        dwarf_formudata(&attribute, &member->offset)) {
        if (dwarf_getlocation(&attribute, &operations, &count) != 0 || count != 1 ||
            operations[0].atom != DW_OP_plus_uconst)
            return false;
        member->offset = operations[0].number;
    }
    uint64_t width = die_number(die, DW_AT_bit_size, 0), bit = die_number(die, DW_AT_data_bit_offset, 0);
    Dwarf_Sword from_top; /* the older form counts from the top of a word */
    if (dwarf_formsdata(dwarf_attr(die, DW_AT_bit_offset, &attribute), &from_top) == 0)
        bit = 8 * die_number(die, DW_AT_byte_size, member->type->size) - (uint64_t)from_top - width;
    bit += 8 * member->offset;
    member->offset = bit / 8;
    member->bit_offset = width ? bit % 8 : 0;
    member->bit_size = (uint16_t)width;
    return true;
}

static void add_member(struct binary *binary, Dwarf_Die *die, const char *unnamed, member_list *members,
                       unsigned depth)
{
    Dwarf_Die type;
    if (dwarf_hasattr(die, DW_AT_declaration) || !die_follow(die, DW_AT_type, &type))
        return;
    struct type_member member = {.name = dwarf_diename(die) ?: unnamed,
                                 .type = read_type(binary, type, depth + 1)};
    if (!member.type) /* only declared: it gets a size once its neighbours are known */
        member.type = (const struct type *)new_type(binary, TYPE_SCALAR, type_name(binary, &type), 0);
    else if (member.type->kind != TYPE_ARRAY &&
             (!member.type->size || (dwarf_tag(die) == DW_TAG_inheritance && !member.type->member_count)))
        return; /* takes no room */
    if (starts_with(member.name, "__") && member.name[2] &&
        !member.name[2 + strspn(member.name + 2, "0123456789")] && die_language(die) == LANGUAGE_RUST)
        member.name += 2; /* of a tuple */
    if (member.type && place_member(die, &member))
        (void)vec_push(members, member);
}

/* A Rust enum becomes a union of its tag and its variants. */
static void add_variants(struct binary *binary, Dwarf_Die *part, member_list *members, unsigned depth)
{
    DIE_EACH_CHILD (child, part) {
        Dwarf_Die member;
        if (dwarf_tag(&child) == DW_TAG_member)
            add_member(binary, &child, "(tag)", members, depth);
        else if (dwarf_tag(&child) == DW_TAG_variant && dwarf_child(&child, &member) == 0)
            add_member(binary, &member, "", members, depth);
    }
}

/* Equal offsets keep the order of the source. */
static int compare_members(const void *left, const void *right)
{
    const struct type_member *a = *(struct type_member *const *)left,
                             *b = *(struct type_member *const *)right;
    return COMPARE(a->offset, b->offset) ?: COMPARE(a->bit_offset, b->bit_offset) ?: COMPARE(a, b);
}

static bool set_members(struct binary *binary, struct known_type *record, const member_list *found)
{
    struct type_member *members = arena_array(&binary->arena, found->count, sizeof *members);
    AUTO_FREE struct type_member **order = calloc(found->count + 1, sizeof *order);
    if (!members || !order)
        return false;
    for (size_t i = 0; i < found->count; i++)
        order[i] = &found->items[i];
    qsort(order, found->count, sizeof *order, compare_members);
    uint64_t size = record->type.size;
    record->type.members = members;
    for (size_t i = 0; i < found->count && order[i]->offset <= size; i++) {
        const struct type_member *member = order[i];
        if (member->type->kind == TYPE_SCALAR && !member->type->size)
            ((struct type *)member->type)->size =
                (i + 1 < found->count ? order[i + 1]->offset : size) - member->offset;
        if (!member->bit_size && member->type->size > size - member->offset)
            continue;
        if (!adopt(record, member->type))
            return false;
        members[record->type.member_count++] = *member;
    }
    return true;
}

static const struct type *read_record(struct binary *binary, Dwarf_Die *die, const char *name, unsigned depth)
{
    enum type_kind kind = dwarf_tag(die) == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT;
    struct known_type *record = new_type(binary, kind, name, die_number(die, DW_AT_byte_size, UINT64_MAX));
    if (!record)
        return NULL;
    member_list members = {0};
    DIE_EACH_CHILD (child, die) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_member || tag == DW_TAG_inheritance) {
            add_member(binary, &child, "", &members, depth);
        } else if (tag == DW_TAG_variant_part) {
            record->type.kind = TYPE_UNION;
            add_variants(binary, &child, &members, depth);
        }
    }
    bool complete = set_members(binary, record, &members);
    vec_free(&members);
    record->die = *die;
    record->type.fortran = die_language(die) == LANGUAGE_FORTRAN;
    return complete ? &record->type : NULL;
}

static const struct type *read_scalar(struct binary *binary, Dwarf_Die *die, const char *name)
{
    int tag = dwarf_tag(die);
    bool pointer = is_pointer_tag(tag);
    uint64_t usual = pointer || tag == DW_TAG_ptr_to_member_type ? binary->address_size : 0;
    uint64_t size = die_number(die, DW_AT_byte_size, usual);
    struct known_type *scalar = size ? new_type(binary, TYPE_SCALAR, name, size) : NULL;
    if (!scalar)
        return NULL;
    scalar->is_pointer = scalar->has_pointers = pointer;
    scalar->die = *die;
    scalar->type.fortran = die_language(die) == LANGUAGE_FORTRAN;
    return &scalar->type;
}

/* The nodes of standard containers keep their value in raw storage, whose template argument says what it is.
 */
static bool find_stored_type(Dwarf_Die *storage, Dwarf_Die *stored)
{
    static const char *const wrappers[] = {"__aligned_membuf<", "__aligned_buffer<", "MaybeUninit<"};
    return STARTS_WITH_ANY(dwarf_diename(storage) ?: "", wrappers) && die_template_argument(*storage, stored);
}

static const struct type *read_new_type(struct binary *binary, Dwarf_Die die, const char *alias,
                                        unsigned depth)
{
    int tag = dwarf_tag(&die);
    if (tag == DW_TAG_array_type)
        return read_array(binary, &die, depth);
    if (!is_record_tag(tag))
        return read_scalar(binary, &die,
                           (tag == DW_TAG_enumeration_type ? alias : NULL) ?: type_name(binary, &die));
    if (dwarf_hasattr(&die, DW_AT_declaration))
        return find_definition(binary, &die) ? read_type(binary, die, depth + 1) : NULL;
    Dwarf_Die stored;
    const struct type *value = find_stored_type(&die, &stored) ? read_type(binary, stored, depth + 1) : NULL;
    return value ?: read_record(binary, &die, alias ?: type_name(binary, &die), depth);
}

static const struct type *read_type(struct binary *binary, Dwarf_Die die, unsigned depth)
{
    struct type_key key;
    if (depth > TYPE_DEPTH_MAX || !type_peel(binary, &die, &key.alias))
        return NULL;
    key.entry = die.addr;

    bool added;
    struct type_cache_row *row = LASTING_ROW(&binary->types, struct type_cache_row, &key, &added);
    if (!row || !added)
        return row ? row->type : NULL;
    const struct type *type = read_new_type(binary, die, key.alias, depth);
    row = table_find(&binary->types, &key); /* it may have moved */
    return row->type = type;
}

const struct type *type_from(struct binary *binary, Dwarf_Die *die)
{
    return read_type(binary, *die, 0);
}

const struct type *type_of(struct binary *binary, Dwarf_Die *die)
{
    Dwarf_Die type;
    return die_follow(die, DW_AT_type, &type) ? read_type(binary, type, 0) : NULL;
}

const struct type *type_counted_array(struct binary *binary, const struct type *element, uint64_t offset)
{
    const char *name = array_name(binary, LANGUAGE_CXX, element->name, 0);
    struct known_type *count = new_type(binary, TYPE_SCALAR, "unsigned long", sizeof(uint64_t));
    struct known_type *array = new_type(binary, TYPE_ARRAY, name, 0);
    struct known_type *whole = new_type(binary, TYPE_STRUCT, name, offset);
    if (!count || !array || !whole || !adopt(array, element) || !adopt(whole, &array->type))
        return NULL;
    array->type.element = element;
    const struct type_member members[] = {
        {.name = "(count)", .type = &count->type, .offset = offset - sizeof(uint64_t)},
        {.name = "", .type = &array->type, .offset = offset}};
    whole->type.members = arena_copy(&binary->arena, members, sizeof members);
    whole->type.member_count = COUNT_OF(members);
    whole->embedding_sought = true;
    return whole->type.members ? &whole->type : NULL;
}

const struct type *type_pointer_to(struct binary *binary, const struct type *target)
{
    struct known_type *made =
        known(target)->pointer ? NULL : new_type(binary, TYPE_SCALAR, target->name, sizeof(uint64_t));
    if (made) {
        made->is_pointer = made->has_pointers = true;
        made->target = target;
        ((struct known_type *)target)->pointer = &made->type;
    }
    return known(target)->pointer;
}

bool type_is_pointer(const struct type *type)
{
    return type && known(type)->is_pointer;
}

bool type_has_pointers(const struct type *type)
{
    return type && known(type)->has_pointers;
}

const struct type *type_pointee(struct binary *binary, const struct type *type)
{
    if (!type_is_pointer(type))
        return NULL;
    Dwarf_Die pointer = known(type)->die;
    return known(type)->target ?: type_of(binary, &pointer);
}

static bool has_member_of_type(struct binary *binary, Dwarf_Die *record, const Dwarf_Die *wanted)
{
    DIE_EACH_CHILD (child, record) {
        int tag = dwarf_tag(&child);
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || dwarf_hasattr(&child, DW_AT_declaration))
            continue;
        Dwarf_Die type = child;
        const char *alias;
        for (int depth = 0; depth < TYPE_DEPTH_MAX && (!depth || dwarf_tag(&type) == DW_TAG_array_type);
             depth++)
            if (!die_follow(&type, DW_AT_type, &type) || !type_peel(binary, &type, &alias))
                break;
        if (type.addr == wanted->addr)
            return true;
    }
    return false;
}

bool type_is_embedded(struct binary *binary, const struct type *type)
{
    struct known_type *record = (struct known_type *)type;
    if (!type->member_count)
        return true;
    if (record->embedding_sought)
        return record->embedded;
    record->embedding_sought = true;
    const struct unit *unit = unit_of(binary, &record->die);
    for (size_t i = 0; unit && i < unit->containers.count && !record->embedded; i++) {
        struct container *outer = &unit->containers.items[i];
        /* A wrapper of the same size moves no field. */
        record->embedded = is_record_tag(dwarf_tag(&outer->die)) &&
                           has_member_of_type(binary, &outer->die, &record->die) &&
                           dwarf_bytesize(&outer->die) != dwarf_bytesize(&record->die);
    }
    return record->embedded;
}
