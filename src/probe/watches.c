#include "probe/watches.h"

enum {
    WORD = 8, /* what one debug register covers */
    /* A line with 1% of the samples then keeps its slot, although scattered accesses keep colliding with it.
     */
    LINE_SLOTS = 1024,
    SAMPLES_PER_ROUND = 3, /* two samples on one line can be chance */
    /* Enough rounds without a pause to pass twice over the words of a 64-byte line. */
    QUICK_ROUNDS = 2 * (64 / WORD) / BREAKPOINTS_PER_THREAD,
    /* Once a partner is known, one register stays on its word, and its accesses are wanted several times. */
    QUICK_ROUNDS_CONTENDED = 3 * QUICK_ROUNDS,
    ROUNDS_TO_CONFIRM = 4,            /* the analysis wants three meetings, and a round can miss */
    SUSPECT_ADVANTAGE = QUICK_ROUNDS, /* a suspect gets its quick rounds before another line gets its first */
    /* A round interrupts a partner for up to 4 registers x 3 hits x 10 us, and as long again to arm them. Ten
     * a second therefore cost it about 0.25%. */
    OWN_HITS = 2,
    PARTNER_HITS = 3,
    ROUNDS_PER_SECOND = 10,
    ROUNDS_IN_RESERVE = 3 * ROUNDS_PER_SECOND, /* so that a run of a fraction of a second is examined too */
    MINOR_ROUNDS_PER_SECOND = ROUNDS_PER_SECOND / 10,
    PARTNERS_PER_ROUND = 3, /* with the sampled thread, a quarter of the pool of breakpoints */
    THREADS_COUNTED_MAX = 1 << 16,
    THREADS_FOR_NOTE = 8, /* fewer unwatched ones are usual: helpers that run alone */
};
/* Two of the recorder's 10 ms steps and some slack: a thread sampled since then is probably still running. */
#define RECENTLY (25 * MILLISECOND)
/* Stages follow each other at the recorder's hurried pace of a millisecond, and should overlap. */
#define STAGE_LIFETIME (2 * MILLISECOND)
/* A line that is known to be contended then takes at most two thirds of the rounds. */
#define CONTENDED_INTERVAL (3 * SECOND / ROUNDS_PER_SECOND / 2)
/* The pause after quiet rounds doubles up to this, so that sharing which begins later is still found. */
#define QUIET_INTERVAL_MAX (2 * SECOND)

enum stage { STAGE_IDLE, STAGE_OWN_BEFORE, STAGE_PARTNERS, STAGE_OWN_AFTER };

struct visit {
    uint32_t tid, word;
};

struct line {
    uint64_t number;
    uint32_t space;
    uint32_t weight; /* falls when other lines want the slot, so scattered accesses never build up */
    uint32_t samples_since_round, rounds, quiet_rounds;
    uint32_t watched_for; /* the sampled thread of the latest round */
    uint32_t next_word, confirming_rounds;
    struct visit visits[2]; /* of the last two threads seen here, latest first */
    bool has_partner, written;
    uint64_t due;
    uint64_t first_seen; /* as a count of all samples */
};

struct runner {
    uint32_t pid, tid;
    uint64_t time;
};

struct thread_row {
    uint32_t tid;
    bool watched;
};

struct watches {
    struct prober *prober;
    uint64_t line_size;
    struct line lines[LINE_SLOTS];
    VEC(struct runner) runners; /* the thread last sampled on each CPU */
    size_t next_cpu;
    struct table threads;
    uint64_t samples;
    struct allowance allowance, minor_allowance;
    struct resolved_sample next, round; /* the samples that ask for a round, and that began this one */
    uint32_t next_rank;
    enum stage stage;
    uint64_t stage_due;
    bool had_company, found_partner; /* at any time; in the latest round */
};

struct watches *watches_new(struct prober *prober, uint64_t line_size)
{
    struct watches *watches = calloc(1, sizeof *watches);
    if (watches) {
        watches->prober = prober;
        watches->line_size = line_size;
        watches->threads = TABLE_OF(struct thread_row, tid);
    }
    return watches;
}

void watches_free(struct watches *watches)
{
    if (!watches)
        return;
    vec_free(&watches->runners);
    table_free(&watches->threads);
    free(watches);
}

/* The line's slot; `*owned` says whether it is this line's. */
static struct line *slot_of(struct watches *watches, const struct place *place, bool *owned)
{
    uint64_t key[] = {(place->address - place->space_base) / watches->line_size, place->space};
    struct line *line = &watches->lines[hash_bytes(key, sizeof key) % LINE_SLOTS];
    if (!line->weight)
        *line = (struct line){.number = key[0], .space = place->space, .first_seen = watches->samples};
    *owned = line->number == key[0] && line->space == place->space;
    return line;
}

