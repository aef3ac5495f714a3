#include "analyze/sharing.h"

enum { CACHE_SLOTS = 1 << 13, WAITING_MIN = 1 << 8, WAITING_MAX = 1 << 16, AHEAD = 8 };
/* Past so many meetings and sides the coolest lines are dropped, but never one of the hottest. */
enum { ROWS_MAX = 1 << 16, LINES_KEPT = 1024 };

#define WINDOW_MIN (4 * MILLISECOND)
#define WINDOW_MAX (20 * MILLISECOND)
/* A watchpoint also catches a thread that touches the line too rarely to slow anyone. Its hits count only
 * when they follow each other this closely. */
#define FREQUENT (MILLISECOND / 4)
/* How long before and after a meeting a line's samples count as contended. */
#define AROUND (SECOND / 2)

/* These two are kept in direct-mapped caches. Forgetting a line can only lose one meeting. */
struct latest_on_line {
    struct line_key line;
    const struct profile_thread *thread;
    uint64_t time, write_time;
    uint32_t cpu;
};

struct latest_by_thread {
    uint64_t hash, time, hit_time;
};

/* Small, since every access passes through one. */
struct waiting {
    uint64_t time, position, address, offset, extent;
    struct profile_thread *thread;
    const struct object *object;
    const struct location *location;
    const struct reading *reading;
    double weight; /* 0 if it adds nothing to shares */
    uint32_t space;
    uint16_t size;
    uint8_t flags; /* the low ones of enum stallmap_sample_flag */
    bool is_watch_hit;
};

struct proven_line {
    struct line_key line;
    uint64_t last_meeting;
};

struct sharing {
    uint64_t line_size, window, input;
    struct latest_on_line on_line[CACHE_SLOTS];
    struct latest_by_thread by_thread[CACHE_SLOTS];
    /* Accesses wait here until the meetings after them are known. */
    struct waiting *waiting;
    uint64_t first_waiting, next_waiting, waiting_room;
    struct table proven, sides, meetings;
    size_t rows_max;
    bool has_dropped;
};

struct sharing *sharing_new(uint64_t line_size)
{
    struct sharing *sharing = calloc(1, sizeof *sharing);
    if (sharing) {
        sharing->line_size = line_size;
        sharing->rows_max = ROWS_MAX;
        sharing->proven = TABLE_OF(struct proven_line, line);
        sharing->sides = TABLE_OF(struct sharing_side, key);
        sharing->meetings = TABLE_OF(struct meeting, key);
    }
    return sharing;
}

void sharing_free(struct sharing *sharing)
{
    if (!sharing)
        return;
    table_free(&sharing->proven);
    table_free(&sharing->sides);
    table_free(&sharing->meetings);
    free(sharing->waiting);
    free(sharing);
}

void sharing_begin_input(struct sharing *sharing, size_t input, uint64_t period)
{
    sharing->window = MIN(MAX(period * 7 / 2, WINDOW_MIN), WINDOW_MAX);
    sharing->input = input;
}

static bool record_meeting(struct sharing *sharing, struct line_key line, const struct profile_thread *one,
                           const struct profile_thread *other, uint64_t time)
{
    bool in_order = !other || one->tid < other->tid;
    struct meeting_key key = {line, {in_order ? one : other, in_order ? other : one}};
    struct meeting *meeting = table_get(&sharing->meetings, &key, NULL);
    struct proven_line *proven = table_get(&sharing->proven, &line, NULL);
    if (!meeting || !proven)
        return false;
    meeting->count++;
    proven->last_meeting = time;
    return true;
}

static uint64_t hash_with_thread(uint64_t line_hash, const struct profile_thread *thread)
{
    return line_hash ^ hash_bytes(&thread->tid, sizeof thread->tid);
}

