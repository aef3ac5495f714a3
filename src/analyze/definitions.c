/* Checks an input's definitions, and merges them with those of earlier inputs. */
#include "analyze/tally.h"
#include "machine/files.h"

enum { USUAL_PAGE_SIZE = 4096, USUAL_LINE_SIZE = 64, LINE_SIZE_MAX = 256, NODE_ID_MAX = 1 << 16 };

struct merged_object {
    struct {
        const void *name, *module, *site, *holds, *thread_name;
        uint64_t kind;
        uint64_t occurrence; /* tells apart equal ones within an input, such as two threads' stacks */
    } key;
    struct object *object;
    size_t last_input;
    uint64_t occurrences; /* kept in the first one's row, for `last_input` */
};

struct merged_location {
    struct {
        const void *module, *frames;
        uint64_t offset;
    } key;
    struct location *location;
};

struct thread_id {
    struct thread_id_key {
        uint32_t pid, tid;
        uint64_t input;
    } key;
    struct profile_thread *whole;
};

void definitions_start(struct tally *tally)
{
    tally->thread_ids = TABLE_OF(struct thread_id, key);
    tally->objects = TABLE_OF(struct merged_object, key);
    tally->locations = TABLE_OF(struct merged_location, key);
}

void definitions_free(struct definitions *defined)
{
    vec_free(&defined->threads);

    vec_free(&defined->locations);
    vec_free(&defined->types);
    vec_free(&defined->readings);
    vec_free(&defined->objects);
    vec_free(&defined->stacks);
    vec_free(&defined->samplers);
    vec_free(&defined->cpu_nodes);
    *defined = (struct definitions){0};
}

/* Replaces a string by the profile's copy. */
static bool keep(struct stallmap_profile *profile, const char **text)
{
    return !*text || (*text = intern(&profile->pool, *text));
}

static const struct frame *keep_frames(struct stallmap_profile *profile, const struct frame *frames,
                                       size_t count)
{
    AUTO_FREE struct frame *copy = calloc(count + 1, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++) {
        copy[i].function = frames[i].function ? frames[i].function : "?";
        copy[i].file = frames[i].file;
        copy[i].line = frames[i].line;
        copy[i].column = frames[i].column;
        copy[i].library = frames[i].library;
        if (!keep(profile, &copy[i].function) || !keep(profile, &copy[i].file))
            return NULL;
    }
    return copy ? intern_bytes(&profile->pool, copy, count * sizeof *copy) : NULL;
}

static int define_nodes(struct definitions *defined, const struct run_entry *run,
                        struct stallmap_error *error)
{
    defined->several_nodes = run->node_count > 1;
    for (size_t i = 0; i < run->node_count; i++) {
        id_list cpus = {0};
        int status = run->nodes[i].id < NODE_ID_MAX && run->nodes[i].cpus && i < NODE_ID_MAX
                         ? id_list_parse(run->nodes[i].cpus, &cpus)
                         : -EINVAL;
        for (size_t n = 0; !status && n < cpus.count; n++) {
            size_t cpu = (size_t)cpus.items[n];
            while (!status && defined->cpu_nodes.count <= cpu)
                status = vec_push(&defined->cpu_nodes, 0) ? 0 : -ENOMEM;
            if (!status && defined->cpu_nodes.items[cpu])
                status = -EINVAL;
            if (!status)
                defined->cpu_nodes.items[cpu] = run->nodes[i].id + 1;
        }
        vec_free(&cpus);
        if (status)
            return status == -ENOMEM
                       ? fail_memory(error)
                       : fail(error, EBADMSG, "node %u has a malformed list of CPUs", run->nodes[i].id);
    }
    return 0;
}

static int define_run(struct stallmap_profile *profile, struct run_entry run, struct stallmap_error *error)
{
    TRY(define_nodes(&profile->tally->defined, &run, error));
    struct node_entry *nodes = arena_copy(&profile->arena, run.nodes, run.node_count * sizeof *nodes);
    bool kept = nodes && keep(profile, &run.reason) && keep(profile, &run.command) &&
                keep(profile, &run.host) && keep(profile, &run.cpu_id) && keep(profile, &run.rank);
    for (size_t i = 0; kept && i < run.node_count; i++)
        kept = keep(profile, &nodes[i].cpus);
    if (!kept)
        return fail_memory(error);
    run.nodes = nodes;
    if (run.line_size < USUAL_LINE_SIZE / 2 || run.line_size > LINE_SIZE_MAX || !powerof2(run.line_size))
        run.line_size = USUAL_LINE_SIZE;
    run.page_size = run.page_size ?: USUAL_PAGE_SIZE;
    if (!stallmap_method_name(run.method))
        run.method = STALLMAP_METHOD_EVENT;
    samplers_begin_input(&profile->tally->defined, &run);
    struct input *input = current_input(profile);
    input->rank = run.rank;
    input->host = run.host;
    input->job_size = run.job_size;
    if (profile->inputs.count == 1)
        profile->run = run;
    return 0;
}

