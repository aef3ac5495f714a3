/* Chains form a trie that grows outwards from the allocator's caller. Each link caches the step to the next
 * frame, so a known chain costs a few loads a frame. Links are only ever added, by compare-and-swap. */
#include "preload/chain.h"

#include "preload/cfi.h"
#include "preload/module.h"
#include "preload/report.h"

enum { MOST_FRAMES = 16, MOST_LINKS = 1 << CHAIN_BITS, ROOT_BITS = 9 };

/* Set in the return address of a link whose code has gone. */
#define UNLOADED (UINT64_C(1) << 63)

typedef struct link *_Atomic link_pointer;

struct link {
    _Atomic uint64_t return_address;
    struct step step;
    uint32_t chain;           /* its own index; the inner link's chain if the frame is the tracker's */
    link_pointer outer;       /* the callers seen so far, which form a search tree ... */
    link_pointer siblings[2]; /* ... that branches on successive bits of the address's hash */
};

static struct link links[MOST_LINKS];
static _Atomic uint32_t link_count;
static link_pointer roots[1 << ROOT_BITS];

static uint64_t hash_of(uintptr_t address)
{
    return address * UINT64_C(0x9e3779b97f4a7c15);
}

/* As room runs out chains get shorter, so that a new site can still have its innermost frames. */
static uint32_t link_budget(int depth)
{
    return depth >= 8 ? MOST_LINKS / 2 : depth >= 4 ? MOST_LINKS / 4 * 3 : MOST_LINKS - 1;
}

/* Puts a new link at `place`, instead of `replaced` unless that is NULL. False if there will be none. */
static OUT_OF_LINE bool add_link(link_pointer *place, struct link *replaced, uintptr_t return_address,
                                 uint32_t inner, int depth)
{
    uint32_t index = link_count < link_budget(depth) ? ++link_count : MOST_LINKS;
    if (index >= MOST_LINKS || return_address & UNLOADED)
        return false;
    struct link *link = &links[index];
    link->chain = is_tracker_code(return_address) ? inner : index;
    if (link->chain == index && !report(REPORT_CALL, return_address, inner, index)) {
        atomic_compare_exchange_strong(&link_count, &index, index - 1);
        return false;
    }
    link->step = cfi_step(return_address);
    link->return_address = return_address;
    for (int side = 0; replaced && side < 2; side++)
        link->siblings[side] = replaced->siblings[side];
    atomic_compare_exchange_strong(place, &replaced, link);
    return true;
}

INLINE struct link *find_link(link_pointer *place, uintptr_t return_address)
{
    struct link *link = atomic_load_explicit(place, memory_order_acquire);
    if (LIKELY(link && link->return_address == return_address))
        return link;
    for (uint64_t turns = hash_of(return_address) << ROOT_BITS;
         link && link->return_address != return_address; turns <<= 1)
        link = atomic_load_explicit(&link->siblings[turns >> 63], memory_order_acquire);
    return link;
}

static struct link *find_or_add_link(link_pointer *place, uintptr_t return_address, uint32_t inner, int depth)
{
    for (uint64_t turns = hash_of(return_address) << ROOT_BITS; return_address;) {
        struct link *link = *place;
        uint64_t found = link ? link->return_address : 0;
        if (found == return_address)
            return link;
        if (link && found != (return_address | UNLOADED)) {
            place = &link->siblings[turns >> 63];
            turns <<= 1;
        } else if (!add_link(place, link, return_address, inner, depth)) {
            break;
        }
    }
    return NULL;
}

INLINE uintptr_t without_signature(uintptr_t return_address)
{
#ifdef __aarch64__
    register uintptr_t link_register __asm__("x30") = return_address;
    __asm__("hint 7" : "+r"(link_register)); /* xpaclri */
    return link_register;
#else
    return return_address;
#endif
}

/* Where a walk up the stack has got to. */
struct walk {
    uintptr_t return_address, sp, fp;
    link_pointer *place;
    uint32_t chain;
    int depth;
};

/* The address of the link's frame, or 0 if the frame pointer cannot be right. */
INLINE uintptr_t frame_of(const struct link *link, const struct walk *walk)
{
    if (LIKELY(link->step.base == BASE_SP))
        return walk->sp + link->step.offset;
    bool plausible = link->step.base == BASE_FP && (intptr_t)(walk->fp - walk->sp) >= 0 && walk->fp % 8 == 0;
    return plausible ? walk->fp + link->step.offset : 0;
}

INLINE void step_out(struct walk *walk, struct link *link, uintptr_t frame)
{
    walk->return_address = without_signature(((const uintptr_t *)frame)[link->step.return_at]);
    if (link->step.fp_at)
        walk->fp = ((const uintptr_t *)frame)[link->step.fp_at];
    walk->sp = frame;
    walk->place = &link->outer;
}

/* Copes with new links and with any stack. */
static OUT_OF_LINE uint32_t finish_walk(uintptr_t return_address, uintptr_t sp, uintptr_t fp,
                                        link_pointer *place, uint32_t chain, int depth)
{
    struct walk walk = {return_address, sp, fp, place, chain, depth};
    bool own_stack = sp - self.stack_start <= self.stack_size;
    uintptr_t readable_end = own_stack ? self.frames_end : roundup(sp, SMALLEST_PAGE);
    for (; walk.depth < MOST_FRAMES; walk.depth++) {
        struct link *link = find_or_add_link(walk.place, walk.return_address, walk.chain, walk.depth);
        if (!link)
            break;
        walk.chain = link->chain;
        uintptr_t frame = frame_of(link, &walk);
        if (frame > readable_end && !own_stack)
            readable_end = probe_stack(readable_end, frame);
        if (!frame || frame > readable_end)
            break;
        step_out(&walk, link, frame);
    }
    return walk.chain;
}

/* The usual case, known links on the thread's own stack, makes no call and so keeps to registers. */
uint32_t chain_of(uintptr_t return_address, uintptr_t sp, uintptr_t fp)
{
    struct walk walk = {return_address, sp, fp, .place = &roots[hash_of(return_address) >> (64 - ROOT_BITS)]};
    uintptr_t frames_end = self.frames_end;
    for (bool own_stack = sp - self.stack_start < self.stack_size; own_stack;) {
        struct link *link = find_link(walk.place, walk.return_address);
        if (UNLIKELY(!link))
            break;
        walk.chain = link->chain;
        uintptr_t frame = frame_of(link, &walk);
        if (frame - 1 >= frames_end || ++walk.depth == MOST_FRAMES)
            return walk.chain;
        step_out(&walk, link, frame);
    }
    return finish_walk(walk.return_address, walk.sp, walk.fp, walk.place, walk.chain, walk.depth);
}

void chain_forget_unloaded(void)
{
    struct module module = {0};
    for (uint32_t index = MIN(link_count, MOST_LINKS - 1); index > 0; index--) {
        uint64_t address = links[index].return_address;
        if (address && !(address & UNLOADED) && (address < module.start || address >= module.end) &&
            !module_find(address, &module)) {
            links[index].return_address = address | UNLOADED;
            module = (struct module){0};
        }
    }
}