static bool look_for_meeting(struct sharing *sharing, struct line_key line, const struct named_sample *sample,
                             bool is_watch_hit)
{
    const struct sample_entry *entry = sample->entry;
    uint64_t hash = hash_bytes(&line, sizeof line), now = entry->time;
    uint64_t own_hash = hash_with_thread(hash, sample->thread);
    struct latest_by_thread *own = &sharing->by_thread[own_hash % CACHE_SLOTS];
    if (own->hash != own_hash)
        *own = (struct latest_by_thread){.hash = own_hash};
    if (is_watch_hit) {
        bool frequent = now - own->hit_time <= FREQUENT;
        own->hit_time = now;
        if (!frequent)
            return true;
    }
    struct latest_on_line *latest = &sharing->on_line[hash % CACHE_SLOTS];
    if (!keys_equal(&latest->line, &line, sizeof line))
        *latest = (struct latest_on_line){.line = line};
    if (entry->flags & STALLMAP_SAMPLE_WRITE)
        latest->write_time = now;
    const struct profile_thread *other = latest->thread != sample->thread ? latest->thread : NULL;
    bool elsewhere = latest->cpu != entry->cpu || entry->cpu == STALLMAP_NO_CPU;
    bool came_back = own->time && latest->time >= own->time && now - own->time <= sharing->window;
    bool met =
        other && elsewhere && came_back && latest->write_time && now - latest->write_time <= sharing->window;
    own->time = latest->time = now;
    latest->thread = sample->thread;
    latest->cpu = entry->cpu;
    if (met || entry->flags & STALLMAP_SAMPLE_HITM)
        return record_meeting(sharing, line, sample->thread, met ? other : NULL, now);
    return true;
}

static struct waiting *waiting_at(const struct sharing *sharing, uint64_t index)
{
    return &sharing->waiting[index & (sharing->waiting_room - 1)];
}

static struct line_key line_of(const struct sharing *sharing, uint64_t position, uint32_t space)
{
    return (struct line_key){position >> __builtin_ctzll(sharing->line_size), sharing->input << 32 | space};
}

static bool release_oldest(struct sharing *sharing)
{
    const struct waiting *oldest = waiting_at(sharing, sharing->first_waiting++);
    __builtin_prefetch(waiting_at(sharing, sharing->first_waiting + AHEAD));
    if (!sharing->proven.count)
        return true;
    struct line_key line = line_of(sharing, oldest->position, oldest->space);
    const struct proven_line *proven = TABLE_FIND(&sharing->proven, &line);
    if (!proven || proven->last_meeting + AROUND < oldest->time)
        return true;
    struct sharing_side_key key = {line,
                                   oldest->thread,
                                   oldest->object,
                                   oldest->location,
                                   (uint32_t)(oldest->position & (sharing->line_size - 1)),
                                   oldest->size,
                                   (oldest->flags & STALLMAP_SAMPLE_WRITE) != 0};
    struct sharing_side *side = TABLE_GET(&sharing->sides, &key);
    if (!side)
        return false;
    /* The first samples can come before their variable is known, as on the stack of a waiting thread. */
    if (!side->seen || (!side->reading && oldest->reading)) {
        side->reading = oldest->reading;
        side->address = oldest->address;
        side->offset = oldest->offset;
        side->extent = oldest->extent;
        side->locked = oldest->flags & STALLMAP_SAMPLE_LOCKED;
    }
    side->seen++;
    sum_add(&side->samples, (struct sample_sum){oldest->weight > 0, oldest->weight});
    side->hits += oldest->is_watch_hit;
    side->hitm += (oldest->flags & STALLMAP_SAMPLE_HITM) != 0;
    return true;
}

/* The ring is kept no larger than the rate of samples needs, so that it stays in a cache. */
static bool make_room(struct sharing *sharing, uint64_t now)
{
    while (sharing->first_waiting < sharing->next_waiting &&
           (sharing->next_waiting - sharing->first_waiting == WAITING_MAX ||
            waiting_at(sharing, sharing->first_waiting)->time + AROUND < now))
        if (!release_oldest(sharing))
            return false;
    if (sharing->next_waiting - sharing->first_waiting < sharing->waiting_room)
        return true;
    uint64_t room = MAX(2 * sharing->waiting_room, WAITING_MIN);
    struct waiting *larger = malloc(room * sizeof *larger);
    if (!larger)
        return false;
    for (uint64_t i = sharing->first_waiting; i < sharing->next_waiting; i++)
        larger[i & (room - 1)] = *waiting_at(sharing, i);
    free(sharing->waiting);
    sharing->waiting = larger;
    sharing->waiting_room = room;
    return true;
}

struct line_evidence {
    struct line_key line;
    uint64_t evidence, rows;
};

static int by_evidence(const void *a, const void *b)
{
    const struct line_evidence *left = a, *right = b;
    return COMPARE(right->evidence, left->evidence);
}

static bool add_evidence(struct table *lines, const struct line_key *key, uint64_t evidence)
{
    struct line_evidence *line = TABLE_GET(lines, key);
    if (line) {
        line->evidence += evidence;
        line->rows++;
    }
    return line;
}