static bool note_runner(struct watches *watches, const struct resolved_sample *sample)
{
    uint32_t cpu = sample->entry.cpu;
    if (cpu == STALLMAP_NO_CPU)
        return true;
    while (watches->runners.count <= cpu)
        if (!vec_push(&watches->runners, (struct runner){0}))
            return false;
    watches->runners.items[cpu] = (struct runner){sample->pid, sample->tid, sample->entry.time};
    return watches->threads.count >= THREADS_COUNTED_MAX || table_get(&watches->threads, &sample->tid, NULL);
}

static void note_visit(const struct watches *watches, struct line *line, const struct resolved_sample *seen)
{
    if (line->visits[0].tid != seen->tid)
        line->visits[1] = line->visits[0];
    line->visits[0] =
        (struct visit){seen->tid, (uint32_t)(seen->entry.place.address % watches->line_size / WORD)};
}

/* Lowest goes first. Taking lines as they are sampled would spend a short run on its hottest private ones. */
static uint32_t rank_of(const struct line *line)
{
    bool suspect = line->has_partner || (line->visits[1].tid && line->written);
    return (line->rounds + 1) * (suspect ? 1 : SUSPECT_ADVANTAGE);
}

/* Another thread that has just run, and where it sees the sampled address. */
static bool is_partner(const struct watches *watches, const struct runner *runner,
                       const struct resolved_sample *sample, uint64_t now, uint64_t *address)
{
    return runner->tid && runner->tid != sample->tid &&
           now - runner->time < RECENTLY + watches->prober->delay &&
           processes_address_in(watches->prober->processes, runner->pid, &sample->entry.place, address);
}

static bool has_company(const struct watches *watches, const struct resolved_sample *sample, uint64_t now)
{
    uint64_t address;
    VEC_EACH (runner, &watches->runners)
        if (is_partner(watches, runner, sample, now, &address))
            return true;
    return false;
}

static void ask_for_round(struct watches *watches, const struct line *line,
                          const struct resolved_sample *sample)
{
    uint64_t now = sample->entry.time;
    /* By the sample's clock: a starved recorder begins no round, and must still say what it missed. */
    watches->had_company = watches->had_company || has_company(watches, sample, now);
    bool next_is_fresh = watches->next.tid && now < watches->next.entry.time + RECENTLY / 2;
    if (next_is_fresh && watches->next_rank < rank_of(line))
        return;
    if (!line->has_partner && is_minor(line->weight - 1, watches->samples - line->first_seen) &&
        !allowance_take(&watches->minor_allowance, now, MINOR_ROUNDS_PER_SECOND, MINOR_ROUNDS_PER_SECOND))
        return;
    watches->next = *sample;
    watches->next_rank = rank_of(line);
}

void watches_see_sample(struct watches *watches, const struct resolved_sample *sample)
{
    watches->samples++;
    if (!journal_check(watches->prober->processes->journal, note_runner(watches, sample)))
        return;
    if (sample->entry.finding != FINDING_EXACT && !sample->entry.presumed)
        return;
    bool owned;
    struct line *line = slot_of(watches, &sample->entry.place, &owned);
    if (!owned) {
        line->weight -= (line->weight + 7) / 8;
        return;
    }
    line->weight++;
    note_visit(watches, line, sample);
    line->written |= (sample->entry.flags & STALLMAP_SAMPLE_WRITE) != 0;
    if (++line->samples_since_round >= SAMPLES_PER_ROUND && sample->entry.time >= line->due)
        ask_for_round(watches, line, sample);
}

void watches_see_hit(struct watches *watches, const struct resolved_sample *hit)
{
    if (hit->entry.finding != FINDING_EXACT)
        return;
    bool owned;
    struct line *line = slot_of(watches, &hit->entry.place, &owned);
    if (!owned || hit->tid == line->watched_for)
        return;
    line->has_partner = true;
    watches->found_partner |= line == slot_of(watches, &watches->round.entry.place, &owned);
    note_visit(watches, line, hit);
    line->quiet_rounds = 0;
    line->due = line->rounds < QUICK_ROUNDS_CONTENDED ? 0 : hit->entry.time + CONTENDED_INTERVAL;
}

static size_t watch(struct watches *watches, struct breakpoint_request request, uint64_t now)
{
    request.expires = now + STAGE_LIFETIME;
    request.mark = SAMPLE_DATA_HIT;
    size_t armed = prober_arm(watches->prober, &request);
    struct thread_row *row = table_find(&watches->threads, &request.tid);
    if (row)
        row->watched |= armed > 0;
    return armed;
}

static void watch_sampled_thread(struct watches *watches, uint64_t now)
{
    struct breakpoint_request request = {
        .tid = watches->round.tid,
        .kind = BREAK_ON_ACCESS,
        .addresses = {watches->round.entry.place.address / WORD * WORD},
        .count = 1,
        .hits_each = OWN_HITS,
    };
    watch(watches, request, now);
}

