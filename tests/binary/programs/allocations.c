/* A comment gives the type of the block that its line allocates. With "?", none will do as well. */
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

struct node {
    long key;
    struct node *next;
};
struct entry {
    int key, value;
    double weight;
};
struct table {
    size_t size;
    struct entry *entries;
    char *text;
    void *spare;
};
struct packet {
    int length;
    short words[];
};
struct header {
    size_t size, check;
};
struct tree {
    long keys[2];
    struct node *first;
    struct tree *children[2];
};
typedef struct {
    float x, y, z;
} point;

struct node *list, *rows[8];
struct table shared;
volatile size_t amount = 6;

APART void *checked(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

APART void *zeroed(size_t size)
{
    return memset(checked(size), 0, size);
}

APART void *jumping(size_t size)
{
    return calloc(1, size);
}

APART struct node *new_node(void)
{
    return calloc(1, sizeof(struct node)); // struct node
}

APART struct table *new_table(size_t size)
{
    struct table *table = malloc(sizeof *table); // struct table
    if (!table)
        return NULL;
    table->entries = calloc(size, sizeof *table->entries); // struct entry
    if (!table->entries)
        return NULL;
    table->text = malloc(sizeof *table); // none
    if (!table->text)
        return NULL;
    table->spare = malloc(sizeof *table); // none
    return table->spare ? table : NULL;
}

static inline __attribute__((always_inline)) struct table *with_spare(struct table *table)
{
    table->spare = malloc(sizeof *table); // none
    return table;
}

static inline __attribute__((always_inline)) point *new_point(void)
{
    return malloc(sizeof(point)); // point
}

APART void *with_header(size_t size)
{
    struct header *header = malloc(sizeof *header + size); // none
    header->size = size;
    KEEP(header);
    return header + 1;
}

APART int fill(struct entry **result, struct table *tables, size_t index)
{
    *result = malloc(amount * sizeof **result);               // struct entry
    tables[index].entries = malloc(amount * sizeof **result); // struct entry?
    return 0;
}

APART void branch(struct tree *tree, size_t side)
{
    tree->children[side] = malloc(sizeof *tree);     // struct tree?
    tree->first = malloc(sizeof *tree->first);       // struct node
    tree->first->next = malloc(sizeof *tree->first); // struct node
}

APART void globals(size_t index)
{
    list = malloc(sizeof *list);                                             // struct node
    rows[index] = malloc(amount * sizeof *list);                             // struct node
    shared.entries = realloc(shared.entries, amount * sizeof(struct entry)); // struct entry
}

APART void wrapped(void)
{
    double *weights = checked(amount * sizeof *weights); // double
    KEEP(weights);
    point *points = zeroed(amount * sizeof *points); // point
    KEEP(points);
    struct packet *packet = jumping(sizeof *packet + amount); // struct packet
    KEEP(packet);
    char *text = checked(amount); // none
    KEEP(text);
    struct entry *aligned;
    if (posix_memalign((void **)&aligned, 64, amount * sizeof *aligned) == 0) // struct entry
        KEEP(aligned);
}

APART void either(int which)
{
    void *block = malloc(amount * 16); // none
    if (which) {
        struct node *node = block;
        node->key = 1;
        KEEP(node);
    } else {
        struct entry *entry = block;
        entry->weight = 2;
        KEEP(entry);
    }
}

int main(int count, char **words)
{
    static struct tree tree;
    struct table *table = new_table(amount);
    struct entry *entries;
    KEEP(new_node());
    KEEP(with_spare(table));
    KEEP(new_point());
    KEEP(with_header(amount * 16));
    fill(&entries, table, count - 1);
    branch(&tree, count);
    globals(count);
    wrapped();
    either(count);
    return !words;
}
