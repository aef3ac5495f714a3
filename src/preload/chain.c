/* Chains form a trie that grows outwards from the allocator's caller. Each link caches the step to the next
 * frame, so a known chain costs a few loads a frame. Links are only ever added, by compare-and-swap. */
#include "preload/chain.h"

#include "preload/kernel.h"
#include "preload/module.h"
#include "preload/tracking.h"

enum { MOST_FRAMES = 32, MOST_LINKS = 1 << CHAIN_BITS, ROOT_BITS = 9, RECENT_BITS = 12, ADDRESS_BITS = 48 };

#define ADDRESS_MASK ((UINT64_C(1) << ADDRESS_BITS) - 1)

typedef struct chain_link *_Atomic link_pointer;

struct chain_link {
    /* The return address, and above it the generation in which that was last seen to be the same code. */
    _Alignas(64) _Atomic uint64_t key;
    struct step step;
    uint32_t chain; /* its own index; the inner link's chain if the frame is the tracker's */
    uint32_t inner, fingerprint;
    link_pointer outer;       /* the callers seen so far, which form a search tree ... */
    link_pointer siblings[2]; /* ... that branches on successive bits of the address's hash */
};

static struct chain_link links[MOST_LINKS];
static _Atomic uint32_t link_count;
static link_pointer roots[1 << ROOT_BITS];
/* By address. One call is in many chains, and reading its step from .eh_frame is slow. */
static link_pointer recent[1 << RECENT_BITS];
static _Atomic uint64_t generation;

static uint64_t hash_of(uint64_t key)
{
    return (key & ADDRESS_MASK) * UINT64_C(0x9e3779b97f4a7c15);
}

/* As room runs out chains get shorter, so that a new site can still have its innermost frames. */
static uint32_t link_limit(int depth)
{
    return depth >= 16  ? MOST_LINKS / 16
           : depth >= 8 ? MOST_LINKS / 4
           : depth >= 4 ? MOST_LINKS / 2
                        : MOST_LINKS - 1;
}

static void add_link(link_pointer *place, uint64_t key, uint32_t inner, uint32_t index)
{
    struct chain_link *link = &links[index], *none = NULL;
    link_pointer *memo = &recent[hash_of(key) >> (64 - RECENT_BITS)];
    const struct chain_link *same_call = *memo;
    bool known = same_call && same_call->key == key;
    link->step = known ? same_call->step : cfi_step(key & ADDRESS_MASK);
    link->fingerprint = known ? same_call->fingerprint : module_fingerprint(key & ADDRESS_MASK);
    link->chain = is_tracker_code(key & ADDRESS_MASK) ? inner : index;
    link->inner = inner;
    link->key = key;
    *memo = link;
    atomic_compare_exchange_strong(place, &none, link);
}

/* A library that is loaded again at the same address gets its old links back. */
static OUT_OF_LINE struct chain_link *renew_or_add_link(link_pointer *place, uint64_t key, uint32_t inner,
                                                        int depth)
{
    for (uint64_t turns = hash_of(key) << ROOT_BITS; key & ADDRESS_MASK;) {
        struct chain_link *link = *place;
        if (!link) {
            uint32_t index = link_count < link_limit(depth) ? ++link_count : MOST_LINKS;
            if (index >= MOST_LINKS)
                break;
            add_link(place, key, inner, index);
        } else if (link->key == key || (!((link->key ^ key) & ADDRESS_MASK) &&
                                        link->fingerprint == module_fingerprint(key & ADDRESS_MASK))) {
            link->key = key;
            return link;
        } else {
            place = &link->siblings[turns >> 63];
            turns <<= 1;
        }
    }
    return NULL;
}

INLINE struct chain_link *find_link(link_pointer *place, uint64_t key)
{
    struct chain_link *link = atomic_load_explicit(place, memory_order_acquire);
    if (LIKELY(link && link->key == key))
        return link;
    for (uint64_t turns = hash_of(key) << ROOT_BITS; link && link->key != key; turns <<= 1)
        link = atomic_load_explicit(&link->siblings[turns >> 63], memory_order_acquire);
    return link;
}

uint32_t chain_of(uintptr_t return_address, uintptr_t sp, uintptr_t fp, const struct stack_bounds *stack)
{
    struct walk walk = {without_signature(return_address), sp, fp};
    link_pointer *place = &roots[hash_of(return_address) >> (64 - ROOT_BITS)];
    bool own_stack = sp - stack->start <= stack->size;
    uintptr_t readable_end = own_stack ? stack->frames_end : roundup(sp, SMALLEST_PAGE);
    uint64_t current = generation << ADDRESS_BITS;
    uint32_t chain = 0;
    for (int depth = 0; depth < MOST_FRAMES; depth++) {
        uint64_t key = walk.return_address ^ current;
        struct chain_link *link = find_link(place, key);
        if (UNLIKELY(!link) && !(link = renew_or_add_link(place, key, chain, depth)))
            break;
        chain = link->chain;
        uintptr_t frame = frame_of(&link->step, &walk);
        if (UNLIKELY(frame - 1 >= readable_end) &&
            (!frame || own_stack || (readable_end = probe_readable(readable_end, frame)) < frame))
            break;
        step_out(&walk, &link->step, frame);
        place = &link->outer;
    }
    return chain;
}

uintptr_t chain_return_address(uint32_t chain)
{
    return links[chain].key & ADDRESS_MASK;
}

uint32_t chain_inner(uint32_t chain)
{
    return links[chain].inner;
}

void chain_distrust_code(void)
{
    generation++;
}
