/* A comment names what holds the block that its line allocates. With "?", none will do too. */
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define KEEP(pointer) ({ __asm__ volatile("" : : "r"(pointer) : "memory"); })

struct grid {
    long count;
    double *cells;
    int *flags;
};

struct world {
    int step;
    struct grid land, *sea;
    float *layers[4];
    union {
        long *whole;
        short *halves;
    } either;
};

struct pool {
    char *chunk;
    size_t used;
};

double *weights;
static struct world earth;
__thread int *scratch;
static struct listed {
    struct listed *next;
    long size;
} * all_blocks;

APART void *xmalloc(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

static inline void *zeroed(size_t size)
{
    void *memory = xmalloc(size);
    return memset(memory, 0, size);
}

APART void *listing_malloc(size_t size)
{
    struct listed *header = malloc(sizeof *header + size);
    header->next = all_blocks;
    all_blocks = header;
    return header + 1;
}

APART void *aligned(size_t size)
{
    void *result;
    return posix_memalign(&result, 64, size) ? NULL : result;
}

APART void fill(double **out, long count)
{
    *out = malloc(count * sizeof **out);
}

APART void *carve(struct pool *pool, size_t size)
{
    if (!pool->chunk)
        pool->chunk = malloc(1 << 16);
    pool->used += size;
    return pool->chunk + pool->used - size;
}

APART struct grid make_grid(long count)
{
    struct grid made = {count};
    made.cells = xmalloc(count * sizeof(double)); // copy.cells
    KEEP(made.cells);
    made.flags = zeroed(count * sizeof(int)); // copy.flags
    return made;
}

APART struct grid *new_grid(long count)
{
    struct grid *grid = malloc(sizeof *grid); // earth.sea
    double *p = malloc(count * sizeof *p);    // earth.sea->cells
    KEEP(p);
    grid->cells = p;
    return grid;
}

APART void start_grid(struct grid *grid, long count)
{
    for (long i = 0; i < count; i++)
        KEEP(i);
    grid->flags = calloc(count, sizeof(int)); // world->land.flags
}

APART void choose(struct grid *first, struct grid *second, int which)
{
    struct grid *chosen = which % 3 ? first : second;
    KEEP(chosen);
    chosen->cells = malloc(64); // chosen->cells?
    KEEP(chosen);
}

APART void branch(struct world *world, int which)
{
    float *made = malloc(80); // world->layers[1] or world->layers[2]
    if (which > 5) {
        KEEP(1);
        world->layers[1] = made;
        KEEP(3);
    } else {
        KEEP(2);
        world->layers[2] = made;
        KEEP(4);
    }
}

APART struct listed *new_listed(void)
{
    struct listed *object = malloc(sizeof *object); // mine
    object->next = all_blocks;
    return all_blocks = object;
}

APART void append(struct listed **tail, long count)
{
    while (count--) {
        *tail = xmalloc(sizeof **tail); // *tail
        tail = &(*tail)->next;
        KEEP(tail);
    }
}

struct header {
    long count;
    const char *name;
};

struct list {
    long count;
    double *items;
};

APART struct header *new_list(long count)
{
    struct list *list = xmalloc(sizeof *list);
    list->items = xmalloc(count); // list->items
    return (struct header *)list;
}

int main(int argc, char **argv)
{
    long count = argc + 7;
    weights = malloc(count * sizeof *weights); // weights
    scratch = malloc(count * sizeof *scratch); // scratch
    KEEP(&scratch);
    struct grid copy = make_grid(count);
    KEEP(&copy);
    earth.sea = new_grid(count);
    KEEP(&earth);
    struct world *world = xmalloc(sizeof *world); // world
    start_grid(&world->land, count);
    for (long i = 0; i < count / 2; i++)
        world->layers[i] = xmalloc(count); // world->layers[i]
    world->either.halves = malloc(count);  // world->either
    branch(world, argc);
    choose(&copy, &world->land, argc);
    double **rows = xmalloc(count * sizeof *rows); // rows
    for (long i = 0; i < count; i++)
        rows[i] = zeroed(count);                         // rows[i]
    struct grid *grids = xmalloc(count * sizeof *grids); // grids
    for (long i = 0; i < count; i++)
        grids[i].flags = xmalloc(count);  // grids[i].flags
    long *listed = listing_malloc(count); // listed
    float *vectors = aligned(count);      // vectors
    double *filled;
    fill(&filled, count); // filled
    struct header *object = new_list(count);
    KEEP(object);
    struct listed *mine = new_listed();
    append(&mine->next, count);
    KEEP(mine);
    struct pool pool = {0};
    long *piece = carve(&pool, 16);        // pool.chunk
    double *now = malloc(count), *swapped; // now
    double *next = malloc(count);          // next
    for (long i = 0; i < count; i++) {
        swapped = now, now = next, next = swapped;
        KEEP(now);
    }
    weights = realloc(weights, 2 * count * sizeof *weights); // weights
    KEEP(world), KEEP(rows), KEEP(grids), KEEP(listed), KEEP(vectors), KEEP(filled), KEEP(piece), KEEP(next);
    return !argv;
}
