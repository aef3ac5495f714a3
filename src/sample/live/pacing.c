#include "sample/live/pacing.h"

#include "base/error.h"

enum {
    FINE_ONE_IN = 4,
    SLOW_SWITCHES_MAX = 6, /* a single one may have waited for a virtual CPU */
    ENDS_FOR_FINE = 16,    /* in one review: more than a shell's pipeline */
    /* A thread loses half a period on average, which is a tenth of this many. */
    PERIODS_PER_THREAD = 5,
};
#define WINDOW (10 * MILLISECOND)
#define REVIEW_INTERVAL (100 * MILLISECOND)
#define SWITCH_COST_MAX (2 * MILLISECOND)

void pacing_see(struct pacing *pacing, struct event *event)
{
    struct stallmap_sample *sample = &event->sample.taken;
    pacing->ended_threads += event->kind == EVENT_EXIT;
    if (event->kind != EVENT_SAMPLE || sample->unit != STALLMAP_UNIT_CPU_TIME)
        return;
    if (sample->time - pacing->since < WINDOW)
        sample->period += sample->period * pacing->rested / WINDOW;
    pacing->sampled_time += sample->period;
}

static bool threads_are_short(const struct pacing *pacing, const struct plan *plan)
{
    bool has_fine_timer = false;
    VEC_EACH (event, &plan->events)
        has_fine_timer |= event->role == ROLE_FINE_TIMER;
    return has_fine_timer && pacing->ended_threads >= ENDS_FOR_FINE &&
           pacing->sampled_time < pacing->ended_threads * PERIODS_PER_THREAD * SECOND / plan->frequency;
}

static int run_timer(struct pacing *pacing, struct session *session, bool running,
                     struct stallmap_error *error)
{
    uint64_t began = monotonic_now(), cpu_began = thread_cpu_time();
    TRY(session_rest(session, pacing->fine ? ROLE_FINE_TIMER : ROLE_TIMER, !running, error));
    pacing->slow_switches = thread_cpu_time() - cpu_began > SWITCH_COST_MAX ? pacing->slow_switches + 1 : 0;
    if (running) {
        pacing->rested = pacing->resting ? began - pacing->rest_began : 0;
        pacing->since = began;
    }
    pacing->rest_began = began;
    pacing->resting = !running;
    return 0;
}

int pacing_step(struct pacing *pacing, struct session *session, struct stallmap_error *error)
{
    uint64_t now = monotonic_now();
    if (!session->running) {
        pacing->rest_began = now;
        return 0;
    }
    if (now >= pacing->review_due && !pacing->resting) {
        bool fine = threads_are_short(pacing, &session->plan);
        pacing->review_due = now + REVIEW_INTERVAL;
        pacing->ended_threads = pacing->sampled_time = 0;
        if (fine != pacing->fine) {
            TRY(run_timer(pacing, session, false, error));
            pacing->fine = fine;
            return 0; /* the other one starts once this one's samples have been drained */
        }
    }
    unsigned one_in = pacing->slow_switches >= SLOW_SWITCHES_MAX
                          ? 1
                          : MAX(pacing->one_in, 1) * (pacing->fine ? FINE_ONE_IN : 1);
    if (pacing->resting && now - pacing->rest_began >= (one_in - 1) * WINDOW)
        return run_timer(pacing, session, true, error);
    if (!pacing->resting && one_in > 1 && now - pacing->since >= WINDOW)
        return run_timer(pacing, session, false, error);
    return 0;
}
