#include "render/advice.h"

#include "analyze/layout.h"
#include "base/sheet.h"
#include "render/words.h"

#include <inttypes.h>

enum { NAME_WIDTH = 48, USUAL_ADVICE = 3, MANY_BLOCKS = 10000 };

#define SAY(sentence, ...) snprintf(sentence, sizeof(sentence), __VA_ARGS__)

static struct short_text name_text(const char *untrusted)
{
    return printable_within(untrusted, NAME_WIDTH);
}

/* Where both do not fit, a whole variable says more than the site that tells it from its namesakes. */
static struct short_text data_name(const struct object *object)
{
    return name_text(object->variable && text_columns(object->label) > NAME_WIDTH ? object->variable
                                                                                  : object->label);
}

/* " and 2 other arrays" */
static struct short_text and_others(size_t count, const char *noun)
{
    return count ? phrase(" and %s", counted(count, phrase("other %s", noun).text).text) : NO_TEXT;
}

static const char *verb(const struct side *side)
{
    return side->write ? "writes" : "reads";
}

static struct short_text own_share_text(const struct advice *advice)
{
    return percent_text(advice->share - advice->queued_share);
}

static struct short_text queued_text(const struct advice *advice)
{
    return advice->queued_share > 0
               ? phrase(", or up to %s with the stores behind it", percent_text(fmin(advice->share, 1)).text)
               : NO_TEXT;
}

/* Which word of a mutex or an atomic is shared is the library's business. */
static struct short_text without_reserved_members(struct short_text path)
{
    for (char *dot = path.text; (dot = strchr(dot, '.')); dot++)
        if (starts_with(dot, ".__") || starts_with(dot, "._M_"))
            return phrase("%.*s%s", (int)(dot - path.text), path.text, strchrnul(dot, ' '));
    return path;
}

static bool are_in_different_elements(const struct side *a, const struct side *b)
{
    return a->path && b->path && *a->path == '[' && strncmp(a->path, b->path, strcspn(a->path, "]") + 1) != 0;
}

static void explain_sharing(const struct stallmap_profile *profile, const struct advice *advice,
                            struct advice_text *text)
{
    const struct side *a = advice->sharing.first, *b = advice->sharing.second;
    size_t threads = advice->sharing.line->thread_count;
    struct short_text others = threads > 2 ? phrase(", among %zu threads", threads) : NO_TEXT;
    struct short_text own = own_share_text(advice), queued = queued_text(advice);
    if (advice->kind == ADVICE_TRUE_SHARING) {
        SAY(text->evidence, "True sharing, %s of %s%s: thread %u %s and thread %u %s %s%s.", own.text,
            share_noun(profile), queued.text, a->thread->tid, verb(a), b->thread->tid, verb(b),
            without_reserved_members(side_text(a)).text, others.text);
        SAY(text->remedy, "Padding will not help: give each thread its own, or touch it less often.");
        return;
    }
    SAY(text->evidence, "False sharing, %s of %s%s: %s (thread %u %s) and %s (thread %u %s) share a line%s.",
        own.text, share_noun(profile), queued.text, side_text(a).text, a->thread->tid, verb(a),
        side_text(b).text, b->thread->tid, verb(b), others.text);
    uint64_t size = profile->run.line_size;
    if (!in_one_block(a, b))
        SAY(text->remedy, "Align each to %" PRIu64 " bytes.", size);
    else if (a->path && b->path && a->field == b->field)
        SAY(text->remedy, "Pad each element to %" PRIu64 " bytes.", size);
    else if (are_in_different_elements(a, b))
        SAY(text->remedy, "Align the array and each of its elements to %" PRIu64 " bytes.", size);
    else
        SAY(text->remedy, "Put them %" PRIu64 " bytes apart.", size);
}

static void explain_field_order(const struct stallmap_profile *profile, const struct advice *advice,
                                struct advice_text *text)
{
    (void)profile;
    const struct type *element = element_of(advice->object->type);
    SAY(text->evidence, "%s uses %" PRIu64 " of its %" PRIu64 " bytes, on %" PRIu64 " lines.",
        name_text(element->name).text, advice->object->hot_bytes, element->size, advice->order.lines);
    SAY(text->remedy, "Placing .%s beside .%s%s would touch %" PRIu64 ".",
        printable(advice->order.lower->name).text, printable(advice->order.upper->name).text,
        advice->order.hot_fields > 2 ? " and the other hot fields" : "", advice->order.lines_needed);
}

