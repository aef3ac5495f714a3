/* The element types that the allocators of C++ and Rust have as template arguments. */
#include "binary/names.h"
#include "binary/types.h"

static const struct type *first_argument(struct binary *binary, Dwarf_Die die)
{
    return die_template_argument(die, &die) ? type_from(binary, &die) : NULL;
}

/* Each of these allocates nothing but the container's own buffer. */
static bool is_rust_allocator(const char *container, const char *method, bool inlined)
{
    static const char *const growing[] = {"push",       "push_mut", "insert",
                                          "insert_mut", "reserve",  "reserve_exact"};
    /* Out of line, the copies for all types of one size are merged into one. */
    if (starts_with(container, "alloc::raw_vec::RawVec<"))
        return inlined || starts_with(method, "with_capacity") || starts_with(method, "allocate_in");
    if (starts_with(container, "alloc::vec::Vec<"))
        return IS_ANY(method, growing) || starts_with(method, "with_capacity");
    return starts_with(container, "alloc::boxed::Box<") && starts_with(method, "new");
}

static const struct type *element_type(struct binary *binary, Dwarf_Die *function, bool calls_allocator)
{
    const char *name = dwarf_diename(function) ?: "";
    char method[32];
    snprintf(method, sizeof method, "%.*s", (int)strcspn(name, "<"), name);
    if (die_language(function) == LANGUAGE_RUST) {
        const char *full = function_name(binary, function) ?: "";
        bool inlined = dwarf_tag(function) == DW_TAG_inlined_subroutine;
        return is_rust_allocator(full + (full[0] == '<'), method, inlined) ? first_argument(binary, *function)
                                                                           : NULL;
    }
    bool allocates = strcmp(method, "allocate") == 0,
         makes = calls_allocator && strcmp(method, "make_unique") == 0;
    if (!(allocates || makes) || !is_library_code(function_name(binary, function), NULL))
        return NULL;
    const struct type *type =
        allocates ? type_pointee(binary, type_of(binary, function)) : first_argument(binary, *function);
    /* make_unique<T[]> may put a count before the elements. */
    return makes && type && type->kind == TYPE_ARRAY ? NULL : type;
}

static bool calls_operator_new(struct binary *binary, uint64_t call)
{
    struct transfer transfer;
    return call_before(binary, call + 1, &transfer) &&
           is_allocator(named_destination(binary, transfer).import);
}

const struct type *binary_container_type(struct binary *binary, uint64_t call)
{
    struct scopes scopes;
    scopes_at(binary, call, &scopes);
    const struct type *type = NULL;
    for (size_t i = scopes.count, inner = 0; i-- && !type;)
        if (dwarf_tag(&scopes.dies[i]) != DW_TAG_lexical_block)
            type = element_type(binary, &scopes.dies[i], inner++ == 0 && calls_operator_new(binary, call));
    return type && type->size ? type : NULL;
}
