#include "probe/bursts.h"

#include "machine/tasks.h"

#include <inttypes.h>

enum {
    HITS = 10,
    /* What looks like a sweep may be a short run from a random start, which only a long burst shows. */
    LONG_HITS = 64,
    BURSTS_PER_LONG_ONE = 8,
    LONG_BURSTS_PER_SECOND = 1,
    LONG_BURSTS_IN_RESERVE = 5,
    SHORT_STEP = 64,
    BURSTS_PER_SECOND = 25,
    BURSTS_IN_RESERVE = 50,
    BURSTS_AT_ONCE = 4,
    BURSTS_FOR_PATTERN = 3,
    ATTEMPTS_FOR_PATTERN = 16,
    SAMPLES_BEFORE_FIRST = 3,
    SAMPLES_BETWEEN_MAX = 40, /* for a load whose every sample depends on bursts */
    TARGETS_MAX = 1 << 14,
    NODE_BYTES = 256, /* how far into a node a link to the next one is looked for */
    UNROLLED_LINKS_MAX = 16,
    MISSED_SAMPLES_FOR_NOTE = 20,
};
#define LIFETIME (25 * MILLISECOND)
#define MISSED_SHARE_FOR_NOTE 0.2

/* An instruction on one object; or, if it loses its address, in one thread. */
struct target {
    struct target_key {
        uint32_t code, object, thread;
    } key;
    uint32_t samples, due_at, attempts, bursts, mixed_bursts;
    uint32_t overwritten; /* the samples that only a burst can name */
    uint64_t first_seen;  /* as a count of all samples */
    bool moves, sweeps;
    struct place last_hit;
};

struct burst {
    uint32_t pid, tid; /* 0 if the slot is free */
    uint64_t instruction, expires;
    int64_t displacement;
    struct burst_entry entry;
    size_t hits_wanted;
    struct place hits[LONG_HITS];
};

struct bursts {
    struct prober *prober;
    struct table targets;
    uint64_t samples;
    struct allowance allowance, long_allowance;
    struct burst running[BURSTS_AT_ONCE];
    struct resolved_sample next; /* the latest sample that wants a burst; its tid is 0 if none does */
};

struct bursts *bursts_new(struct prober *prober)
{
    struct bursts *bursts = calloc(1, sizeof *bursts);
    if (bursts) {
        bursts->prober = prober;
        bursts->targets = TABLE_OF(struct target, key);
    }
    return bursts;
}

void bursts_free(struct bursts *bursts)
{
    if (bursts)
        table_free(&bursts->targets);
    free(bursts);
}

static bool lost_its_address(const struct sample_entry *sample)
{
    return sample->finding == FINDING_OVERWRITTEN || sample->finding == FINDING_BASE_ONLY;
}

static struct target_key key_of(const struct sample_entry *sample)
{
    return lost_its_address(sample)
               ? (struct target_key){.code = sample->code, .thread = sample->thread}
               : (struct target_key){.code = sample->code, .object = sample->place.object};
}

static struct burst *running_in(struct bursts *bursts, uint32_t tid)
{
    for (size_t i = 0; i < BURSTS_AT_ONCE; i++)
        if (bursts->running[i].tid == tid)
            return &bursts->running[i];
    return NULL;
}

void bursts_see_sample(struct bursts *bursts, struct resolved_sample *sample)
{
    struct sample_entry *entry = &sample->entry;
    bursts->samples++;
    /* A breakpoint would see where each sweep of a string instruction begins, and not how it goes on. */
    if (!sample->instruction || sample->access.repeated ||
        (entry->finding != FINDING_EXACT && !lost_its_address(entry)))
        return;
    if (bursts->targets.count >= TARGETS_MAX)
        table_free(&bursts->targets);
    struct target_key key = key_of(entry);
    struct target *target = table_get(&bursts->targets, &key, NULL);
    if (!journal_check(bursts->prober->processes->journal, target))
        return;
    if (!target->samples++)
        target->first_seen = bursts->samples;
    target->overwritten += entry->finding == FINDING_OVERWRITTEN;
    bool lost = lost_its_address(entry);
    if (lost && target->bursts >= 2 && !target->moves &&
        (!entry->place.object || entry->place.object == target->last_hit.object)) {
        entry->presumed = true;
        entry->place = target->last_hit;
    }
    uint32_t enough =
        is_minor(target->samples - 1, bursts->samples - target->first_seen) ? 1 : BURSTS_FOR_PATTERN;
    bool wanted = lost || (target->bursts < enough && target->attempts < ATTEMPTS_FOR_PATTERN);
    if (wanted && target->samples >= MAX(target->due_at, SAMPLES_BEFORE_FIRST))
        bursts->next = *sample;
}

