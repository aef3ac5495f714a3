#include "sample/live/threads.h"

#include "base/util.h"

/* Thread ids are reused, but not this soon. */
#define EXPIRY SECOND

struct stream_owner {
    struct {
        uint32_t tid, stream;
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
    *threads = (struct threads){TABLE_OF(struct stream_owner, key), TABLE_OF(struct thread_lifetime, tid), 0};
}

void threads_free(struct threads *threads)
{
    table_free(&threads->owners);
    table_free(&threads->members);
}

void threads_expire(struct threads *threads, uint64_t now)
{
    if (now < threads->expired_at + EXPIRY)
        return;
    threads->expired_at = now;
    for (size_t i = threads->owners.count; i-- > 0;) {
        struct stream_owner stream_owner = ((struct stream_owner *)threads->owners.rows)[i];
        if (stream_owner.time + EXPIRY < now)
            table_remove(&threads->owners, &stream_owner.key);
    }
    for (size_t i = threads->members.count; i-- > 0;) {
        struct thread_lifetime member = ((struct thread_lifetime *)threads->members.rows)[i];
        if (member.exit > member.latest_start && member.exit + EXPIRY < now)
            table_remove(&threads->members, &member.tid);
    }
}

bool threads_is_duplicate(struct threads *threads, uint32_t tid, uint32_t stream, uint64_t id, uint64_t time)
{
    struct stream_owner wanted = {{tid, stream}, id, time};
    bool added;
    struct stream_owner *stream_owner = table_get(&threads->owners, &wanted.key, &added);
    if (!stream_owner)
        return false;
    if (!added && stream_owner->id != id && time < stream_owner->time + EXPIRY)
        return true;
    *stream_owner = wanted;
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
