#include "binary/holders/allocate_statement.h"

#include "binary/source_file.h"

#include <ctype.h>

enum { ARRAYS_MAX = 64, STATEMENT_LINES_MAX = 40, FIXED_FORM_MARGIN = 6 };

struct allocated_arrays {
    struct {
        const char *text;
        size_t length; /* 0 for a component, as in `grid%cells` */
    } items[ARRAYS_MAX];
    size_t count;
};

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

/* Just past the parenthesis of `allocate (`, if the line has that. */
static const char *list_on_line(const char *line)
{
    for (const char *at = line; *at && *at != '\n' && *at != '!'; at += MAX(name_length(at), 1)) {
        const char *after = at + name_length(at);
        if (after - at == (ptrdiff_t)strlen("allocate") &&
            strncasecmp(at, "allocate", strlen("allocate")) == 0)
            return after[strspn(after, " \t")] == '(' ? strchr(after, '(') + 1 : NULL;
    }
    return NULL;
}

/* In fixed form, any character in the sixth column continues the line before. */
static const char *past_margin(const char *line)
{
    bool marked = strspn(line, " ") == FIXED_FORM_MARGIN - 1 &&
                  name_length(line + FIXED_FORM_MARGIN - 1) <= 1 && line[FIXED_FORM_MARGIN - 1] > ' ' &&
                  line[FIXED_FORM_MARGIN] == ' ';
    return marked ? line + FIXED_FORM_MARGIN : line;
}

/* Returns where the list ends, or NULL. Options such as `stat=` are left out. */
static const char *read_list(const char *at, struct allocated_arrays *arrays)
{
    bool expects_name = true;
    for (int depth = 1; *at && depth;) {
        size_t length = name_length(at);
        if (length && expects_name && at[length + strspn(at + length, " \t")] != '=') {
            if (arrays->count == ARRAYS_MAX)
                return NULL;
            arrays->items[arrays->count].text = at;
            arrays->items[arrays->count++].length = length;
        }
        if (*at == '%' && depth == 1 && arrays->count)
            arrays->items[arrays->count - 1].length = 0;
        expects_name = !length && (expects_name || (*at == ',' && depth == 1));
        depth += (*at == '(') - (*at == ')');
        at = *at == '!' ? at + strcspn(at, "\n") : *at == '\n' ? past_margin(at + 1) : at + MAX(length, 1);
    }
    return *at ? at : NULL;
}

/* The statement may have begun some lines before the one that the call is given. */
static bool read_statement(const char *text, uint32_t number, struct allocated_arrays *arrays)
{
    const char *line = text, *list = NULL;
    for (uint32_t at = 1; line; at++) {
        if (at + STATEMENT_LINES_MAX >= number)
            list = list_on_line(line) ?: list;
        if (at == number)
            break;
        line = (line = strchr(line, '\n')) ? line + 1 : NULL;
    }
    const char *end = line && list ? read_list(list, arrays) : NULL;
    return end && end > line;
}

static bool allocates_on_line(struct function_code *code, uint32_t index, uint32_t line)
{
    struct operation_code *operation = &code->operations[index];
    if (operation->outline.flow != FLOW_CALL)
        return false;
    find_callee(code, operation);
    struct frame places[2];
    return strcmp(operation->destination.import ?: "", "malloc") == 0 &&
           binary_frames(code->binary, operation->ip, places, COUNT_OF(places)) && places[0].line == line;
}

/* How many of the statement's calls come after this one. Branches lead only to failures. */
static size_t calls_after(struct function_code *code, uint32_t index, uint32_t line)
{
    enum { STEPS_PER_ARRAY = 200 };
    size_t count = 0;
    for (int steps = 0; ++index < code->count && steps < STEPS_PER_ARRAY && count < ARRAYS_MAX; steps++) {
        const struct operation_code *operation = &code->operations[index];
        if (operation->outline.flow == FLOW_END ||
            (operation->outline.flow == FLOW_JUMP && operation->target == NO_OPERATION))
            break;
        if (allocates_on_line(code, index, line)) {
            count++;
            steps = 0;
        } else if (operation->outline.flow == FLOW_JUMP) {
            index = operation->target - 1;
        }
    }
    return count;
}

/* Only if the code has one call for each array, and each leads to the next. */
static bool position_of_call(struct function_code *code, uint32_t index, uint32_t line, size_t count,
                             size_t *position)
{
    uint64_t taken = 0;
    for (uint32_t i = 0; i < code->count; i++) {
        if (!allocates_on_line(code, i, line))
            continue;
        size_t after = count > 1 ? calls_after(code, i, line) : 0;
        if (after >= count || (count > 1 && taken >> after & 1))
            return false;
        taken |= UINT64_C(1) << after;
        *position = i == index ? count - 1 - after : *position;
    }
    return (size_t)__builtin_popcountll(taken) == count;
}

static bool find_array(const struct allocating_frame *frame, const char *name, size_t length,
                       struct root *root)
{
    for (size_t i = frame->scopes.count; i--;) {
        Dwarf_Die scope = frame->scopes.dies[i];
        DIE_EACH_CHILD (child, &scope) {
            const char *own = dwarf_tag(&child) == DW_TAG_variable ? dwarf_diename(&child) : NULL;
            if (own && !root->variable.addr && strncasecmp(own, name, length) == 0 && !own[length])
                root->variable = child;
        }
        if (dwarf_tag(&scope) != DW_TAG_lexical_block) {
            root->function = scope;
            break;
        }
    }
    return root->variable.addr;
}

bool named_in_allocate(const struct allocating_frame *frame, struct function_code *code, uint32_t index,
                       struct holder *holder)
{
    Dwarf_Die function = frame->scopes.dies[0];
    struct frame place = frame->places[0];
    struct source_file file;
    if (!frame->scopes.count || die_language(&function) != LANGUAGE_FORTRAN || !place.file ||
        !allocates_on_line(code, index, place.line) ||
        source_file_read_for(frame->binary, place.file, &file) < 0)
        return false;
    AUTO_FREE char *text = file.text;
    struct allocated_arrays arrays = {.count = 0};
    struct root root = {.binary = frame->binary};
    struct spelling spelling;
    size_t at = 0;
    if (file.modified > binary_modified(frame->binary) || !read_statement(text, place.line, &arrays) ||
        !position_of_call(code, index, place.line, arrays.count, &at) || at >= arrays.count ||
        !find_array(frame, arrays.items[at].text, arrays.items[at].length, &root))
        return false;
    if (!spell_route(frame->finder, &root, &(struct route){.count = 1}, &spelling))
        return false;
    *holder = holder_of(&root, &spelling);
    return true;
}