static size_t read_words(uint32_t pid, uint64_t address, uint64_t *words, size_t count)
{
    return task_read_memory((pid_t)pid, address, words, count * sizeof *words) / sizeof *words;
}

/* An unrolled walk passes several nodes between two hits of one instruction. */
static bool links_lead_to(const struct burst *burst, uint64_t from, uint64_t to)
{
    for (int link = 0; link < UNROLLED_LINKS_MAX && read_words(burst->pid, from, &from, 1); link++)
        if ((from += (uint64_t)burst->displacement) == to)
            return true;
    return false;
}

/* In a tree or list the hot access is often to a key, and a neighbouring field points to the next node. */
static bool node_points_to(const struct burst *burst, const struct place *from, uint64_t to)
{
    uint64_t words[NODE_BYTES / 8], node = from->address - (uint64_t)burst->displacement;
    uint64_t room = from->extent - (from->offset - (uint64_t)burst->displacement);
    size_t count =
        read_words(burst->pid, node, words, from->extent ? MIN(room / 8, COUNT_OF(words)) : COUNT_OF(words));
    for (size_t i = 0; i < count; i++)
        if (words[i] == to - (uint64_t)burst->displacement)
            return true;
    return false;
}

/* As in `i = next[i]`. */
static bool index_leads_to(const struct burst *burst, const struct place *from, const struct place *to)
{
    uint64_t index = 0, size = burst->entry.size;
    if ((size != 4 && size != 8) || from->object != to->object ||
        !read_words(burst->pid, from->address, &index, 1))
        return false;
    index &= size == 4 ? UINT32_MAX : UINT64_MAX;
    return index && index * size == to->offset;
}

static bool leads_to(const struct burst *burst, const struct place *from, const struct place *to)
{
    return from->address != to->address &&
           (node_points_to(burst, from, to->address) || index_leads_to(burst, from, to) ||
            (burst->entry.size == 8 && links_lead_to(burst, from->address, to->address)));
}

/* The program's memory is compared here and never stored. */
static bool follows_pointers(const struct burst *burst)
{
    size_t steps = burst->entry.hit_count - 1, followed = 0;
    for (size_t i = 0; i < steps && i - followed <= steps / 2; i++) {
        /* One instruction may walk two lists in turn. */
        const struct place *from = &burst->hits[i], *same = from + 1;
        while (same < burst->hits + steps && same->object != from->object)
            same++;
        followed += leads_to(burst, from, from + 1) || (same != from + 1 && leads_to(burst, from, same));
    }
    return followed > steps / 2;
}

static void learn_from(struct bursts *bursts, const struct burst *burst)
{
    const struct place *hits = burst->hits;
    bool moves = false, mixed = false;
    for (size_t i = 1; i < burst->entry.hit_count; i++) {
        moves |= hits[i].address != hits[0].address;
        mixed |= hits[i].object != hits[0].object;
    }
    struct target *target = table_find(
        &bursts->targets, &(struct target_key){.code = burst->entry.code, .object = hits[0].object});
    bool sweeps =
        moves && !burst->entry.follows_pointers &&
        hits[burst->entry.hit_count - 1].address - hits[0].address < burst->entry.hit_count * SHORT_STEP;
    if (target) {
        target->bursts++;
        target->sweeps = sweeps;
    }
    target = table_find(&bursts->targets,
                        &(struct target_key){.code = burst->entry.code, .thread = burst->entry.thread});
    if (!target)
        return;
    target->moves |= moves || (target->bursts && target->last_hit.address != hits[0].address);
    target->mixed_bursts += mixed;
    target->sweeps = sweeps;
    target->bursts++;
    target->last_hit = hits[0];
}

static void finish(struct bursts *bursts, struct burst *burst)
{
    burst->tid = 0;
    if (!burst->entry.hit_count)
        return;
    burst->entry.hits = burst->hits;
    burst->entry.follows_pointers = follows_pointers(burst);
    learn_from(bursts, burst);
    journal_add(bursts->prober->processes->journal, ENTRY_BURST, &burst->entry);
}