static void explain_walk(const struct stallmap_profile *profile, const struct advice *advice,
                         struct advice_text *text)
{
    const struct behaviour *behaviour = &advice->object->behaviour;
    struct short_text name = data_name(advice->object),
                      function = name_text(advice->walk.use->key.location->own->function);
    if (advice->kind == ADVICE_STRIDE) {
        SAY(text->evidence,
            "%s steps through %s by %" PRIu64 " bytes, and waits for %" PRIu64 " of each line's %" PRIu64 ".",
            function.text, name.text, behaviour->stride, advice->walk.bytes_used, profile->run.line_size);
        SAY(text->remedy, "Swap the loops%s, or keep those bytes in an array of their own.",
            advice->object->type && advice->object->type->fortran ? " so that the first index moves fastest"
                                                                  : "");
    } else if (behaviour->stride) {
        SAY(text->evidence,
            "%s follows pointers through %s, whose nodes lie in order, %" PRIu64 " bytes apart.",
            function.text, name.text, behaviour->stride);
        SAY(text->remedy, "Index them as an array, so that no load waits for the one before.");
    } else {
        SAY(text->evidence, "%s chases pointers through %s of %s, so each miss waits for the one before.",
            function.text, size_text(behaviour->footprint).text, name.text);
        SAY(text->remedy, "Keep the nodes in visiting order, or walk several at once.");
    }
}

static void explain_remote(const struct stallmap_profile *profile, const struct advice *advice,
                           struct advice_text *text)
{
    (void)profile;
    const struct object *object = advice->object;
    SAY(text->evidence, "%s is %s remote, mostly node %u reading %snode %u.", data_name(object).text,
        percent_text(remote_share(object)).text, advice->remote.from,
        advice->remote.memory_only ? "memory-only " : "", advice->remote.to);
    if (advice->remote.placement == PLACE_AT_READER)
        SAY(text->remedy, "Node %u does the reading: bind it there.", advice->remote.from);
    else if (advice->remote.placement == PLACE_IN_PARALLEL)
        SAY(text->remedy,
            "Thread %u placed it all on node %u in %s: initialise it in parallel, or interleave it.",
            object->first_touch->key.thread->tid, advice->remote.to,
            name_text(object->first_touch->key.location->own->function).text);
    else
        SAY(text->remedy, "Interleave it across the nodes, or give each node a copy.");
}

static void explain_faults(const struct stallmap_profile *profile, const struct advice *advice,
                           struct advice_text *text)
{
    const struct object *object = advice->object;
    const struct object_group *group = object->group;
    bool several = group->kind == GROUP_SCRATCH;
    size_t others = advice->faults.objects - MIN(advice->faults.objects, several ? group->count : 1);
    struct short_text what = several ? phrase("The scratch arrays of %s()", name_text(group->owner).text)
                                     : phrase("The blocks of %s", data_name(object).text);
    const char *function = several ? group->owner : object->declared_in;
    const struct frame *site = object->site_count ? object->site : NULL;
    ARRAY_EACH (frame, object->site, object->site_count)
        if (function && strcmp(frame->function, function) == 0)
            site = frame;
    SAY(text->evidence,
        "%s%s are freed and faulted in again, which takes %s%s of the %s (%s repeated faults, and giving the "
        "pages back).",
        what.text, and_others(others, "object").text, profile->time.estimated ? "about " : "",
        percent_text(advice->share).text, share_noun(profile), count_text(advice->faults.count).text);
    SAY(text->remedy,
        "Allocate them once%s and keep them, or have glibc's malloc keep them: " KEEPING_TUNABLES,
        site && site->file ? phrase(" (now at %s)", source_text(site).text).text : "");
}

static void explain_scattered(const struct stallmap_profile *profile, const struct advice *advice,
                              struct advice_text *text)
{
    const struct object *object = advice->object;
    const struct type *element = object->type ? element_of(object->type) : NULL;
    bool has_huge_pages = huge_page_share(object) > 0.5;
    const char *before_last = has_huge_pages ? "or " : "",
               *huge_pages = has_huge_pages ? "" : ", or use huge pages";

    SAY(text->evidence, "%s %s all over %s of %s%s, %s of the %s%s.",
        name_text(advice->walk.use->key.location->own->function).text,
        advice->walk.by_stores ? "writes" : "reads", size_text(object->behaviour.footprint).text,
        data_name(object).text, and_others(advice->walk.others, "member").text, own_share_text(advice).text,
        share_noun(profile), queued_text(advice).text);
    if (object->blocks >= MANY_BLOCKS && !object->pool)
        SAY(text->remedy,
            "Its %s blocks were allocated one by one: keep them in one array or pool, or use a flatter "
            "structure.",
            count_text(object->blocks).text);
    else if (advice->walk.by_stores)
        SAY(text->remedy,
            "Sort or bucket the writes so that neighbours come together, %sprefetch their lines%s.",
            before_last, huge_pages);
    else
        SAY(text->remedy,
            "Prefetch or batch the reads where their addresses are known ahead, %sshrink the %selements%s.",
            before_last,
            element && element->size > 1 && !object->pool ? phrase("%" PRIu64 "-byte ", element->size).text
                                                          : "",
            huge_pages);
}

