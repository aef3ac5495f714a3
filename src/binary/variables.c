/* Global, thread-local and local variables. */
#include "binary/variables.h"

#include "binary/names.h"

/* Fortran's common block is one symbol for several variables. */
static void describe_common_member(struct binary *binary, Dwarf_Die *block, uint64_t address,
                                   struct variable *variable)
{
    variable->type = NULL;
    DIE_EACH_CHILD (member, block) {
        uint64_t start;
        bool thread_local;
        const struct type *type =
            static_location(&member, &start, &thread_local) ? type_of(binary, &member) : NULL;
        if (!type || address - start >= type->size)
            continue;
        const char *name = dwarf_diename(block) ?: "";
        variable->name = intern_format(&binary->names, "/%s/ %s", starts_with(name, "__BLNK") ? "" : name,
                                       dwarf_diename(&member) ?: "?");
        variable->start = start;
        variable->size = type->size;
        variable->type = type;
        return;
    }
}

static bool describe_symbol(struct binary *binary, enum symbol_kind kind, uint64_t address,
                            struct variable *variable)
{
    const struct symbol *symbol = symbol_at(binary, kind, address);
    if (!symbol)
        return false;
    variable->name = symbol_name(binary, symbol->raw);
    variable->start = symbol->span.start;
    variable->size = symbol->span.size;
    Dwarf_Die die, block;
    if (!find_variable(binary, symbol->span.start, kind == SYMBOL_THREAD_LOCAL, &die))
        return true;
    variable->type = type_of(binary, &die);
    if (die_container(binary, &die, &block) && dwarf_tag(&block) == DW_TAG_common_block)
        describe_common_member(binary, &block, address, variable);
    /* An optimiser may have shrunk the variable. */
    if (variable->type && variable->type->size > variable->size)
        variable->type = NULL;
    return true;
}

bool binary_global(struct binary *binary, uint64_t address, struct variable *variable)
{
    const struct section *section = section_at(binary, address);
    *variable = (struct variable){0};
    if (section)
        *variable = (struct variable){
            .start = section->span.start, .size = section->span.size, .section = section->name};
    return describe_symbol(binary, SYMBOL_DATA, address, variable) || section;
}

bool binary_thread_local(struct binary *binary, uint64_t offset, struct variable *variable)
{
    VEC_EACH (segment, &binary->segments) {
        if (segment->p_type != PT_TLS || offset >= segment->p_memsz)
            continue;
        uint64_t initialised = segment->p_filesz;
        *variable = offset < initialised ? (struct variable){.size = initialised, .section = ".tdata"}
                                         : (struct variable){.start = initialised,
                                                             .size = segment->p_memsz - initialised,
                                                             .section = ".tbss"};
        describe_symbol(binary, SYMBOL_THREAD_LOCAL, offset, variable);
        return true;
    }
    return false;
}

void locals_at(struct scopes *scopes, uint64_t ip, local_list *locals)
{
    locals->count = 0;
    for (size_t i = 0; i < scopes->count; i++) {
        DIE_EACH_CHILD (child, &scopes->dies[i]) {
            int tag = dwarf_tag(&child);
            Dwarf_Attribute attribute;
            struct expression location;
            Dwarf_Block block;
            if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
                dwarf_getlocation_addr(dwarf_attr(&child, DW_AT_location, &attribute), ip,
                                       &location.operations, &location.count, 1) == 1)
                (void)vec_push(locals,
                               (struct local){child, location, i, dwarf_formblock(&attribute, &block) != 0});
        }
    }
}

struct activation activation_at(struct binary *binary, struct scopes *scopes, uint64_t ip,
                                const struct thread_state *state)
{
    struct activation activation = {.ip = ip, .state = state};
    AUTO_FREE Dwarf_Frame *rules = unwind_rules(binary, ip);
    activation_apply_rules(&activation, rules);
    activation_enter(&activation, &scopes->dies[0]);
    return activation;
}

/* A Fortran argument or automatic array lies where the caller or the heap has it. */
static const struct type *hidden_pointer(struct binary *binary, struct local *local, const struct type *type)
{
    if (!type || !type->fortran || type_is_pointer(type) ||
        (type->size && dwarf_tag(&local->die) != DW_TAG_formal_parameter))
        return NULL;
    while (type->element)
        type = type->element;
    return type_pointer_to(binary, type);
}

void local_pointers(struct binary *binary, const struct activation *activation, const local_list *locals,
                    pointer_list *pointers)
{
    enum { WORDS_MAX = 16 };
    pointers->count = 0;
    VEC_EACH (local, locals) {
        const struct type *type = type_of(binary, &local->die);
        struct held_pointer hidden = {.type = hidden_pointer(binary, local, type), .local = local};
        if (hidden.type && location_address(activation, local->location, &hidden.value))
            (void)vec_push(pointers, hidden);
        for (size_t word = 0; type_has_pointers(type) && word < MIN(type->size / WORD, WORDS_MAX); word++) {
            struct held_pointer pointer = {
                .type = type_pointer_at(type, word * WORD), .local = local, .offset = word * WORD};
            if (pointer.type && location_read(activation, local->location, word * WORD, &pointer.value))
                (void)vec_push(pointers, pointer);
        }
    }
}

bool local_at_address(struct binary *binary, const struct activation *activation, const local_list *locals,
                      uint64_t address, struct variable *variable)
{
    VEC_EACH (local, locals) {
        uint64_t start;
        if (!location_address(activation, local->location, &start) || start > address)
            continue;
        const struct type *type = type_of(binary, &local->die);
        const char *name = dwarf_diename(&local->die);
        if (type && name && address - start < type->size) {
            *variable = (struct variable){.name = name, .start = start, .size = type->size, .type = type};
            return true;
        }
    }
    return false;
}

bool binary_local(struct binary *binary, uint64_t ip, const struct thread_state *state, uint64_t address,
                  struct variable *variable)
{
    struct scopes scopes;
    if (binary->architecture == ARCHITECTURE_OTHER || !scopes_at(binary, ip, &scopes))
        return false;
    struct activation activation = activation_at(binary, &scopes, ip, state);
    local_list locals = {0};
    locals_at(&scopes, ip, &locals);
    bool found = local_at_address(binary, &activation, &locals, address, variable);
    vec_free(&locals);
    return found;
}
