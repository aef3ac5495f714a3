/* Says what an experiment changes, and how to make that change for good. */
#include "try/trial.h"

#include "analyze/tally.h"
#include "render/advice.h"
#include "render/words.h"

#include <inttypes.h>

enum { NAME_WIDTH = 60, PLACES_NAMED = 4 };

static const struct {
    const char *name, *title;
} remedies[] = {
    [STALLMAP_REMEDY_KEEP] = {"keep", "keep freed blocks"},
    [STALLMAP_REMEDY_SEPARATE] = {"separate", "a line for each block"},
    [STALLMAP_REMEDY_POOL] = {"pool", "blocks side by side"},
    [STALLMAP_REMEDY_HUGE_PAGES] = {"huge-pages", "huge pages"},
    [STALLMAP_REMEDY_BIND] = {"bind", "bind to one node"},
    [STALLMAP_REMEDY_INTERLEAVE] = {"interleave", "interleave over nodes"},
    [STALLMAP_REMEDY_ALLOCATOR] = {"allocator", "another allocator"},
};

const char *stallmap_remedy_name(enum stallmap_remedy remedy)
{
    return remedy < COUNT_OF(remedies) ? remedies[remedy].name : NULL;
}

const char *stallmap_try_verdict_name(enum stallmap_try_verdict verdict)
{
    static const char *const names[] = {"unclear",   "faster",      "slower",
                                        "no change", "not applied", "behaved differently"};
    return verdict < COUNT_OF(names) ? names[verdict] : NULL;
}

/* "6 scratch arrays of hourglass() and 9 more". */
static struct short_text objects_text(const struct proposal *proposal)
{
    const struct object *first = proposal->objects[0];
    size_t in_group = 0;
    for (size_t i = 0; i < proposal->object_count; i++)
        in_group += first->group && proposal->objects[i]->group == first->group;
    bool whole_group = first->group && in_group == first->group->count;
    struct short_text name =
        whole_group ? group_text(first->group, NAME_WIDTH) : printable_within(first->label, NAME_WIDTH);
    size_t others = proposal->object_count - (whole_group ? in_group : 1);
    return others ? phrase("%s and %zu more", name.text, others) : name;
}

/* Where the program asks for the object, outside any wrapper. NULL for a global. */
static const struct frame *allocating_frame(const struct object *object)
{
    const char *function =
        object->group && object->group->kind == GROUP_SCRATCH ? object->group->owner : object->declared_in;
    for (size_t i = 0; function && i < object->site_count; i++)
        if (strcmp(object->site[i].function, function) == 0)
            return &object->site[i];
    return object->site_count ? &object->site[first_telling_frame(object)] : NULL;
}

/* " (force.cc:1002 to 1007, mesh.cc:88)", with one place for each function; "" for globals. */
static struct short_text places_text(const struct proposal *proposal)
{
    struct {
        struct frame first;
        uint32_t last_line;
    } places[MOST_PROPOSED_OBJECTS];
    size_t count = 0;
    for (size_t i = 0; i < proposal->object_count; i++) {
        const struct frame *frame = allocating_frame(proposal->objects[i]);
        if (!frame)
            continue;
        size_t at = 0;
        while (at < count &&
               (places[at].first.function != frame->function || places[at].first.file != frame->file))
            at++;
        if (at == count)
            places[count++] = (__typeof__(*places)){*frame, frame->line};
        places[at].first.line = MIN(places[at].first.line, frame->line);
        places[at].last_line = MAX(places[at].last_line, frame->line);
    }
    struct short_text text = {""};
    for (size_t i = 0; i < MIN(count, PLACES_NAMED); i++) {
        const struct frame *frame = &places[i].first;
        text = phrase("%s%s%s%s", text.text, i ? ", " : "",
                      frame->file ? source_text(frame).text
                                  : printable_within(frame->function, NAME_WIDTH / 2).text,
                      places[i].last_line > frame->line ? phrase(" to %u", places[i].last_line).text : "");
    }
    return count ? phrase(" (%s%s)", text.text, count > PLACES_NAMED ? " and elsewhere" : "") : text;
}

