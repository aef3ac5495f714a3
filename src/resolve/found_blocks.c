/* A survey shows one moment, and is read some time after each sample. So a block is named only once its
 * pointer and its header have been seen to stay the same, and only while they do; or if the sample's own
 * frames show the pointer. */
#include "resolve/found_blocks.h"

#include "binary/accessed_type.h"
#include "process/malloc_chunk.h"
#include "resolve/live_pointers.h"

enum {
    NEARBY_POINTERS = 8,
    SURVEYED_POINTERS = 256 << 10,
    CHECKS_PER_CHANGE = 50,
    ALIGNMENT = 16,
    SPARE_MAX = 24,
    LARGE_BLOCK = 64 << 10
};
#define CHECK_INTERVAL (4 * MILLISECOND)
#define SURVEY_INTERVAL_MIN (10 * MILLISECOND)
#define SURVEY_INTERVAL_MAX SECOND

struct checked_pointer {
    uint32_t number;
    uint64_t start, size; /* of its block; no size if it has none, or no longer has */
    uint64_t checked_at;
    bool is_transient;
    struct holder holder;
    const struct type *element;
};

/* How a name has held up. */
struct found_name {
    struct found_name_key {
        const char *expression, *function;
    } key;
    uint64_t checks, changes, checked_at;
    uint32_t object;
};

static void drop_survey(struct found_blocks *blocks, size_t index)
{
    struct kept_survey *kept = &blocks->surveys[index];
    survey_free(kept->survey);
    table_free(&kept->checked);
    memmove(kept, kept + 1, (--blocks->survey_count - index) * sizeof *kept);
}

void found_blocks_clear(struct found_blocks *blocks)
{
    while (blocks->survey_count)
        drop_survey(blocks, 0);
    table_free(&blocks->names);
}

static void take_survey(struct found_blocks *blocks, const struct accessor *accessor)
{
    if (accessor->time < blocks->survey_due || !naming_budget_allows(&blocks->budget, accessor->time, 1))
        return;
    uint64_t began = thread_cpu_time();

    struct survey *survey = survey_process(blocks->finder, accessor, SURVEYED_POINTERS);
    blocks->budget.spent += thread_cpu_time() - began;
    if (!journal_check(blocks->dictionary->journal, survey))
        return;
    size_t pointers;
    survey_pointers_up_to(survey, UINT64_MAX, &pointers);
    while (blocks->survey_count >= (pointers > SURVEYED_POINTERS / KEPT_SURVEYS ? 2 : KEPT_SURVEYS))
        drop_survey(blocks, 0);
    uint64_t now = monotonic_now();
    blocks->surveys[blocks->survey_count++] = (struct kept_survey){
        survey, accessor->thread->process->space, now, TABLE_OF(struct checked_pointer, number)};
    blocks->survey_interval = MIN(MAX(2 * blocks->survey_interval, SURVEY_INTERVAL_MIN), SURVEY_INTERVAL_MAX);
    blocks->survey_due = now + blocks->survey_interval;
}

/* `new T[n]` may put a count before the elements. */
static uint64_t block_size_at(const struct process *process, const struct found_pointer *pointer)
{
    uint64_t past_start = pointer->value % ALIGNMENT,
             size = malloc_block_size(process, pointer->value - past_start);
    if (size)
        return size - past_start;
    return pointer->end > pointer->value ? pointer->end - pointer->value : 0;
}

/* Two buffers may take turns in one variable. */
static bool still_points(const struct process *process, const struct kept_survey *kept,
                         const struct found_pointer *pointer, uint64_t size)
{
    uint64_t value;
    if (!process_read(process, pointer->held_at, &value, sizeof value) ||
        block_size_at(process, pointer) != size)
        return false;
    size_t count;
    const struct found_pointer *all = survey_pointers_up_to(kept->survey, value, &count);
    return count && all[count - 1].value == value;
}

static struct found_name *name_of(struct found_blocks *blocks, struct holder holder)
{
    struct found_name_key key = {holder.expression, holder.function};
    struct found_name *name = LASTING_ROW(&blocks->names, struct found_name, &key, NULL);
    journal_check(blocks->dictionary->journal, name);
    return name;
}