void bursts_see_hit(struct bursts *bursts, const struct resolved_sample *hit)
{
    struct burst *burst = running_in(bursts, hit->tid);
    if (!burst || hit->instruction != burst->instruction || hit->entry.finding != FINDING_EXACT)
        return;
    if (!burst->entry.hit_count) {
        burst->entry.time = hit->entry.time;
        burst->entry.cpu = hit->entry.cpu;
        burst->entry.size = hit->access.size;
        burst->entry.unroll_count = hit->access.unroll_count;
        burst->entry.unroll_spacing = hit->access.unroll_spacing;
        burst->displacement = hit->access.displacement;
    }
    burst->hits[burst->entry.hit_count++] = hit->entry.place;
    if (burst->entry.hit_count == burst->hits_wanted)
        finish(bursts, burst);
}

static void schedule_again(struct target *target)
{
    uint32_t wait = MAX(target->samples / 3, 2);
    /* Once a load is seen to move between objects, more bursts cannot name its time. */
    if (target->key.thread && target->mixed_bursts < 3)
        wait = MIN(wait, SAMPLES_BETWEEN_MAX);
    target->due_at = target->samples + wait;
    target->attempts++;
}

static void start_next(struct bursts *bursts, uint64_t now)
{
    const struct resolved_sample *next = &bursts->next;
    struct target_key key = key_of(&next->entry);
    struct target *target = table_find(&bursts->targets, &key);
    struct burst *burst = running_in(bursts, 0);
    if (!target || !burst || running_in(bursts, next->tid) ||
        now - next->entry.time > LIFETIME + bursts->prober->delay ||
        !allowance_take(&bursts->allowance, now, BURSTS_PER_SECOND, BURSTS_IN_RESERVE))
        return;
    schedule_again(target);
    bool is_long =
        target->sweeps && target->bursts % BURSTS_PER_LONG_ONE == BURSTS_FOR_PATTERN - 1 &&
        allowance_take(&bursts->long_allowance, now, LONG_BURSTS_PER_SECOND, LONG_BURSTS_IN_RESERVE);
    uint32_t hits = is_long ? LONG_HITS : HITS;
    struct breakpoint_request request = {
        .tid = next->tid,
        .kind = BREAK_ON_EXECUTE,
        .addresses = {next->instruction},
        .count = 1,
        .hits_each = hits,
        .expires = now + LIFETIME,
        .mark = SAMPLE_CODE_HIT,
    };
    if (prober_arm(bursts->prober, &request))
        *burst = (struct burst){
            .pid = next->pid,
            .tid = next->tid,
            .instruction = next->instruction,
            .expires = request.expires,
            .hits_wanted = hits,
            .entry = {.thread = next->entry.thread, .code = next->entry.code},
        };
}

void bursts_step(struct bursts *bursts, uint64_t now, uint64_t seen_until)
{
    for (size_t i = 0; i < BURSTS_AT_ONCE; i++)
        if (bursts->running[i].tid && seen_until > bursts->running[i].expires)
            finish(bursts, &bursts->running[i]);
    if (bursts->next.tid && seen_until < now)
        start_next(bursts, now);
    bursts->next.tid = 0;
}

/* A burst in one thread can name an instruction's samples in all of them. */
static uint64_t missed_samples(const struct bursts *bursts)
{
    struct table caught = {.row_size = sizeof(uint32_t), .key_size = sizeof(uint32_t)};
    TABLE_EACH (struct target, target, &bursts->targets)
        if (target->bursts)
            journal_check(bursts->prober->processes->journal, table_get(&caught, &target->key.code, NULL));
    uint64_t missed = 0;
    TABLE_EACH (struct target, target, &bursts->targets)
        missed += table_find(&caught, &target->key.code) ? 0 : target->overwritten;
    table_free(&caught);
    return missed;
}

void bursts_account(const struct bursts *bursts)
{
    uint64_t missed = missed_samples(bursts);
    if (!bursts->prober->refused && missed >= MISSED_SAMPLES_FOR_NOTE &&
        (double)missed > MISSED_SHARE_FOR_NOTE * (double)bursts->samples)
        journal_note(bursts->prober->processes->journal,
                     "%" PRIu64 " samples are at loads that overwrite their own address, and no breakpoint "
                     "was set in time to show it: record a longer run.",
                     missed);
}
