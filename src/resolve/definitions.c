/* Gives objects, variables and types their ids, and delivers each the first time it is used. */
#include "resolve/state.h"

struct object_row {
    struct {
        const void *name, *module, *site;
        uint32_t kind, thread;
        uint64_t distinction;
    } key;
    uint32_t id;
};

struct variable_row {
    struct {
        const char *name;
        const struct type *type;
    } key;
    uint32_t id;
};

struct type_row {
    const struct type *type;
    uint32_t id;
};

void definitions_init(struct namer *namer)
{
    namer->objects = TABLE_OF(struct object_row, key);
    namer->variables = TABLE_OF(struct variable_row, key);
    namer->types = TABLE_OF(struct type_row, type);
}

uint32_t object_id(struct namer *namer, struct object_entry object, uint64_t distinction)
{
    struct object_row wanted = {
        .key = {object.name, object.module, object.site, object.kind, object.thread, distinction}};
    struct object_row *row = TABLE_GET(&namer->objects, &wanted.key);
    if (!namer_check(namer, row))
        return 0;
    if (!row->id) {
        row->id = object.id = ++namer->last_id[ENTRY_OBJECT];
        namer_emit(namer, ENTRY_OBJECT, &object);
    }
    return row->id;
}

static uint32_t type_id(struct namer *namer, const struct type *type)
{
    if (!type)
        return 0;
    struct type_row *row = table_find(&namer->types, &type);
    if (row)
        return row->id;
    AUTO_FREE struct member_entry *members = calloc(type->member_count + 1, sizeof *members);
    if (!namer_check(namer, members))
        return 0;
    struct type_entry entry = {
        .kind = type->kind,
        .name = type->name,
        .size = type->size,
        .element = type_id(namer, type->element),
        .members = members,
    };
    for (size_t i = 0; i < type->member_count; i++) {
        const struct type_member *member = &type->members[i];
        uint32_t id = type_id(namer, member->type);
        if (id)
            members[entry.member_count++] =
                (struct member_entry){member->name, id, member->offset, member->bit_offset, member->bit_size};
    }
    if (!namer_check(namer, (row = table_get(&namer->types, &type, NULL))))
        return 0;
    row->id = entry.id = ++namer->last_id[ENTRY_TYPE];
    namer_emit(namer, ENTRY_TYPE, &entry);
    return entry.id;
}

uint32_t variable_id(struct namer *namer, const char *name, const struct type *type)
{
    if (!name && !type)
        return 0;
    struct variable_row *row =
        table_get(&namer->variables, &(struct variable_row){.key = {name, type}}, NULL);
    if (!namer_check(namer, row))
        return 0;
    if (!row->id) {
        struct variable_entry entry = {.name = name, .type = type_id(namer, type)};
        row->id = entry.id = ++namer->last_id[ENTRY_VARIABLE];
        namer_emit(namer, ENTRY_VARIABLE, &entry);
    }
    return row->id;
}
