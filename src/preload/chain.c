/* A walk takes each frame's step from a cache and hashes the return addresses, and one lookup then turns the
 * hash into an id. So however many chains there are, a known one costs few cache misses. Nothing takes a
 * lock. */
#include "preload/chain.h"

#include "preload/kernel.h"
#include "preload/module.h"
#include "preload/tracking.h"

#include <sys/mman.h>

enum { MOST_FRAMES = 32, MOST_LINKS = 1 << CHAIN_BITS, WAYS = 4, ADDRESS_BITS = 48 };

#define MIXER UINT64_C(0x9e3779b97f4a7c15)

union call_facts {
    struct {
        struct step step;
        uint32_t
            module; /* its fingerprint, so a library that is loaded again has its old chains; 0 for ours */
    };
    uint64_t words[2];
};

/* `check` is the key mixed with the words, so an entry that two threads wrote at once matches nothing. */
struct cached_call {
    _Alignas(32) _Atomic uint64_t check;
    _Atomic uint64_t words[2];
};

/* An entry of `ids` is a chain's hash, with its id in place of the low bits. */
struct chain_tables {
    struct cached_call (*calls)[WAYS];
    _Atomic uint64_t *ids;
    uint64_t call_mask, id_mask;
};

/* Most processes have few chains, and touch few pages. One with many starts anew in a huge page or three,
 * since otherwise most of its lookups would miss the TLB. */
enum { FEW_LINKS = 2048, FEW_CALLS = 512, MANY_CALLS = 8192 };
static struct cached_call few_calls[FEW_CALLS][WAYS];
static _Atomic uint64_t few_ids[2 * FEW_LINKS];
static char room_for_many[4 * HUGE_PAGE];
static struct chain_tables few = {few_calls, few_ids, FEW_CALLS - 1, 2 * FEW_LINKS - 1}, many;
static const struct chain_tables *_Atomic tables = &few;

static struct chain_link {
    uintptr_t return_address;
    uint32_t inner;
} links[MOST_LINKS];
static _Atomic uint32_t link_count;
static _Atomic uint64_t generation, replacements;

static void move_to_large_tables(void)
{
    char *start = (char *)roundup((uintptr_t)room_for_many, HUGE_PAGE);
    SYSTEM_CALL(madvise, start, 3 * HUGE_PAGE, MADV_HUGEPAGE);
    many =
        (struct chain_tables){(void *)start, (void *)(start + HUGE_PAGE), MANY_CALLS - 1, 2 * MOST_LINKS - 1};
    tables = &many;
}

INLINE uint64_t check_of(uint64_t key, const union call_facts *facts)
{
    return key ^ facts->words[0] * MIXER ^ facts->words[1];
}

static OUT_OF_LINE union call_facts learn_call(struct cached_call *ways, uint64_t key,
                                               uintptr_t return_address)
{
    union call_facts facts = {0};
    struct step step = cfi_step(return_address);
    facts.step.offset = step.offset, facts.step.base = step.base;
    facts.step.return_at = step.return_at, facts.step.fp_at = step.fp_at;
    facts.module = is_tracker_code(return_address) ? 0 : module_fingerprint(return_address) | 1;
    size_t way = 0;
    while (way < WAYS && ways[way].check)
        way++;
    struct cached_call *entry = &ways[way < WAYS ? way : replacements++ % WAYS];
    entry->words[0] = facts.words[0];
    entry->words[1] = facts.words[1];
    entry->check = check_of(key, &facts);
    return facts;
}

INLINE union call_facts facts_of(const struct chain_tables *in_use, uintptr_t return_address,
                                 uint64_t current)
{
    struct cached_call *ways = in_use->calls[return_address * MIXER >> 48 & in_use->call_mask];
    uint64_t key = return_address ^ current;
    for (struct cached_call *entry = ways; entry < ways + WAYS; entry++) {
        union call_facts facts = {.words = {atomic_load_explicit(&entry->words[0], memory_order_relaxed),
                                            atomic_load_explicit(&entry->words[1], memory_order_relaxed)}};
        if (LIKELY(atomic_load_explicit(&entry->check, memory_order_relaxed) == check_of(key, &facts)))
            return facts;
    }
    return learn_call(ways, key, return_address);
}

