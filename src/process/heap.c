/* A B+ tree of 16 bytes a block, whose nodes are shared between copies until one of them writes. */
#include "process/heap.h"

#include "base/util.h"

enum { FANOUT = 64, MOST_LEVELS = 16 };
enum { ARENA_BITS = 26 }; /* glibc gives each thread an arena of this size and alignment */

#define ADDRESS_MASK (UINT64_MAX >> 8)
#define LARGEST_SIZE ((UINT64_C(1) << 40) - 1)

struct entry {
    uint64_t key; /* the address, then the size's top byte; in a branch, the lowest key below it */
    union {
        struct node *child;
        struct {
            uint32_t size, chain : 22, skipped : 10;
        };
    };
};

struct node {
    uint32_t owners;
    int count;
    struct entry entries[FANOUT];
};

/* The way to a block, by level. In the leaf, -1 is the place before the heap's first block. */
struct path {
    struct node *nodes[MOST_LEVELS];
    int at[MOST_LEVELS];
};

struct heap {
    struct node *root; /* the only node that may be empty, and then a leaf */
    int height;        /* the root's level; leaves are at 0 */
    /* Changes come in clusters, so the last path is kept. Its leaf holds the addresses up to `leaf_end`,
     * which is 0 once the path cannot be used again. */
    struct path path;
    uint64_t leaf_end;
    struct heap_block latest_skipping[LATEST_BLOCKS];
    size_t skipping_count;
    struct heap_block latest_freed[FREED_BLOCKS];
    struct holdings holdings;
};

static struct entry pack(struct heap_block block)
{
    return (struct entry){.key = block.address << 8 | block.size >> 32,
                          .size = (uint32_t)block.size,
                          .chain = block.chain % (1 << 22),
                          .skipped = block.skipped % (1 << 10)};
}

static struct heap_block unpack(const struct entry *entry)
{
    return (struct heap_block){entry->key >> 8, (entry->key & 0xff) << 32 | entry->size, entry->chain,
                               entry->skipped};
}

static struct node *node_new(void)
{
    struct node *node = malloc(sizeof *node);
    if (node) {
        node->owners = 1;
        node->count = 0;
    }
    return node;
}

static void node_release(struct node *node, int level)
{
    if (--node->owners > 0)
        return;
    for (int i = 0; level > 0 && i < node->count; i++)
        node_release(node->entries[i].child, level - 1);
    free(node);
}

static bool make_private(struct node **node, int level)
{
    if ((*node)->owners == 1)
        return true;
    struct node *copy = malloc(sizeof *copy);
    if (!copy)
        return false;
    *copy = **node;
    copy->owners = 1;
    for (int i = 0; level > 0 && i < copy->count; i++)
        copy->entries[i].child->owners++;
    (*node)->owners--;
    *node = copy;
    return true;
}

/* The last entry that starts at or before the address, or -1. */
static int search(const struct node *node, uint64_t address)
{
    uint64_t key = address << 8 | 0xff;
    if (node->count && node->entries[node->count - 1].key <= key)
        return node->count - 1;
    int first = 0;
    for (int count = node->count; count > 1; count -= count / 2)
        first += node->entries[first + count / 2].key <= key ? count / 2 : 0;
    return node->count && node->entries[first].key <= key ? first : -1;
}

/* A leaf of a large heap is rarely cached, and a search would wait for its lines one after another. */
static void fetch_whole(const struct node *node)
{
    enum { LINE = 64 };
    for (size_t offset = 0; offset < sizeof *node; offset += LINE)
        __builtin_prefetch((const char *)node + offset);
}

/* Points the path at the last block that starts at or before the address, and makes its nodes writable. */
static bool seek(struct heap *heap, uint64_t address)
{
    struct path *path = &heap->path;
    if (address < heap->leaf_end && address >= path->nodes[0]->entries[0].key >> 8) {
        path->at[0] = search(path->nodes[0], address);
        return true;
    }
    heap->leaf_end = 0;
    uint64_t end = UINT64_MAX;
    struct node **node = &heap->root;
    for (int level = heap->height;; level--) {
        if (level == 0)
            fetch_whole(*node);
        if (!make_private(node, level))
            return false;
        int at = search(*node, address);
        path->nodes[level] = *node;
        path->at[level] = at = level ? MAX(at, 0) : at;
        if (level == 0)
            break;
        if (at + 1 < (*node)->count)
            end = (*node)->entries[at + 1].key >> 8;
        node = &(*node)->entries[at].child;
    }
    heap->leaf_end = (*node)->count ? end : 0;
    return true;
}

