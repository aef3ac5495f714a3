/* Matches contended lines across two profiles. A line's address changes, and so may which of its objects were
 * seen, so all the lines that are linked by an object count as one finding. */
#include "analyze/diff/diff.h"

struct object_link {
    size_t leader;  /* a row whose object shares a line with this one's, + 1; 0 for none */
    size_t finding; /* in a leader: its place in the diff's list + 1 */
};

static struct object_link *leader_of(struct object_link *links, size_t row)
{
    size_t top = row;
    while (links[top].leader)
        top = links[top].leader - 1;
    if (top != row)
        links[row].leader = top + 1;
    return &links[top];
}

/* Links the line's objects. NULL if none of them has samples. */
static struct object_link *link_line(struct stallmap_diff *diff, const struct table *matches,
                                     struct object_link *links, const struct contended_line *line, int side)
{
    struct object_link *leader = NULL;
    for (size_t i = 0; i < line->side_count; i++) {
        const struct matched *matched = table_find(matches, &line->sides[i].object);
        if (!matched)
            continue;
        diff->objects.items[matched->row].contended[side] = true;
        struct object_link *own = leader_of(links, matched->row);
        if (leader && own != leader)
            own->leader = (size_t)(leader - links) + 1;
        leader = leader ?: own;
    }
    return leader;
}

/* Names the hottest access, and the next that another thread made. */
static const char *describe(struct intern_pool *pool, const struct contended_line *line)
{
    const struct side *first = line->sides, *other = first;
    while (other < first + line->side_count - 1 && other->thread == first->thread)
        other++;
    bool in_order = first->line_offset <= other->line_offset;
    struct short_text one = side_text(in_order ? first : other), two = side_text(in_order ? other : first);
    return line->is_false ? intern_format(pool, "%s and %s", one.text, two.text)
                          : intern(pool, side_text(first).text);
}

static bool add_line(struct stallmap_diff *diff, struct object_link *leader,
                     const struct contended_line *line, int side)
{
    if (!leader->finding) {
        if (!vec_push(&diff->sharing, (struct diff_sharing){.is_false = line->is_false}))
            return false;
        leader->finding = diff->sharing.count;
    }
    struct diff_sharing *finding = &diff->sharing.items[leader->finding - 1];
    sum_add(&finding->cost.samples[side], line->samples);
    if (finding->hottest[side])
        return true;
    finding->hottest[side] = line;
    return (finding->data = describe(&diff->pool, line));
}

static bool match_verdict(struct stallmap_diff *diff, const struct table *matches, bool is_false)
{
    AUTO_FREE struct object_link *links = calloc(diff->objects.count + 1, sizeof *links);
    if (!links)
        return false;
    /* Leaders are final only after the first round. */
    for (int round = 0; round < 2; round++)
        for (int side = BEFORE; side < SIDES; side++)
            VEC_EACH (line, &diff->sides[side].profile->contended) {
                struct object_link *leader =
                    line->is_false == is_false ? link_line(diff, matches, links, line, side) : NULL;
                if (leader && round && !add_line(diff, leader, line, side))
                    return false;
            }
    return true;
}

bool match_sharing(struct stallmap_diff *diff, const struct table *matches)
{
    return match_verdict(diff, matches, true) && match_verdict(diff, matches, false);
}
