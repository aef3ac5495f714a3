#include "sample/live/threads.h"

#include "base/util.h"

/* Thread ids are reused, but not this soon. */
#define MEMORY_LASTS SECOND

struct claim {
    struct {
        uint32_t tid, post;
    } key;
    uint64_t id, time;
};

/* A thread that execs takes over its leader's id, so an id can start again after its exit. */
struct thread_lifetime {
    uint32_t tid;
    uint64_t first_start, latest_start, exit;
};

void threads_init(struct threads *threads)
{
    *threads = (struct threads){TABLE_OF(struct claim, key), TABLE_OF(struct thread_lifetime, tid), 0};
}

void threads_free(struct threads *threads)
{
    table_free(&threads->claims);
    table_free(&threads->members);
}

void threads_sweep(struct threads *threads, uint64_t now)
{
    if (now < threads->swept + MEMORY_LASTS)
        return;
    threads->swept = now;
    for (size_t i = threads->claims.count; i-- > 0;) {
        struct claim claim = ((struct claim *)threads->claims.rows)[i];
        if (claim.time + MEMORY_LASTS < now)
            table_remove(&threads->claims, &claim.key);
    }
    for (size_t i = threads->members.count; i-- > 0;) {
        struct thread_lifetime member = ((struct thread_lifetime *)threads->members.rows)[i];
        if (member.exit > member.latest_start && member.exit + MEMORY_LASTS < now)
            table_remove(&threads->members, &member.tid);
    }
}

bool threads_is_double(struct threads *threads, uint32_t tid, uint32_t post, uint64_t id, uint64_t time)
{
    struct claim wanted = {{tid, post}, id, time};
    bool added;
    struct claim *claim = table_get(&threads->claims, &wanted.key, &added);
    if (!claim)
        return false;
    if (!added && claim->id != id && time < claim->time + MEMORY_LASTS)
        return true;
    *claim = wanted;
    return false;
}

bool threads_learn(struct threads *threads, const struct event *event)
{
    bool added;
    struct thread_lifetime *member = table_get(&threads->members, &event->tid, &added);
    if (!member)
        return false;
    if (added)
        member->first_start = UINT64_MAX;
    if (event->kind == EVENT_EXIT) {
        member->exit = MAX(member->exit, event->time);
    } else {
        member->first_start = MIN(member->first_start, event->time);
        member->latest_start = MAX(member->latest_start, event->time);
    }
    return true;
}

bool threads_is_member(const struct threads *threads, uint32_t tid, uint64_t time)
{
    const struct thread_lifetime *member = table_find(&threads->members, &tid);
    return member && time >= member->first_start &&
           (member->exit <= member->latest_start || time <= member->exit);
}