/* The block that the path leads to; an empty one at 0 if there is none. */
static struct heap_block block_at(const struct path *path)
{
    return path->at[0] < 0 ? (struct heap_block){0} : unpack(&path->nodes[0]->entries[path->at[0]]);
}

static void refresh_keys(const struct heap *heap, const struct path *path, int level)
{
    for (level++; level <= heap->height; level++)
        path->nodes[level]->entries[path->at[level]].key = path->nodes[level - 1]->entries[0].key;
}

static void count_block(struct heap *heap, struct heap_block block, int64_t sign)
{
    int64_t blocks = sign * (block.skipped + 1);
    holdings_add(&heap->holdings, block.chain, blocks * (int64_t)block.size, blocks);
}

static void replace(struct heap *heap, const struct path *path, struct heap_block block)
{
    count_block(heap, block_at(path), -1);
    count_block(heap, block, 1);
    path->nodes[0]->entries[path->at[0]] = pack(block);
    if (path->at[0] == 0)
        refresh_keys(heap, path, 0);
}

static void erase(struct heap *heap, const struct path *path)
{
    count_block(heap, block_at(path), -1);
    if (path->nodes[0]->count == 1)
        heap->leaf_end = 0;
    int level = 0;
    for (; level < heap->height && path->nodes[level]->count == 1; level++)
        free(path->nodes[level]);
    struct node *node = path->nodes[level];
    int at = path->at[level];
    memmove(node->entries + at, node->entries + at + 1, (size_t)(--node->count - at) * sizeof(struct entry));
    if (node->count == 0)
        heap->height = 0;
    else if (at == 0)
        refresh_keys(heap, path, level);
}

static void put(struct node *node, int at, struct entry entry)
{
    memmove(node->entries + at + 1, node->entries + at, (size_t)(node->count++ - at) * sizeof entry);
    node->entries[at] = entry;
}

/* Heaps mostly grow upwards, so a node that overflows near its end is left nearly full. */
static void split(struct node *node, struct node *right, int at, struct entry entry)
{
    node->count = MAX(MIN(at, FANOUT - 2), FANOUT / 2);
    right->count = FANOUT - node->count;
    memcpy(right->entries, node->entries + node->count, (size_t)right->count * sizeof entry);
    if (at <= node->count)
        put(node, at, entry);
    else
        put(right, at - node->count, entry);
}

static bool insert_after(struct heap *heap, const struct path *path, struct heap_block block)
{
    /* All the nodes are allocated first, so that a failure changes nothing. */
    struct node *spare[MOST_LEVELS + 1];
    int splits = 0;
    while (splits <= heap->height && path->nodes[splits]->count == FANOUT)
        splits++;
    bool grows = splits > heap->height;
    for (int i = 0; i < splits + grows; i++) {
        if (i == MOST_LEVELS || !(spare[i] = node_new())) {
            while (i-- > 0)
                free(spare[i]);
            return false;
        }
    }
    if (splits)
        heap->leaf_end = 0;
    count_block(heap, block, 1);
    struct entry entry = pack(block);
    for (int level = 0; level < splits; level++) {
        split(path->nodes[level], spare[level], path->at[level] + 1, entry);
        refresh_keys(heap, path, level);
        entry = (struct entry){.key = spare[level]->entries[0].key, .child = spare[level]};
    }
    if (grows) {
        put(spare[splits], 0, (struct entry){.key = heap->root->entries[0].key, .child = heap->root});
        put(spare[splits], 1, entry);
        heap->root = spare[splits];
        heap->height++;
    } else {
        put(path->nodes[splits], path->at[splits] + 1, entry);
        if (path->at[splits] < 0)
            refresh_keys(heap, path, splits);
    }
    return true;
}

struct heap *heap_new(void)
{
    struct heap *heap = calloc(1, sizeof *heap);
    if (heap && !(heap->root = node_new())) {
        free(heap);
        return NULL;
    }
    if (heap)
        heap->holdings = holdings_start();
    return heap;
}

struct heap *heap_copy(struct heap *heap)
{
    struct heap *copy = malloc(sizeof *copy);
    if (!copy)
        return NULL;
    heap->leaf_end = 0;
    *copy = *heap;
    heap->root->owners++;
    if (holdings_copy(&copy->holdings, &heap->holdings))
        return copy;
    heap_free(copy);
    return NULL;
}