static bool add_thread(struct stallmap_profile *profile, const struct thread_entry *entry)
{
    struct profile_thread thread = {.pid = entry->pid, .tid = entry->tid, .input = profile->inputs.count - 1};
    struct thread_id *known =
        TABLE_GET(&profile->tally->thread_ids, &(struct thread_id_key){thread.pid, thread.tid, thread.input});
    if (!known)
        return false;
    if (!known->whole && !((known->whole = arena_copy(&profile->arena, &thread, sizeof thread)) &&
                           vec_push(&profile->threads, known->whole)))
        return false;
    struct defined_thread defined = {arena_copy(&profile->arena, &thread, sizeof thread), known->whole};
    return defined.named && vec_push(&profile->tally->defined.threads, defined);
}

static int define_thread(struct stallmap_profile *profile, const struct thread_entry *entry,
                         struct stallmap_error *error)
{
    struct definitions *defined = &profile->tally->defined;
    if (!entry->id || entry->id > defined->threads.count + 1)
        return undefined("thread", entry->id, error);
    const char *name = intern(&profile->pool, entry->name ?: "");
    if (!name || (entry->id > defined->threads.count && !add_thread(profile, entry)))
        return fail_memory(error);
    struct defined_thread *thread = &defined->threads.items[entry->id - 1];
    thread->named->name = thread->whole->name = name;
    return 0;
}

/* "memset" for __memset_avx2_unaligned_erms, and "sin" for __sin_fma. */
static const char *without_variant(struct stallmap_profile *profile, const char *function)
{
    static const char *const marks[] = {"_fma", "_avx", "_sse"};
    size_t length = 0;
    if (starts_with(function, "__mem") || starts_with(function, "__str") || starts_with(function, "__stp"))
        length = 2 + strcspn(function + 2, "_");
    for (size_t i = 0; i < COUNT_OF(marks) && !length && starts_with(function, "__"); i++) {
        const char *mark = strstr(function, marks[i]);
        length = mark ? (size_t)(mark - function) : 0;
    }
    return (length > 2 ? intern_format(&profile->pool, "%.*s", (int)length - 2, function + 2) : NULL)
               ?: function;
}

/* But not operator(), which is the body of a lambda. */
static bool is_operator(const char *function)
{
    for (const char *at = function; (at = strstr(at, "operator")); at++) {
        char symbol = at[strlen("operator")];
        if (at != function && at[-1] != ':')
            continue;
        if (symbol == ' ') /* a conversion, whose type may be qualified */
            return !strstr(at, "::operator");
        if (symbol && strchr("=+-*/%&|^~!<>[", symbol))
            return !strstr(at, "::");
    }
    return false;
}

/* The innermost frame outside libraries. An inlined operator says less than the line that uses it. */
static size_t own_frame(const struct frame *frames, size_t count)
{
    size_t own = 0;
    for (size_t i = 0; i < count; i++) {
        own = frames[i].library ? own : i;
        if (!frames[i].library && !is_operator(frames[i].function))
            break;
    }
    return own;
}

static struct location *new_location(struct stallmap_profile *profile, struct code_entry entry)
{
    struct location *location = arena_new(&profile->arena, struct location);
    if (!location || !keep(profile, &entry.instruction) || !vec_push(&profile->locations, location))
        return NULL;
    size_t own = own_frame(entry.frames, entry.frame_count);
    *location = (struct location){
        .module = entry.module,
        .instruction = entry.instruction,
        .offset = entry.offset,
        .frames = entry.frames,
        .frame_count = entry.frame_count,
        .own = &entry.frames[own],
        .inside = own ? without_variant(profile, entry.frames[own - 1].function) : NULL,
    };
    location->in_focus = focus_has_code(profile->tally->focus, location);
    return location;
}