static void explain_bandwidth(const struct stallmap_profile *profile, const struct advice *advice,
                              struct advice_text *text)
{

    SAY(text->evidence,
        "%s sweeps %s%s for %s of the %s at %s, which is about the limit: `doctor` measured %s for %s.",
        name_text(advice->sweep.location->own->function).text, data_name(advice->object).text,
        and_others(advice->sweep.objects - 1, "array").text, percent_text(advice->share).text,
        share_noun(profile), speed_text(advice->sweep.bytes_per_second).text,
        speed_text(advice->sweep.limit).text, counted(advice->object->sweepers, "thread").text);
    SAY(text->remedy,
        "Move fewer bytes: use smaller types, fuse the passes, or work in blocks that fit a cache.");
}

static struct short_text caller_text(const struct stallmap_profile *profile, const struct advice *advice,
                                     const char *preposition)
{
    const struct frame *own = advice->caller.hottest->own;
    if (own->library)
        return NO_TEXT;
    double share = time_share(profile, advice->caller.weight);
    return phrase(", %s %s %s%s", share > 0.9 * advice->share ? "nearly all" : percent_text(share).text,
                  preposition, name_text(own->function).text,
                  own->file ? phrase(" (%s)", source_text(own).text).text : "");
}

static void explain_allocator(const struct stallmap_profile *profile, const struct advice *advice,
                              struct advice_text *text)
{
    SAY(text->evidence, "The allocator takes %s of the %s%s.", percent_text(advice->share).text,
        share_noun(profile), caller_text(profile, advice, "for").text);
    SAY(text->remedy,
        "Reuse the blocks, reserve room ahead or take them from a pool; or link a faster allocator.");
}

static void explain_spinning(const struct stallmap_profile *profile, const struct advice *advice,
                             struct advice_text *text)
{
    const char *module = file_name_of(advice->caller.hottest->module);
    bool openmp =
        starts_with(module, "libgomp") || starts_with(module, "libomp") || starts_with(module, "libiomp");
    SAY(text->evidence, "Threads spin %sfor %s of the %s%s.",
        openmp ? "in OpenMP, waiting for each other, " : "while they wait, ",
        percent_text(advice->share).text, share_noun(profile), caller_text(profile, advice, "in").text);
    SAY(text->remedy, "%s",
        openmp ? "Even out their work, or use fewer threads. OMP_WAIT_POLICY=passive only frees the CPUs."
               : "Hold the lock for less time, give each thread its own, or sleep instead of spinning.");
}

static const struct {
    const char *name;
    void (*explain)(const struct stallmap_profile *profile, const struct advice *advice,
                    struct advice_text *text);
} kinds[ADVICE_KINDS] = {
    [ADVICE_FALSE_SHARING] = {"false-sharing", explain_sharing},
    [ADVICE_TRUE_SHARING] = {"true-sharing", explain_sharing},
    [ADVICE_FIELD_ORDER] = {"field-order", explain_field_order},
    [ADVICE_POINTER_CHASE] = {"pointer-chase", explain_walk},
    [ADVICE_STRIDE] = {"stride", explain_walk},
    [ADVICE_REMOTE] = {"remote", explain_remote},
    [ADVICE_PAGE_FAULTS] = {"page-faults", explain_faults},
    [ADVICE_SCATTERED] = {"scattered", explain_scattered},
    [ADVICE_BANDWIDTH] = {"bandwidth", explain_bandwidth},
    [ADVICE_ALLOCATOR] = {"allocator", explain_allocator},
    [ADVICE_SPINNING] = {"spinning", explain_spinning},
};

size_t advice_shown(const struct stallmap_profile *profile, size_t rows)
{
    return MIN(profile->advice.count, MAX(rows, USUAL_ADVICE));
}

const char *advice_kind_name(enum advice_kind kind)
{
    return kinds[kind].name;
}

bool have_one_remedy(const struct advice *one, const struct advice *other)
{
    return one->kind == ADVICE_SCATTERED && other->kind == ADVICE_SCATTERED &&
           (one->object->blocks >= MANY_BLOCKS) == (other->object->blocks >= MANY_BLOCKS);
}

struct advice_text advice_text(const struct stallmap_profile *profile, const struct advice *advice)
{
    struct advice_text text;
    kinds[advice->kind].explain(profile, advice, &text);
    return text;
}
