/* Chains form a trie that grows outwards from the allocator's caller. Each link caches the step to the next
 * frame, so a known chain costs a few loads a frame. Links are only ever added, by compare-and-swap. */
#include "preload/chain.h"

#include "preload/cfi.h"
#include "preload/module.h"
#include "preload/report.h"

#include <sys/syscall.h>

enum { MOST_FRAMES = 16, MOST_LINKS = 1 << CHAIN_BITS, ROOT_BITS = 9, PAGE = 4096 };

/* Set in the return address of a link whose code has gone. */
#define UNLOADED (UINT64_C(1) << 63)

typedef _Atomic uint32_t link_index; /* 0 for none */

struct link {
    _Atomic uint64_t return_address;
    struct step step;
    uint32_t chain;         /* its own index; the inner link's chain if the frame is the tracker's */
    link_index outer;       /* the callers seen so far, which form a search tree ... */
    link_index siblings[2]; /* ... that branches on successive bits of the address's hash */
};

static struct link links[MOST_LINKS];
static _Atomic uint32_t link_count;
static link_index roots[1 << ROOT_BITS];

static uint64_t hash_of(uintptr_t address)
{
    return address * UINT64_C(0x9e3779b97f4a7c15);
}

/* As room runs out chains get shorter, so that a new site can still have its innermost frames. */
static uint32_t link_budget(int depth)
{
    return depth >= 8 ? MOST_LINKS / 2 : depth >= 4 ? MOST_LINKS / 4 * 3 : MOST_LINKS - 1;
}

/* Puts a new link at `place`, instead of `replaced` unless that is 0. False if there will be none. */
static OUT_OF_LINE bool add_link(link_index *place, uint32_t replaced, uintptr_t return_address,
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
        link->siblings[side] = links[replaced].siblings[side];
    atomic_compare_exchange_strong(place, &replaced, index);
    return true;
}

INLINE struct link *find_link(link_index *place, uintptr_t return_address, uint32_t inner, int depth)
{
    for (uint64_t turns = hash_of(return_address) << ROOT_BITS;;) {
        uint32_t index = atomic_load_explicit(place, memory_order_acquire);
        uint64_t found = atomic_load_explicit(&links[index].return_address, memory_order_relaxed);
        if (LIKELY(found == return_address))
            return &links[index];
        if (index && found != (return_address | UNLOADED)) {
            place = &links[index].siblings[turns >> 63];
            turns <<= 1;
        } else if (!add_link(place, index, return_address, inner, depth)) {
            return NULL;
        }
    }
}

/* Extends `end`, the limit of what is known to be readable, up to `wanted`. For stacks that the program made
 * itself. The kernel reads the new signal mask before it rejects the operation. */
static OUT_OF_LINE uintptr_t probe_stack(uintptr_t end, uintptr_t wanted)
{
    KEEP_ERRNO;
    if (wanted - end > 16 * PAGE)
        return end;
    while (end < wanted && syscall(SYS_rt_sigprocmask, -1, end, NULL, 8) != 0 && errno == EINVAL)
        end += PAGE;
    return end;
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

uint32_t chain_of(uintptr_t return_address, uintptr_t sp, uintptr_t fp)
{
    bool own_stack = sp - self.stack_start < self.stack_size;
    uintptr_t readable_end = own_stack ? self.stack_start + self.stack_size : ((sp - 1) | (PAGE - 1)) + 1;
    link_index *place = &roots[hash_of(return_address) >> (64 - ROOT_BITS)];
    uint32_t chain = 0;
    for (int depth = 0; depth < MOST_FRAMES && return_address; depth++) {
        struct link *link = find_link(place, return_address, chain, depth);
        if (!link)
            break;
        chain = link->chain;
        struct step step = link->step;
        uintptr_t frame = (step.base == BASE_FP ? fp : sp) + (uintptr_t)step.offset;
        if (step.base == BASE_NONE || frame <= sp || frame % 8 ||
            frame - sp < (uintptr_t)-MIN(step.return_at, step.fp_at) * 8)
            break;
        if (UNLIKELY(frame > readable_end) &&
            (own_stack || frame > (readable_end = probe_stack(readable_end, frame))))
            break;
        return_address = without_signature(((const uintptr_t *)frame)[step.return_at]);
        if (step.fp_at)
            fp = ((const uintptr_t *)frame)[step.fp_at];
        sp = frame;
        place = &link->outer;
    }
    return chain;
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