static int define_code(struct stallmap_profile *profile, struct code_entry entry,
                       struct stallmap_error *error)
{
    struct tally *tally = profile->tally;
    if (entry.id != tally->defined.locations.count + 1 || !entry.frame_count || !entry.module)
        return undefined("instruction", entry.id, error);
    if (!keep(profile, &entry.module) ||
        !(entry.frames = keep_frames(profile, entry.frames, entry.frame_count)))
        return fail_memory(error);
    struct merged_location *row =
        table_get(&tally->locations,
                  &(struct merged_location){.key = {entry.module, entry.frames, entry.offset}}, NULL);
    if (row && !row->location)
        row->location = new_location(profile, entry);
    return row && row->location && vec_push(&tally->defined.locations, row->location) ? 0
                                                                                      : fail_memory(error);
}

static int define_stack(struct stallmap_profile *profile, const struct stack_entry *entry,
                        struct stallmap_error *error)
{
    struct definitions *defined = &profile->tally->defined;
    if (entry->id != defined->stacks.count + 1 || entry->caller > defined->stacks.count)
        return undefined("stack", entry->id, error);
    if (!entry->code || entry->code > defined->locations.count)
        return undefined("instruction", entry->code, error);
    const struct stack_node *node =
        stack_node_for(profile, entry->caller ? defined->stacks.items[entry->caller - 1] : NULL,
                       defined->locations.items[entry->code - 1], entry->cut);
    return node && vec_push(&defined->stacks, node) ? 0 : fail_memory(error);
}

static int type_of(const struct definitions *defined, uint32_t id, const struct type **type, unsigned *depth,
                   struct stallmap_error *error)
{
    if (!id || id > defined->types.count)
        return undefined("type", id, error);
    *type = defined->types.items[id - 1].type;
    *depth = MAX(*depth, defined->types.items[id - 1].depth + 1);
    return *depth > 2 * TYPE_DEPTH_MAX
               ? fail(error, EBADMSG, "types nest more than %d deep", 2 * TYPE_DEPTH_MAX)
               : 0;
}

static int define_type(struct stallmap_profile *profile, const struct type_entry *entry,
                       struct stallmap_error *error)
{
    struct definitions *defined = &profile->tally->defined;
    if (entry->id != defined->types.count + 1)
        return undefined("type", entry->id, error);
    AUTO_FREE struct type_member *members = calloc(entry->member_count + 1, sizeof *members);
    if (!members)
        return fail_memory(error);
    unsigned depth = 0;
    for (size_t i = 0; i < entry->member_count; i++) {
        const struct member_entry *member = &entry->members[i];
        TRY(type_of(defined, member->type, &members[i].type, &depth, error));
        members[i].offset = member->offset;
        members[i].bit_offset = (uint16_t)member->bit_offset;
        members[i].bit_size = (uint16_t)member->bit_size;
        if (!(members[i].name = intern(&profile->pool, member->name ?: "")))
            return fail_memory(error);
    }
    struct type type;
    memset(&type, 0, sizeof type); /* its padding is interned too */
    if (entry->element)
        TRY(type_of(defined, entry->element, &type.element, &depth, error));
    type.kind = type.element                                              ? TYPE_ARRAY
                : entry->kind == TYPE_STRUCT || entry->kind == TYPE_UNION ? entry->kind
                                                                          : TYPE_SCALAR;
    type.name = intern(&profile->pool, entry->name ?: "?");
    type.size = entry->size;
    type.fortran = entry->fortran;
    type.first_index = (int64_t)entry->first_index;
    type.members = intern_bytes(&profile->pool, members, entry->member_count * sizeof *members);
    type.member_count = entry->member_count;
    const struct type *kept =
        type.name && type.members ? intern_bytes(&profile->pool, &type, sizeof type) : NULL;
    return kept && vec_push(&defined->types, (struct defined_type){kept, depth}) ? 0 : fail_memory(error);
}

static int define_variable(struct stallmap_profile *profile, const struct variable_entry *entry,
                           struct stallmap_error *error)
{
    struct definitions *defined = &profile->tally->defined;
    if (entry->id != defined->readings.count + 1)
        return undefined("variable", entry->id, error);
    struct reading reading = {.name = entry->name};
    if (entry->type)
        TRY(type_of(defined, entry->type, &reading.type, &(unsigned){0}, error));
    const struct reading *kept =
        keep(profile, &reading.name) ? intern_bytes(&profile->pool, &reading, sizeof reading) : NULL;
    return kept && vec_push(&defined->readings, kept) ? 0 : fail_memory(error);
}

