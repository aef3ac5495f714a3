#include "resolve/dictionary.h"

#include "binary/cache.h"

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
    const struct type *key;
    uint32_t id;
};

struct holder_row {
    uint32_t key; /* the object */
    const char *expression;
};

void dictionary_forget_types(struct dictionary *dictionary)
{
    table_free(&dictionary->variables);
    table_free(&dictionary->types);
}

void dictionary_free(struct dictionary *dictionary)
{
    dictionary_forget_types(dictionary);
    table_free(&dictionary->objects);
    table_free(&dictionary->holders);
}

uint32_t object_id(struct dictionary *dictionary, struct object_entry object, uint64_t distinction)
{
    struct object_row wanted = {
        .key = {object.name, object.module, object.site, object.kind, object.thread, distinction}};
    struct object_row *row = LASTING_ROW(&dictionary->objects, struct object_row, &wanted.key, NULL);
    if (!journal_check(dictionary->journal, row))
        return 0;
    if (!row->id) {
        row->id = object.id = journal_next_id(dictionary->journal, ENTRY_OBJECT);
        journal_add(dictionary->journal, ENTRY_OBJECT, &object);
    }
    return row->id;
}

static uint32_t type_id(struct dictionary *dictionary, const struct type *type)
{
    if (!type)
        return 0;
    struct type_row *row = table_find(&dictionary->types, &type);
    if (row)
        return row->id;
    AUTO_FREE struct member_entry *members = calloc(type->member_count + 1, sizeof *members);
    if (!journal_check(dictionary->journal, members))
        return 0;
    struct type_entry entry = {
        .kind = type->kind,
        .name = type->name,
        .size = type->size,
        .element = type_id(dictionary, type->element),
        .members = members,
        .fortran = type->fortran,
        .first_index = (uint64_t)type->first_index,
    };
    for (size_t i = 0; i < type->member_count; i++) {
        const struct type_member *member = &type->members[i];
        uint32_t id = type_id(dictionary, member->type);
        if (id)
            members[entry.member_count++] =
                (struct member_entry){member->name, id, member->offset, member->bit_offset, member->bit_size};
    }
    if (!journal_check(dictionary->journal,
                       (row = LASTING_ROW(&dictionary->types, struct type_row, &type, NULL))))
        return 0;
    row->id = entry.id = journal_next_id(dictionary->journal, ENTRY_TYPE);
    journal_add(dictionary->journal, ENTRY_TYPE, &entry);
    return entry.id;
}

uint32_t variable_id(struct dictionary *dictionary, const char *name, const struct type *type)
{
    if (!name && !type)
        return 0;
    struct variable_row wanted = {.key = {name, type}};
    struct variable_row *row = LASTING_ROW(&dictionary->variables, struct variable_row, &wanted.key, NULL);
    if (!journal_check(dictionary->journal, row))
        return 0;
    if (!row->id) {
        struct variable_entry entry = {.name = name, .type = type_id(dictionary, type)};
        row->id = entry.id = journal_next_id(dictionary->journal, ENTRY_VARIABLE);
        journal_add(dictionary->journal, ENTRY_VARIABLE, &entry);
    }
    return row->id;
}

void set_holder(struct dictionary *dictionary, uint32_t object, struct holder holder)
{
    struct journal *journal = dictionary->journal;
    struct holder_row *row = LASTING_ROW(&dictionary->holders, struct holder_row, &object, NULL);
    if (!journal_check(journal, row) || row->expression == holder.expression)
        return;
    row->expression = holder.expression;
    const char *owner = holder.owner_length
                            ? journal_text(journal, "%.*s", (int)holder.owner_length, holder.expression)
                            : NULL;
    journal_add(journal, ENTRY_HOLDER,
                &(struct holder_entry){object, holder.expression, owner, holder.function, holder.type});
}