/* 0 if the chain is unknown. `slot` is where its entry is, or would go. */
INLINE uint32_t find_id(const struct chain_tables *in_use, uint64_t hash, _Atomic uint64_t **slot)
{
    for (uint64_t at = hash >> 40; at <= (hash >> 40) + in_use->id_mask; at++) {
        uint64_t entry = *(*slot = &in_use->ids[at & in_use->id_mask]);
        if (!entry || (entry ^ hash) < MOST_LINKS)
            return entry % MOST_LINKS;
    }
    return 0;
}

/* Takes each frame with the hash of the chain that ends there. Without room, gives what is known of it. */
static OUT_OF_LINE uint32_t add_links(const uintptr_t *returns, const uint64_t *hashes, size_t depth)
{
    _Atomic uint64_t *slot;
    uint32_t id, inner = 0;
    size_t known = depth - 1;
    while (known && !(inner = find_id(tables, hashes[known - 1], &slot)))
        known--;
    for (; known < depth; known++, inner = id) {
        if ((id = find_id(tables, hashes[known], &slot)))
            continue;
        if (link_count >= MOST_LINKS - 1 || (id = ++link_count) >= MOST_LINKS)
            break;
        links[id] = (struct chain_link){returns[known], inner};
        atomic_compare_exchange_strong(slot, &(uint64_t){0}, hashes[known] / MOST_LINKS * MOST_LINKS | id);
        if (id == FEW_LINKS)
            move_to_large_tables();
    }
    return inner;
}

/* Chains get shorter as they get many, which saves time, and room for the innermost frames of new sites. */
INLINE size_t depth_limit(void)
{
    uint32_t used = atomic_load_explicit(&link_count, memory_order_relaxed);
    return used < MOST_LINKS / 32      ? MOST_FRAMES
           : used < MOST_LINKS / 8     ? 16
           : used < MOST_LINKS / 2     ? 12
           : used < MOST_LINKS / 4 * 3 ? 8
                                       : 4;
}

uint32_t chain_of(uintptr_t return_address, uintptr_t sp, uintptr_t fp, const struct stack_bounds *stack)
{
    struct walk walk = {without_signature(return_address), sp, fp};
    bool own_stack = sp - stack->start <= stack->size;
    uintptr_t readable_end = own_stack ? stack->frames_end : roundup(sp, SMALLEST_PAGE), returns[MOST_FRAMES];
    uint64_t current = generation << ADDRESS_BITS, hash = 0, hashes[MOST_FRAMES];
    const struct chain_tables *in_use = tables;
    size_t depth = 0;
    for (size_t left = depth_limit(); left && walk.return_address; left--) {
        union call_facts facts = facts_of(in_use, walk.return_address, current);
        if (LIKELY(facts.module)) {
            hash = ((hash << 23 | hash >> 41) ^ walk.return_address ^ (uint64_t)facts.module << 32) * MIXER;
            returns[depth] = walk.return_address;
            hashes[depth++] = hash;
        }
        uintptr_t frame = frame_of(&facts.step, &walk);
        if (UNLIKELY(frame - 1 >= readable_end) &&
            (!frame || own_stack || (readable_end = probe_readable(readable_end, frame)) < frame))
            break;
        step_out(&walk, &facts.step, frame);
    }
    uint32_t id = find_id(in_use, hash, &(_Atomic uint64_t *){NULL});
    return LIKELY(id || !depth) ? id : add_links(returns, hashes, depth);
}

uintptr_t chain_return_address(uint32_t chain)
{
    return links[chain].return_address;
}

uint32_t chain_inner(uint32_t chain)
{
    return links[chain].inner;
}

void chain_distrust_code(void)
{
    generation++;
}