/* Gives the row's object, which is a copy of `wanted` if the row is new. NULL when out of memory. */
static struct object *object_for(struct stallmap_profile *profile, struct merged_object *row,
                                 const struct object *wanted)
{
    if (!row)
        return NULL;
    if (!row->object && (row->object = arena_copy(&profile->arena, wanted, sizeof *wanted))) {
        row->object->number = profile->objects.count;
        if (!vec_push(&profile->objects, row->object))
            return NULL;
    }
    return row->object;
}

static struct object *merge_object(struct stallmap_profile *profile, const struct object *wanted)
{
    struct table *objects = &profile->tally->objects;
    struct merged_object identity = {.key = {wanted->name, wanted->module, wanted->site, wanted->holds,
                                             wanted->thread ? wanted->thread->name : NULL, wanted->kind, 0}};
    struct merged_object *row = table_get(objects, &identity.key, NULL);
    if (!row)
        return NULL;
    row->occurrences = row->last_input == profile->inputs.count ? row->occurrences + 1 : 0;
    row->last_input = profile->inputs.count;
    identity.key.occurrence = row->occurrences;
    return object_for(profile, table_get(objects, &identity.key, NULL), wanted);
}

struct object *definitions_add_object(struct stallmap_profile *profile, const struct object *wanted)
{
    struct merged_object identity = {.key = {wanted->name, NULL, NULL, wanted->holds, NULL, wanted->kind, 0}};
    return object_for(profile, table_get(&profile->tally->objects, &identity.key, NULL), wanted);
}

static int define_object(struct stallmap_profile *profile, const struct object_entry *entry,
                         struct stallmap_error *error)
{
    struct definitions *defined = &profile->tally->defined;
    if (entry->id != defined->objects.count + 1)
        return undefined("object", entry->id, error);
    if (entry->thread > defined->threads.count)
        return undefined("thread", entry->thread, error);
    if (entry->whole > defined->objects.count)
        return undefined("object", entry->whole, error);
    struct object wanted = {
        .kind = stallmap_object_kind_name(entry->kind) ? entry->kind : STALLMAP_OBJECT_UNKNOWN,
        .named = entry->named,
        .name = entry->name,
        .module = entry->module,
        .thread = entry->thread ? defined->threads.items[entry->thread - 1].named : NULL,
        .site = keep_frames(profile, entry->site, entry->site_count),
        .site_count = entry->site_count,
        .holds = entry->holds,
        .name_from = entry->name_from <= entry->site_count ? entry->name_from : 0,
    };
    bool kept = wanted.site && keep(profile, &wanted.name) && keep(profile, &wanted.module) &&
                keep(profile, &wanted.holds);
    struct object *object = kept ? merge_object(profile, &wanted) : NULL;
    if (object && entry->pool) {
        struct object *whole = entry->whole ? defined->objects.items[entry->whole - 1] : object;
        whole->pool = whole->pool ?: whole;
        object->pool = whole->pool;
    }
    return object && vec_push(&defined->objects, object) ? 0 : fail_memory(error);
}

static int define_origin(struct stallmap_profile *profile, const struct origin_entry *entry,
                         struct stallmap_error *error)
{
    const struct definitions *defined = &profile->tally->defined;
    if (!entry->object || entry->object > defined->objects.count)
        return undefined("object", entry->object, error);
    if (!entry->place_count || profile->inputs.count > 1) /* only one run is tried again */
        return 0;
    struct linked_place *places =
        arena_copy(&profile->arena, entry->places, entry->place_count * sizeof *places);
    for (size_t i = 0; places && i < entry->place_count; i++)
        if (!(places[i].module = intern(&profile->pool, places[i].module ? places[i].module : "")))
            places = NULL;
    struct object *object = defined->objects.items[entry->object - 1];
    struct object_origin origin = {object->origins, places, entry->place_count};
    return places && (object->origins = arena_copy(&profile->arena, &origin, sizeof origin))
               ? 0
               : fail_memory(error);
}

static bool define_source(struct stallmap_profile *profile, struct source_entry entry)
{
    bool added;
    struct source_version *known =
        keep(profile, &entry.path) ? table_get(&profile->sources, &entry.path, &added) : NULL;
    if (!known)
        return false;
    known->entry = added ? entry : known->entry;
    known->entry.newer |= entry.newer;
    known->several |= entry.size != known->entry.size || entry.crc != known->entry.crc;
    return true;
}

static bool keep_unless_empty(struct stallmap_profile *profile, const char **kept, const char *text)
{
    *kept = text && *text ? text : NULL;
    return keep(profile, kept);
}