/* Every table here has rows that begin with their line. */
static void keep_rows_of(const struct table *lines, struct table *table)
{
    char *rows = table->rows;
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++)
        if (table_find(lines, rows + i * table->row_size))
            memmove(rows + kept++ * table->row_size, rows + i * table->row_size, table->row_size);
    table_keep_first(table, kept);
}

/* A line that comes back starts again from nothing. */
static bool drop_cool_lines(struct sharing *sharing)
{
    struct table lines = TABLE_OF(struct line_evidence, line);
    bool fits = true;
    TABLE_EACH (struct meeting, meeting, &sharing->meetings)
        fits = fits && add_evidence(&lines, &meeting->key.line, meeting->count);
    TABLE_EACH (struct sharing_side, side, &sharing->sides)
        fits = fits && add_evidence(&lines, &side->key.line, side->seen);
    if (fits) {
        const struct line_evidence *hottest = lines.rows;
        size_t kept = 0, rows = 0;
        table_sort_rows(&lines, by_evidence);
        while (kept < lines.count && (kept < LINES_KEPT || rows < ROWS_MAX / 2))
            rows += hottest[kept++].rows;
        sharing->has_dropped |= kept < lines.count;
        sharing->rows_max = MAX(ROWS_MAX, 2 * rows);
        table_keep_first(&lines, kept);
        keep_rows_of(&lines, &sharing->meetings);
        keep_rows_of(&lines, &sharing->sides);
        keep_rows_of(&lines, &sharing->proven);
    }
    table_free(&lines);
    return fits;
}

void sharing_prefetch(const struct sharing *sharing, const struct named_sample *sample)
{
    const struct place *place = &sample->entry->place;
    struct line_key line = line_of(sharing, place->address - place->space_base, place->space);
    uint64_t hash = hash_bytes(&line, sizeof line);
    prefetch_bytes(&sharing->on_line[hash % CACHE_SLOTS], sizeof *sharing->on_line);
    prefetch_bytes(&sharing->by_thread[hash_with_thread(hash, sample->thread) % CACHE_SLOTS],
                   sizeof *sharing->by_thread);
}

bool sharing_count(struct sharing *sharing, const struct named_sample *sample, bool is_watch_hit)
{
    const struct sample_entry *entry = sample->entry;
    if ((entry->finding != FINDING_EXACT && !entry->presumed) ||
        !(entry->flags & (STALLMAP_SAMPLE_READ | STALLMAP_SAMPLE_WRITE)))
        return true;
    if (!make_room(sharing, entry->time) ||
        (sharing->meetings.count + sharing->sides.count > sharing->rows_max && !drop_cool_lines(sharing)))
        return false;
    uint64_t position = entry->place.address - entry->place.space_base;
    const char *soon = (const char *)waiting_at(sharing, sharing->next_waiting + AHEAD);
    __builtin_prefetch(soon, 1, 0);
    __builtin_prefetch(soon + 64, 1, 0);
    *waiting_at(sharing, sharing->next_waiting++) = (struct waiting){
        .time = entry->time,
        .position = position,
        .address = entry->place.address,
        .offset = entry->place.offset,
        .extent = entry->place.extent,
        .thread = sample->thread,
        .object = sample->object,
        .location = sample->location,
        .reading = sample->reading,
        .weight = sample->sum.weight,
        .space = entry->place.space,
        .size = (uint16_t)entry->size,
        .flags = (uint8_t)entry->flags,
        .is_watch_hit = is_watch_hit,
    };
    return look_for_meeting(sharing, line_of(sharing, position, entry->place.space), sample, is_watch_hit);
}

bool sharing_end_input(struct sharing *sharing)
{
    while (sharing->first_waiting < sharing->next_waiting)
        if (!release_oldest(sharing))
            return false;
    sharing->first_waiting = sharing->next_waiting = 0;
    table_free(&sharing->proven);
    return true;
}

bool sharing_finish(struct sharing *sharing, struct stallmap_profile *profile)
{
    if (sharing->has_dropped &&
        !vec_push(&profile->notes,
                  "Threads met on too many cache lines to keep all: the coolest are left out."))
        return false;
    return judge_lines(profile, sharing->sides.rows, sharing->sides.count, sharing->meetings.rows,
                       sharing->meetings.count);
}
