/* Walks a list whose nodes lie in random order. With FIXED, it first copies them into visiting order. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { EVENTS = 1 << 20, WALKS = 10 };

struct event {
    struct event *next;
    long cost;
    char label[48];
};

/* Inserts each event after a random earlier one, so the first stays the head. */
static struct event *new_events(void)
{
    struct event *events = calloc(EVENTS, sizeof *events);
    uint64_t random = 1;
    for (long i = 1; events && i < EVENTS; i++) {
        random = random * 6364136223846793005u + 1;
        struct event *before = &events[(random >> 33) % (uint64_t)i];
        events[i] = (struct event){.next = before->next, .cost = i};
        before->next = &events[i];
    }
    return events;
}

#ifdef FIXED
static struct event *in_visiting_order(struct event *head)
{
    struct event *ordered = calloc(EVENTS, sizeof *ordered), *to = ordered;
    for (const struct event *from = head; ordered && from; from = from->next, to++) {
        *to = *from;
        to->next = from->next ? to + 1 : NULL;
    }
    free(head);
    return ordered;
}
#endif

static long total_cost(const struct event *event, long least)
{
    long total = 0;
    for (; event; event = event->next)
        total += event->cost >= least ? event->cost : 0;
    return total;
}

int main(void)
{
    struct event *head = new_events();
#ifdef FIXED
    head = in_visiting_order(head);
#endif
    long sum = 0;
    for (long least = 0; least < WALKS; least++)
        sum += total_cost(head, least);
    printf("%ld\n", sum);
    free(head);
    return 0;
}