/* NULL if there is none. Entries that only add to an object are then passed over. */
static struct object *defined_object(const struct stallmap_profile *profile, uint32_t id)
{
    const struct definitions *defined = &profile->tally->defined;
    return id && id <= defined->objects.count ? defined->objects.items[id - 1] : NULL;
}

static bool take_holder(struct stallmap_profile *profile, const struct holder_entry *entry)
{
    struct object *object = defined_object(profile, entry->object);
    bool has_owner = entry->variable && entry->owner && starts_with(entry->variable, entry->owner);
    return !object || (keep_unless_empty(profile, &object->variable, entry->variable) &&
                       keep_unless_empty(profile, &object->owner, has_owner ? entry->owner : NULL) &&
                       keep_unless_empty(profile, &object->declared_in, entry->declared_in) &&
                       keep_unless_empty(profile, &object->variable_type, entry->type));
}

static void take_allocated(struct stallmap_profile *profile, const struct allocated_entry *entry)
{
    struct object *object = defined_object(profile, entry->object);
    if (object && entry->bytes >= object->allocated_bytes) {
        object->allocated_bytes = entry->bytes;
        object->blocks = entry->blocks;
    }
}

static void take_huge_pages(struct stallmap_profile *profile, const struct huge_pages_entry *entry)
{
    struct object *object = defined_object(profile, entry->object);
    if (object) {
        object->huge_bytes = MIN(entry->huge_bytes, entry->resident_bytes);
        object->resident_bytes = entry->resident_bytes;
    }
}

int definitions_take(struct stallmap_profile *profile, enum entry_kind kind, const void *body,
                     struct stallmap_error *error)
{
    switch (kind) {
    case ENTRY_RUN:
        return define_run(profile, *(const struct run_entry *)body, error);
    case ENTRY_THREAD:
        return define_thread(profile, body, error);
    case ENTRY_CODE:
        return define_code(profile, *(const struct code_entry *)body, error);
    case ENTRY_STACK:
        return define_stack(profile, body, error);
    case ENTRY_TYPE:
        return define_type(profile, body, error);
    case ENTRY_VARIABLE:
        return define_variable(profile, body, error);
    case ENTRY_OBJECT:
        return define_object(profile, body, error);
    case ENTRY_SAMPLER:
        return samplers_define(profile, body, error);
    case ENTRY_ORIGIN:
        return define_origin(profile, body, error);
    case ENTRY_SOURCE:
        return define_source(profile, *(const struct source_entry *)body) ? 0 : fail_memory(error);
    case ENTRY_HOLDER:
        return take_holder(profile, body) ? 0 : fail_memory(error);
    case ENTRY_ALLOCATED:
        take_allocated(profile, body);
        return 0;
    case ENTRY_HUGE_PAGES:
        take_huge_pages(profile, body);
        return 0;
    default:
        return 0;
    }
}

int definitions_look_up(const struct definitions *defined, const struct sample_entry *entry,
                        struct named_sample *sample, struct stallmap_error *error)
{
    const struct place *place = &entry->place;
    if (!entry->thread || entry->thread > defined->threads.count)
        return undefined("thread", entry->thread, error);
    if (!entry->code || entry->code > defined->locations.count)
        return undefined("instruction", entry->code, error);
    if (entry->stack > defined->stacks.count)
        return undefined("stack", entry->stack, error);
    bool needs_object =
        entry->finding == FINDING_EXACT || entry->finding == FINDING_BASE_ONLY || entry->presumed;
    if (place->object > defined->objects.count || (needs_object && !place->object))
        return undefined("object", place->object, error);
    if (place->next_object > defined->objects.count)
        return undefined("object", place->next_object, error);
    if (place->variable > defined->readings.count)
        return undefined("variable", place->variable, error);
    /* Field by field: a compound literal is first cleared, which costs as much as all the rest. */
    sample->entry = entry;
    sample->sampler = NULL;
    sample->thread = defined->threads.items[entry->thread - 1].whole;
    sample->stack = entry->stack ? defined->stacks.items[entry->stack - 1] : NULL;
    sample->location = defined->locations.items[entry->code - 1];
    sample->object = place->object ? defined->objects.items[place->object - 1] : NULL;
    sample->reading = place->variable ? defined->readings.items[place->variable - 1] : NULL;
    sample->next_object = place->next_object ? defined->objects.items[place->next_object - 1] : NULL;
    sample->weight = 0;
    sample->sum = (struct sample_sum){0};
    if (place->estimate && sample->object)
        sample->object->scaled = true;
    return 0;
}