void heap_free(struct heap *heap)
{
    if (!heap)
        return;
    node_release(heap->root, heap->height);
    holdings_free(&heap->holdings);
    free(heap);
}

struct holdings *heap_holdings(struct heap *heap)
{
    return &heap->holdings;
}

/* Removes the blocks that start after `first` and up to `last`, and cuts short one that reaches `first` from
 * below. Leaves the path at the last block that starts at or before `first`. */
static bool make_room(struct heap *heap, uint64_t first, uint64_t last)
{
    struct path *path = &heap->path;
    if (!seek(heap, last))
        return false;
    while (block_at(path).address > first) {
        erase(heap, path);
        if (path->at[0]-- == 0 && !seek(heap, last))
            return false;
    }
    struct heap_block found = block_at(path);
    if (found.address < first && first - found.address < found.size)
        replace(heap, path,
                (struct heap_block){found.address, first - found.address, found.chain, found.skipped});
    return true;
}

static bool starts_at(const struct path *path, uint64_t address)
{
    return path->at[0] >= 0 && block_at(path).address == address;
}

bool heap_add(struct heap *heap, struct heap_block block)
{
    block.address &= ADDRESS_MASK;
    block.size = MIN(block.size, MIN(LARGEST_SIZE, ADDRESS_MASK - block.address));
    if (block.skipped)
        heap->latest_skipping[heap->skipping_count++ % LATEST_BLOCKS] = block;
    if (!make_room(heap, block.address, block.address + block.size - (block.size > 0)))
        return false;
    if (!starts_at(&heap->path, block.address))
        return insert_after(heap, &heap->path, block);
    replace(heap, &heap->path, block);
    return true;
}

bool heap_remove(struct heap *heap, uint64_t address, struct heap_block *removed)
{
    *removed = (struct heap_block){0};
    if (!seek(heap, address & ADDRESS_MASK))
        return false;
    if (starts_at(&heap->path, address & ADDRESS_MASK)) {
        *removed = block_at(&heap->path);
        erase(heap, &heap->path);
    }
    if (removed->skipped)
        heap->latest_freed[hash_mix(removed->chain, address >> ARENA_BITS) % FREED_BLOCKS] = *removed;
    return true;
}

bool heap_clear_range(struct heap *heap, uint64_t address, uint64_t size)
{
    if (size == 0)
        return true;
    uint64_t first = address & ADDRESS_MASK, last = first + MIN(size - 1, ADDRESS_MASK - first);
    struct heap_block rest = {0};
    if (heap_find(heap, last, &rest))
        rest = (struct heap_block){last + 1, rest.address + rest.size - (last + 1), rest.chain, rest.skipped};
    if (!make_room(heap, first, last))
        return false;
    if (starts_at(&heap->path, first))
        erase(heap, &heap->path);
    return rest.size == 0 || heap_add(heap, rest);
}

bool heap_find(struct heap *heap, uint64_t address, struct heap_block *block)
{
    address &= ADDRESS_MASK;
    const struct node *node = heap->root;
    int at = search(node, address);
    for (int level = heap->height; level > 0 && at >= 0; level--) {
        node = node->entries[at].child;
        at = search(node, address);
    }
    if (at < 0)
        return false;
    struct heap_block found = unpack(&node->entries[at]);
    if (address - found.address >= found.size)
        return false;
    *block = found;
    return true;
}

const struct heap_block *heap_latest_skipping(const struct heap *heap)
{
    return heap->latest_skipping;
}

const struct heap_block *heap_latest_freed(const struct heap *heap)
{
    return heap->latest_freed;
}

static size_t gather(const struct node *node, int level, uint64_t address, bool above,
                     struct heap_block *blocks, size_t most)
{
    size_t count = 0;
    int at = search(node, address);
    if (above)
        at = level ? MAX(at, 0) : at + 1;
    for (; at >= 0 && at < node->count && count < most; at += above ? 1 : -1) {
        if (level)
            count += gather(node->entries[at].child, level - 1, address, above, blocks + count, most - count);
        else
            blocks[count++] = unpack(&node->entries[at]);
    }
    return count;
}

size_t heap_neighbours(const struct heap *heap, uint64_t address, bool above, struct heap_block *blocks,
                       size_t most)
{
    return gather(heap->root, heap->height, address & ADDRESS_MASK, above, blocks, most);
}