/* The partner's own latest visit, or else that of a thread other than the sampled one. */
static const struct visit *likely_visit(const struct line *line, uint32_t partner, uint32_t sampled)
{
    return &line->visits[line->visits[1].tid == partner || line->visits[0].tid == sampled];
}

static void watch_partners(struct watches *watches, struct line *line, uint64_t now)
{
    uint32_t words = (uint32_t)(watches->line_size / WORD);
    size_t partners = 0, fresh = 0;
    for (size_t tried = 0; tried < watches->runners.count && partners < PARTNERS_PER_ROUND; tried++) {
        const struct runner *runner = &watches->runners.items[watches->next_cpu++ % watches->runners.count];
        uint64_t address;
        if (!is_partner(watches, runner, &watches->round, now, &address))
            continue;
        /* Readers only matter on a line that somebody writes. */
        struct breakpoint_request request = {.tid = runner->tid,
                                             .kind = line->written ? BREAK_ON_ACCESS : BREAK_ON_WRITE,
                                             .hits_each = PARTNER_HITS};
        uint64_t start = address - address % watches->line_size;
        const struct visit *likely = likely_visit(line, runner->tid, watches->round.tid);
        if (likely->tid)
            request.addresses[request.count++] = start + likely->word * WORD;
        size_t kept = request.count;
        for (uint32_t word = line->next_word; request.count < BREAKPOINTS_PER_THREAD; word++)
            if (!kept || word % words != likely->word)
                request.addresses[request.count++] = start + word % words * WORD;
        size_t armed = watch(watches, request, now);
        fresh = MAX(fresh, armed > kept ? armed - kept : 0);
        partners++;
    }
    line->next_word = (line->next_word + (uint32_t)fresh) % words;
}

static bool begin_round(struct watches *watches, uint64_t now)
{
    const struct resolved_sample *sample = &watches->next;
    bool owned;
    struct line *line = slot_of(watches, &sample->entry.place, &owned);
    if (!owned || !has_company(watches, sample, now) ||
        now - sample->entry.time > RECENTLY + watches->prober->delay ||
        !allowance_take(&watches->allowance, now, ROUNDS_PER_SECOND, ROUNDS_IN_RESERVE))
        return false;
    line->rounds++;
    line->samples_since_round = 0;
    line->watched_for = sample->tid;
    if (++line->quiet_rounds >= QUICK_ROUNDS)
        line->due = now + MIN(RECENTLY << MIN(line->quiet_rounds - QUICK_ROUNDS + 1, 8), QUIET_INTERVAL_MAX);
    else if (line->rounds >= QUICK_ROUNDS_CONTENDED)
        line->due = now + CONTENDED_INTERVAL;
    watches->round = *sample;
    return true;
}

/* A line that is seldom sampled would not ask for enough rounds to prove anything. */
static void confirm_partner(struct watches *watches, uint64_t now)
{
    bool owned;
    struct line *line = slot_of(watches, &watches->round.entry.place, &owned);
    watches->found_partner = false;
    if (!owned || line->confirming_rounds == ROUNDS_TO_CONFIRM)
        return;
    line->confirming_rounds++;
    watches->next = watches->round;
    watches->next.entry.time = now;
}

bool watches_step(struct watches *watches, uint64_t now)
{
    if (watches->stage == STAGE_IDLE && watches->found_partner)
        confirm_partner(watches, now);
    if (watches->stage == STAGE_IDLE && watches->next.tid && begin_round(watches, now))
        watches->stage = STAGE_OWN_BEFORE;
    watches->next.tid = 0;
    if (watches->stage == STAGE_IDLE || now < watches->stage_due)
        return watches->stage != STAGE_IDLE;
    bool owned;
    struct line *line = slot_of(watches, &watches->round.entry.place, &owned);
    if (watches->stage != STAGE_PARTNERS)
        watch_sampled_thread(watches, now);
    else if (owned)
        watch_partners(watches, line, now);
    watches->stage = watches->stage == STAGE_OWN_AFTER ? STAGE_IDLE : watches->stage + 1;
    watches->stage_due = now + MILLISECOND / 2;
    return watches->stage != STAGE_IDLE;
}

void watches_account(struct watches *watches)
{
    size_t watched = 0;
    TABLE_EACH (struct thread_row, row, &watches->threads)
        watched += row->watched;
    bool many_missed = watches->threads.count >= watched + THREADS_FOR_NOTE;
    if (many_missed && (watches->had_company || watches->prober->threads_gone))
        journal_note(watches->prober->processes->journal,
                     "Could not watch %zu of %zu threads, which ended too soon or exceeded the "
                     "watchpoint budget: their sharing shows only where it was sampled.",
                     watches->threads.count - watched, watches->threads.count);
}
