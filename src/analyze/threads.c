/* Lists the threads, and sees whether they ran side by side. */
#include "analyze/tally.h"

enum { TURNS_MIN = 8, SAMPLES_PER_TURN_MAX = 50 };
#define CLOSE_IN_TIME (20 * MILLISECOND)

void threads_count(struct concurrency *seen, const struct named_sample *sample)
{
    const struct sample_entry *entry = sample->entry;
    if (seen->thread && seen->thread != sample->thread && seen->thread->pid == sample->thread->pid &&
        entry->time - seen->time < CLOSE_IN_TIME && entry->cpu != STALLMAP_NO_CPU)
        ++*(entry->cpu == seen->cpu ? &seen->in_turn : &seen->side_by_side);
    seen->thread = sample->thread;
    seen->time = entry->time;
    seen->cpu = entry->cpu;
}

/* Threads that take turns on one CPU never fight over a line, so a clean report of them proves nothing. */
static bool note_one_cpu(struct stallmap_profile *profile)
{
    const struct concurrency *seen = &profile->tally->concurrency;
    if (profile->contended.count ||
        seen->in_turn < MAX(TURNS_MIN, profile->samples.count / SAMPLES_PER_TURN_MAX) ||
        seen->side_by_side * 2 > seen->in_turn)
        return true;
    profile->shared_one_cpu = true;
    message_list *notes = &profile->notes;
    const char *note = seen->side_by_side * 10 > seen->in_turn
                           ? "The busy threads mostly took turns on one CPU, so sharing "
                             "between them could hardly show. Give each a CPU."
                           : "The busy threads took turns on one CPU, so sharing between them "
                             "could not show. Give each a CPU.";
    if (!vec_push(notes, note))
        return false;
    memmove(notes->items + 1, notes->items, (notes->count - 1) * sizeof note);
    notes->items[0] = note;
    return true;
}

static int by_thread_heat(const void *left, const void *right)
{
    const struct profile_thread *a = *(struct profile_thread *const *)left,
                                *b = *(struct profile_thread *const *)right;
    if (a->samples.weight != b->samples.weight)
        return compare_heat(a->samples, b->samples);
    return !a->samples.count && a->contends != b->contends ? COMPARE(b->contends, a->contends)
                                                           : COMPARE(a->tid, b->tid);
}

bool threads_finish(struct stallmap_profile *profile)
{
    vec_sort(&profile->threads, by_thread_heat);
    VEC_EACH (thread, &profile->threads)
        profile->listed_threads += (*thread)->samples.count || (*thread)->contends;
    return note_one_cpu(profile);
}
