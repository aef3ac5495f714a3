/* The function, blocks and inlined calls around an instruction. */
#include "binary/merged_code.h"

static bool enter_scope(struct binary *binary, struct scopes *scopes, uint64_t address)
{
    DIE_EACH_CHILD (child, &scopes->dies[scopes->count - 1]) {
        int tag = dwarf_tag(&child);
        if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) ||
            dwarf_haspc(&child, address) <= 0)
            continue;
        if (tag == DW_TAG_inlined_subroutine && inlined_twin(binary, scopes->unit, &child)) {
            scopes->merged_call = child;
            return false;
        }
        scopes->dies[scopes->count++] = child;
        return true;
    }
    return false;
}

bool scopes_at(struct binary *binary, uint64_t address, struct scopes *scopes)
{
    scopes->count = 0;
    scopes->merged_call = (Dwarf_Die){0};
    scopes->unit = unit_at(binary, address);
    const struct function_range *function = scopes->unit ? SPAN_AT(&scopes->unit->functions, address) : NULL;
    if (!function || binary_is_merged(binary, address))
        return false;
    scopes->dies[scopes->count++] = function->die;
    while (scopes->count < NESTING_MAX && enter_scope(binary, scopes, address))
        continue;
    return true;
}

/* How far after `call` a call site's entry says that the call ends; 0 if it is another call. */
static uint64_t distance_to_return(Dwarf_Die *site, uint64_t call)
{
    enum { CALL_SIZE_MAX = 8 };
    Dwarf_Attribute attribute;
    Dwarf_Addr address;
    if (dwarf_formaddr(dwarf_attr(site, DW_AT_call_pc, &attribute), &address) == 0)
        return address == call;
    unsigned name = dwarf_tag(site) == DW_TAG_call_site ? DW_AT_call_return_pc : DW_AT_low_pc;
    bool given = dwarf_formaddr(dwarf_attr(site, name, &attribute), &address) == 0;
    return given && address - call <= CALL_SIZE_MAX ? address - call : 0;
}

bool called_function(struct binary *binary, uint64_t call, Dwarf_Die *callee)
{
    struct scopes scopes;
    scopes_at(binary, call, &scopes);
    uint64_t nearest = UINT64_MAX;
    bool found = false;
    for (size_t i = 0; i < scopes.count; i++) {
        DIE_EACH_CHILD (child, &scopes.dies[i]) {
            int tag = dwarf_tag(&child);
            uint64_t distance =
                tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site ? distance_to_return(&child, call) : 0;
            if (!distance || distance >= nearest)
                continue;
            nearest = distance;
            found = die_follow(&child, DW_AT_call_origin, callee) ||
                    die_follow(&child, DW_AT_abstract_origin, callee);
        }
    }
    return found;
}
