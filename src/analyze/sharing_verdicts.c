/* Tells false sharing from true, line by line. */
#include "analyze/layout.h"
#include "analyze/sharing.h"

enum {
    MEETINGS_FOR_PROOF = 3,
    /* Bytes with under one in so many of a thread's accesses, such as a total read once, decide nothing. */
    RARE_ACCESS = 50,
    MASK_WORDS = 4, /* a bit for each byte of the longest line */
};

enum verdict { VERDICT_NONE, VERDICT_FALSE, VERDICT_TRUE };

/* One thread on the line in hand. */
struct line_thread {
    const struct profile_thread *thread;
    uint64_t evidence;
    uint64_t touched[MASK_WORDS], written[MASK_WORDS];
    uint64_t meetings[VERDICT_TRUE + 1];
};

struct judged_line {
    struct stallmap_profile *profile;
    struct table threads, pairs;
    struct sharing_side *sides;
    size_t side_count;
};

static int compare_lines(const struct line_key *a, const struct line_key *b)
{
    return COMPARE(a->space, b->space) ?: COMPARE(a->number, b->number);
}

static int by_meeting_line(const void *a, const void *b)
{
    return compare_lines(&((const struct meeting *)a)->key.line, &((const struct meeting *)b)->key.line);
}

/* Equal accesses by different instructions end up side by side: writes first, and of those the hottest. */
static int by_line_then_access(const void *left, const void *right)
{
    const struct sharing_side *a = left, *b = right;
    int order = compare_lines(&a->key.line, &b->key.line) ?: COMPARE(a->key.thread->tid, b->key.thread->tid);
    order = order ?: COMPARE(a->key.line_offset, b->key.line_offset);
    order = order ?: COMPARE(b->key.write, a->key.write);
    order = order ?: compare_heat(a->samples, b->samples);
    return order ?: COMPARE(b->hits, a->hits);
}

static int by_side_heat(const void *left, const void *right)
{
    const struct side *a = left, *b = right;
    int order = COMPARE(b->samples, a->samples) ?: COMPARE(b->hits, a->hits);
    return order ?: COMPARE(a->thread->tid, b->thread->tid);
}

static bool gather_threads(struct judged_line *line)
{
    table_free(&line->threads);

    ARRAY_EACH (side, line->sides, line->side_count) {
        struct line_thread *own = table_get(&line->threads, &side->key.thread, NULL);
        if (!own)
            return false;
        own->evidence += side->seen;
    }
    ARRAY_EACH (side, line->sides, line->side_count) {
        struct line_thread *own = table_find(&line->threads, &side->key.thread);
        /* Hits are rationed, so a few of them say as much as many samples. */
        if (side->seen * RARE_ACCESS < own->evidence && side->hits < MEETINGS_FOR_PROOF * 2)
            continue;
        uint64_t last = MIN(side->key.line_offset + MAX(side->key.size, 1u), line->profile->run.line_size);
        for (uint64_t byte = side->key.line_offset; byte < last; byte++) {
            own->touched[byte / 64] |= UINT64_C(1) << byte % 64;
            own->written[byte / 64] |= (uint64_t)side->key.write << byte % 64;
        }
    }
    return true;
}

/* `modified` says that hardware saw the line come from another core's cache, so somebody wrote it. */
static enum verdict judge_pair(const struct line_thread *a, const struct line_thread *b, bool modified)
{
    bool writes = false, overlap = false;
    for (size_t i = 0; i < MASK_WORDS; i++) {
        if ((a->written[i] & b->touched[i]) | (b->written[i] & a->touched[i]))
            return VERDICT_TRUE;
        writes |= a->written[i] | b->written[i];
        overlap |= a->touched[i] & b->touched[i];
    }
    if (writes)
        return VERDICT_FALSE;
    return !modified ? VERDICT_NONE : overlap ? VERDICT_TRUE : VERDICT_FALSE;
}

