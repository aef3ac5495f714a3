#include "analyze/sharing.h"

enum { CACHE_SLOTS = 1 << 13, WAITING_MAX = 1 << 16 };

#define WINDOW_MIN (4 * MILLISECOND)
#define WINDOW_MAX (20 * MILLISECOND)
/* A watchpoint also catches a thread that touches the line too rarely to slow anyone. Its hits count only
 * when they follow each other this closely. */
#define FREQUENT (MILLISECOND / 4)
/* How long before and after a meeting a line's samples count as contended. */
#define AROUND (SECOND / 2)

/* The caches are direct-mapped: forgetting a line can only lose a meeting, and hot lines come straight back.
 */
struct latest_on_line {
    struct line_key line;
    const struct profile_thread *thread;
    uint64_t time, write_time;
    uint32_t cpu;
};

struct latest_by_thread {
    uint64_t hash, time, hit_time;
};

struct waiting {
    uint64_t time;
    struct sharing_side side;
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
    struct waiting waiting[WAITING_MAX];
    uint64_t first_waiting, next_waiting;
    struct table proven, sides, meetings;
};

struct sharing *sharing_new(uint64_t line_size)
{
    struct sharing *sharing = calloc(1, sizeof *sharing);
    if (sharing) {
        sharing->line_size = line_size;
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
    free(sharing);
}

void sharing_begin_input(struct sharing *sharing, size_t input, const struct run_entry *run)
{
    /* Signals come at the kernel's tick, whatever was asked for. */
    uint64_t period = run->method == STALLMAP_METHOD_SIGNAL ? 4 * MILLISECOND
                      : run->frequency                      ? SECOND / run->frequency
                                                            : 0;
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

static bool look_for_meeting(struct sharing *sharing, const struct sharing_side_key *access,
                             const struct sample_entry *entry, bool is_watch_hit)
{
    uint64_t hash = hash_bytes(&access->line, sizeof access->line), now = entry->time;
    uint64_t own_hash = hash ^ hash_bytes(&access->thread->tid, sizeof access->thread->tid);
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
    if (memcmp(&latest->line, &access->line, sizeof latest->line) != 0)
        *latest = (struct latest_on_line){.line = access->line};
    if (access->write)
        latest->write_time = now;
    const struct profile_thread *other = latest->thread != access->thread ? latest->thread : NULL;
    bool elsewhere = latest->cpu != entry->cpu || entry->cpu == STALLMAP_NO_CPU;
    bool came_back = own->time && latest->time >= own->time && now - own->time <= sharing->window;
    bool met =
        other && elsewhere && came_back && latest->write_time && now - latest->write_time <= sharing->window;
    own->time = latest->time = now;
    latest->thread = access->thread;
    latest->cpu = entry->cpu;
    if (met || entry->flags & STALLMAP_SAMPLE_HITM)
        return record_meeting(sharing, access->line, access->thread, met ? other : NULL, now);
    return true;
}

static bool release_oldest(struct sharing *sharing)
{
    const struct waiting *oldest = &sharing->waiting[sharing->first_waiting++ % WAITING_MAX];
    const struct proven_line *proven = table_find(&sharing->proven, &oldest->side.key.line);
    if (!proven || proven->last_meeting + AROUND < oldest->time)
        return true;
    bool added;
    struct sharing_side *side = table_get(&sharing->sides, &oldest->side.key, &added);
    if (side && added) {
        *side = oldest->side;
    } else if (side) {
        /* A waiting thread's locals get their names only once it has been seen to wait. */
        if (oldest->side.reading) {
            side->reading = oldest->side.reading;
            side->offset = oldest->side.offset;
            side->extent = oldest->side.extent;
        }
        side->samples += oldest->side.samples;
        side->hits += oldest->side.hits;
        side->hitm += oldest->side.hitm;
    }
    return side;
}

bool sharing_count(struct sharing *sharing, const struct named_sample *sample, bool is_watch_hit)
{
    const struct sample_entry *entry = sample->entry;
    if ((entry->finding != FINDING_EXACT && !entry->presumed) ||
        !(entry->flags & (STALLMAP_SAMPLE_READ | STALLMAP_SAMPLE_WRITE)))
        return true;
    while (sharing->first_waiting < sharing->next_waiting &&
           (sharing->next_waiting - sharing->first_waiting == WAITING_MAX ||
            sharing->waiting[sharing->first_waiting % WAITING_MAX].time + AROUND < entry->time))
        if (!release_oldest(sharing))
            return false;
    uint64_t position = entry->place.address - entry->place.space_base;
    struct waiting *waiting = &sharing->waiting[sharing->next_waiting++ % WAITING_MAX];
    waiting->time = entry->time;
    waiting->side = (struct sharing_side){
        .key = {{position / sharing->line_size, sharing->input << 32 | entry->place.space},
                sample->thread,
                sample->object,
                sample->location,
                (uint32_t)(position % sharing->line_size),
                (uint16_t)entry->size,
                (entry->flags & STALLMAP_SAMPLE_WRITE) != 0},
        .reading = sample->reading,
        .address = entry->place.address,
        .offset = entry->place.offset,
        .extent = entry->place.extent,
        .samples = !is_watch_hit,
        .hits = is_watch_hit,
        .hitm = (entry->flags & STALLMAP_SAMPLE_HITM) != 0,
        .locked = entry->flags & STALLMAP_SAMPLE_LOCKED,
    };
    return look_for_meeting(sharing, &waiting->side.key, entry, is_watch_hit);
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
    return judge_lines(profile, sharing->sides.rows, sharing->sides.count, sharing->meetings.rows,
                       sharing->meetings.count);
}