static void check_again(struct found_blocks *blocks, const struct accessor *accessor,
                        const struct kept_survey *kept, const struct found_pointer *pointer,
                        struct checked_pointer *checked)
{
    struct found_name *name = accessor->time > checked->checked_at ? name_of(blocks, checked->holder) : NULL;
    if (!name)
        return;
    checked->checked_at = monotonic_now();
    if (!still_points(accessor->thread->process, kept, pointer, checked->size)) {
        name->changes++;
        checked->size = 0;
    } else if (checked->checked_at > MAX(name->checked_at, kept->time) + CHECK_INTERVAL) {
        name->checked_at = checked->checked_at;
        name->checks++;
    }
}

static const struct checked_pointer *pointer_around(struct found_blocks *blocks,
                                                    const struct accessor *accessor, struct kept_survey *kept,
                                                    uint64_t address)
{
    size_t count;
    const struct found_pointer *all = survey_pointers_up_to(kept->survey, address, &count);
    const struct type *inner = NULL; /* what a nearer pointer points to */
    for (size_t i = count; i-- && count - i <= NEARBY_POINTERS;) {
        const struct found_pointer *pointer = &all[i];
        bool added = false;
        struct checked_pointer *checked = table_get(&kept->checked, &pointer->number, &added);
        if (!journal_check(blocks->dictionary->journal, checked))
            return NULL;
        if (added && survey_name(kept->survey, pointer, &checked->holder, &checked->element)) {
            checked->start = pointer->value;
            checked->is_transient = pointer->is_transient;
            checked->size = block_size_at(accessor->thread->process, pointer);
        }
        if (address - checked->start >= checked->size) {
            inner = inner ?: checked->element && checked->element->member_count ? checked->element : NULL;
            continue;
        }
        /* Another struct was carved from the block, so the variable is only that of its first part. */
        if (inner && checked->element && checked->element->member_count &&
            !type_contains(checked->element, inner))
            return NULL;
        if (pointer->is_transient)
            return is_in_frames(kept->survey, pointer, accessor) ? checked : NULL;
        if (accessor->time <= kept->time)
            return NULL;
        check_again(blocks, accessor, kept, pointer, checked);
        return checked->size ? checked : NULL;
    }
    return NULL;
}

bool find_block(struct found_blocks *blocks, const struct accessor *accessor, uint64_t address,
                struct found_block *block)
{
    const struct checked_pointer *best = NULL;
    for (struct kept_survey *kept = blocks->surveys;
         kept < blocks->surveys + blocks->survey_count && (!best || best->holder.borrowed); kept++) {
        const struct checked_pointer *checked = kept->space == accessor->thread->process->space
                                                    ? pointer_around(blocks, accessor, kept, address)
                                                    : NULL;
        best = checked && (!best || !checked->holder.borrowed) ? checked : best;
    }
    struct found_name *name = best ? name_of(blocks, best->holder) : NULL;
    if (!name && accessor->state && accessor->ip.binary)
        take_survey(blocks, accessor);
    if (!name || (!best->is_transient && name->checks <= CHECKS_PER_CHANGE * name->changes))
        return false;
    blocks->survey_interval = 0;
    /* The allocator rounds sizes up, so a struct that is followed by others shows only in a large block. */
    const struct type *element = best->element;
    bool fills =
        element && element->size > 1 && (best->size % element->size < SPARE_MAX || best->size > LARGE_BLOCK);
    *block = (struct found_block){best->holder, best->start, best->size, fills ? element : NULL};
    return true;
}

uint32_t found_object(struct found_blocks *blocks, const struct found_block *block,
                      struct object_entry object)
{
    struct journal *journal = blocks->dictionary->journal;
    struct found_name *name = name_of(blocks, block->holder);
    if (!name || name->object)
        return name ? name->object : 0;
    object.kind = STALLMAP_OBJECT_HEAP;
    object.named = true;
    object.holds = kept_text(journal, block->holder.expression);
    name->object = object_id(blocks->dictionary, object, (uintptr_t)object.holds);
    struct holder holder = block->holder;
    holder.expression = object.holds;
    set_holder(blocks->dictionary, name->object, holder);
    return name->object;
}