static bool add_pair(struct judged_line *line, struct line_thread *a, struct line_thread *b, uint64_t count,
                     bool modified)
{
    enum verdict verdict = judge_pair(a, b, modified);
    if (!verdict)
        return true;
    a->meetings[verdict] += count;
    b->meetings[verdict] += count;
    bool in_order = a->thread->tid < b->thread->tid;
    struct thread_pair *pair =
        table_get(&line->pairs,
                  &(struct thread_pair_key){(in_order ? a : b)->thread, (in_order ? b : a)->thread}, NULL);
    if (pair)
        *(verdict == VERDICT_TRUE ? &pair->true_meetings : &pair->false_meetings) += count;
    return pair;
}

/* Hardware does not say whose cache held the line: take the busiest other thread, a writer if there is one.
 */
static struct line_thread *likeliest_partner(const struct judged_line *line, const struct line_thread *first)
{
    struct line_thread *best = NULL;
    bool best_writes = false;
    TABLE_EACH (struct line_thread, other, &line->threads) {
        bool writes = memcmp(other->written, (uint64_t[MASK_WORDS]){0}, sizeof other->written) != 0;
        if (other != first &&
            (!best || (writes != best_writes ? writes : other->evidence > best->evidence))) {
            best = other;
            best_writes = writes;
        }
    }
    return best;
}

static bool judge_meetings(struct judged_line *line, const struct meeting *meetings, size_t count)
{
    ARRAY_EACH (meeting, meetings, count) {
        const struct thread_pair_key *threads = &meeting->key.threads;
        struct line_thread *a = table_find(&line->threads, &threads->first);
        struct line_thread *b =
            threads->second ? table_find(&line->threads, &threads->second) : likeliest_partner(line, a);
        if (a && b && !add_pair(line, a, b, meeting->count, !threads->second))
            return false;
    }
    return true;
}

/* A thread that truly shares a line needs all of it anyway, as with the other words of a mutex. */
static enum verdict verdict_of(const uint64_t meetings[VERDICT_TRUE + 1])
{
    uint64_t truly = meetings[VERDICT_TRUE], falsely = meetings[VERDICT_FALSE];
    return !truly && !falsely ? VERDICT_NONE : truly * 3 >= falsely ? VERDICT_TRUE : VERDICT_FALSE;
}

static bool describe_side(struct stallmap_profile *profile, const struct sharing_side *seen,
                          struct side *side)
{
    *side = (struct side){
        .thread = seen->key.thread,
        .object = seen->key.object,
        .location = seen->key.location,
        .offset = seen->offset,
        .line_offset = seen->key.line_offset,
        .size = seen->key.size,
        .write = seen->key.write,
        .locked = seen->locked,
    };
    struct leaf leaf;
    if (!seen->reading || !leaf_at(seen->reading, seen->offset, seen->key.size, seen->extent, &leaf))
        return true;
    return (side->path = intern(&profile->pool, leaf.path)) &&
           (!*leaf.name || (side->field = intern(&profile->pool, leaf.name)));
}

static bool are_named_alike(const struct object *a, const struct object *b)
{
    return a->kind == STALLMAP_OBJECT_HEAP && a->extent &&
           (a == b || (a->variable && a->variable == b->variable));
}

/* In the order of their addresses. */
static void number_blocks(struct side *sides, size_t count)
{
    enum { STARTS_MAX = 64 };
    ARRAY_EACH (side, sides, count) {
        int64_t starts[STARTS_MAX];
        size_t found = 0, before = 0;
        for (const struct side *other = sides; other < sides + count && found < STARTS_MAX; other++) {
            size_t at = 0;
            while (at < found && starts[at] != block_start(other))
                at++;
            if (at == found && are_named_alike(side->object, other->object)) {
                starts[found++] = block_start(other);
                before += block_start(other) < block_start(side);
            }
        }
        side->block = found > 1 ? (uint32_t)before + 1 : 0;
    }
}

/* Lists the threads that met with this verdict. The `leading` one also takes the time of those that were seen
 * to meet nobody, which on a line fought over by many threads is a matter of chance. */