static const char *change_text(struct stallmap_trial *trial, const struct experiment *experiment)
{
    const struct proposal *proposal = &experiment->proposal;
    struct arena *arena = &trial->arena;
    if (experiment->allocator.name)
        return arena_format(arena, "Link the program with %s.", experiment->allocator.name);
    if (!proposal->object_count)
        return "";
    const char *what = arena_format(arena, "%s%s", objects_text(proposal).text, places_text(proposal).text);
    if (!what)
        return NULL;
    switch (proposal->remedy) {
    case STALLMAP_REMEDY_KEEP:
        return arena_format(
            arena, "Allocate %s once, outside the loop, and reuse the memory instead of freeing it.", what);
    case STALLMAP_REMEDY_SEPARATE:
        return arena_format(arena,
                            "Align each block of %s to %" PRIu64
                            " bytes and round its size up to that, with aligned_alloc or alignas.",
                            what, trial->profile->run.line_size);
    case STALLMAP_REMEDY_POOL:
        return arena_format(
            arena,
            "Take the blocks of %s from an array or a pool of their own, apart from other allocations.",
            what);
    case STALLMAP_REMEDY_HUGE_PAGES:
        return arena_format(
            arena, "Call madvise(MADV_HUGEPAGE) on the pages of %s before they are first written.", what);
    case STALLMAP_REMEDY_BIND:
        return arena_format(
            arena, "Put %s on the node that uses it, node %u: with mbind, or by writing it first from there.",
            what, reading_node(trial->profile, proposal->objects[0]));
    default:
        return arena_format(
            arena, "Spread %s over the nodes, with mbind(MPOL_INTERLEAVE) or numa_alloc_interleaved.", what);
    }
}

/* "" if there is none. A setting reaches all of the program's memory, so it is not quite what was measured.
 */
static const char *setting_text(struct stallmap_trial *trial, const struct experiment *experiment)
{
    const struct proposal *proposal = &experiment->proposal;
    if (experiment->allocator.path)
        return arena_format(&trial->arena, "LD_PRELOAD=%s", experiment->allocator.path);
    if (!proposal->object_count)
        return "";
    switch (proposal->remedy) {
    case STALLMAP_REMEDY_KEEP:
        return KEEPING_TUNABLES;
    case STALLMAP_REMEDY_HUGE_PAGES:
        return proposal->objects[0]->kind == STALLMAP_OBJECT_HEAP ? "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"
                                                                  : "";
    case STALLMAP_REMEDY_BIND:
        return arena_format(&trial->arena, "numactl --membind=%u",
                            reading_node(trial->profile, proposal->objects[0]));
    case STALLMAP_REMEDY_INTERLEAVE:
        return "numactl --interleave=all";
    default:
        return "";
    }
}

bool describe_experiment(struct stallmap_trial *trial, struct experiment *experiment)
{
    const struct proposal *proposal = &experiment->proposal;
    struct stallmap_experiment *shown = &experiment->shown;
    if (experiment->part_count) {
        experiment->title = "the winners together";
        shown->change = "Make all of these changes.";
        return (experiment->label = shown->object =
                    arena_format(&trial->arena, "%zu remedies", experiment->part_count));
    }
    experiment->title = remedies[proposal->remedy].title;
    if (proposal->object_count) {
        const struct object *first = proposal->objects[0];
        experiment->label = arena_string(&trial->arena, objects_text(proposal).text);
        shown->object = proposal->object_count == 1 ? first->name : experiment->label;
        shown->variable = proposal->object_count == 1 ? first->variable : NULL;
    } else {
        experiment->label = shown->object =
            experiment->allocator.name ? experiment->allocator.name : shown->object;
    }
    const char *setting = setting_text(trial, experiment);
    shown->setting = setting && *setting ? setting : NULL;
    return experiment->label && setting && (shown->change = change_text(trial, experiment));
}