static bool add_finding(struct judged_line *line, enum verdict verdict, uint64_t meetings, bool leading)
{
    struct stallmap_profile *profile = line->profile;
    struct side *sides = arena_array(&profile->arena, line->side_count, sizeof *sides), *last = NULL;
    if (!sides)
        return false;
    struct contended_line found = {
        .is_false = verdict == VERDICT_FALSE, .meetings = meetings, .sides = sides};
    ARRAY_EACH (seen, line->sides, line->side_count) {
        const struct line_thread *own = table_find(&line->threads, &seen->key.thread);
        bool its_time = verdict_of(own->meetings) ? verdict_of(own->meetings) == verdict : leading;
        if (its_time)
            sum_add(&found.samples, seen->samples);
        found.hitm += its_time ? seen->hitm : 0;
        if (!own->meetings[verdict])
            continue;
        bool same_thread = last && last->thread == seen->key.thread;
        /* A thread that both reads and writes a field is one side, a writer. */
        if (!same_thread || last->line_offset != seen->key.line_offset) {
            found.thread_count += !same_thread;
            if (!describe_side(profile, seen, last = &sides[found.side_count++]))
                return false;
        }
        last->samples += seen->seen - seen->hits;
        last->hits += seen->hits;
        found.address = seen->address - seen->key.line_offset;
        seen->key.thread->contends = true;
    }
    number_blocks(sides, found.side_count);
    qsort(sides, found.side_count, sizeof *sides, by_side_heat);
    return !found.samples.count || vec_push(&profile->contended, found);
}

static bool judge_line(struct judged_line *line, const struct meeting *meetings, size_t count)
{
    uint64_t total = 0, by_verdict[VERDICT_TRUE + 1] = {0};
    for (size_t i = 0; i < count; i++)
        total += meetings[i].count;
    if (total < MEETINGS_FOR_PROOF)
        return true;
    if (!gather_threads(line) || !judge_meetings(line, meetings, count))
        return false;
    TABLE_EACH (struct line_thread, own, &line->threads)
        for (enum verdict verdict = VERDICT_FALSE; verdict <= VERDICT_TRUE; verdict++)
            by_verdict[verdict] += own->meetings[verdict];

    for (enum verdict verdict = VERDICT_FALSE; verdict <= VERDICT_TRUE; verdict++)
        if (by_verdict[verdict] / 2 >= MEETINGS_FOR_PROOF &&
            !add_finding(line, verdict, by_verdict[verdict] / 2, verdict == verdict_of(by_verdict)))
            return false;
    return true;
}

static int by_line_heat(const void *left, const void *right)
{
    const struct contended_line *a = left, *b = right;
    return compare_heat(a->samples, b->samples) ?: COMPARE(a->address, b->address);
}

static int by_pair_heat(const void *left, const void *right)
{
    const struct thread_pair *a = left, *b = right;
    return COMPARE(b->false_meetings + b->true_meetings, a->false_meetings + a->true_meetings);
}

bool judge_lines(struct stallmap_profile *profile, struct sharing_side *sides, size_t side_count,
                 struct meeting *meetings, size_t meeting_count)
{
    if (!side_count || !meeting_count)
        return true;
    qsort(sides, side_count, sizeof *sides, by_line_then_access);
    qsort(meetings, meeting_count, sizeof *meetings, by_meeting_line);
    struct judged_line line = {profile, TABLE_OF(struct line_thread, thread),
                               TABLE_OF(struct thread_pair, key), sides, 0};
    bool fits = true;
    for (size_t first = 0, end; fits && first < meeting_count; first = end) {
        const struct line_key *key = &meetings[first].key.line;
        for (end = first + 1; end < meeting_count && !compare_lines(&meetings[end].key.line, key);)
            end++;
        line.sides += line.side_count;
        for (line.side_count = 0; line.sides + line.side_count < sides + side_count &&
                                  !compare_lines(&line.sides[line.side_count].key.line, key);)
            line.side_count++;
        fits = judge_line(&line, meetings + first, end - first);
    }
    fits = fits && vec_append(&profile->pairs, line.pairs.rows, line.pairs.count);
    table_free(&line.threads);
    table_free(&line.pairs);
    vec_sort(&profile->contended, by_line_heat);
    vec_sort(&profile->pairs, by_pair_heat);
    return fits;
}
