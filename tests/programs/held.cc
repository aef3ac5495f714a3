/* Heap blocks that are held in known ways, and read in turn. With an argument, it allocates them, prints
 * "ready" and waits for a line, so that a recorder can attach. */
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <vector>

#define APART __attribute__((noinline))

enum { WORDS = 1 << 20, ROWS = 16, ROW_WORDS = 1 << 16 };

struct Cell {
    long id, mass;
};

struct Mesh {
    std::vector<long> heights;
    Cell *cells;
    long **rows;
};

long *weights, *hidden, *left, *right, *stale;
static volatile uintptr_t zero;

static double seconds()
{
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

APART static void read_all_over(const volatile long *words, long count, double duration)
{
    unsigned long state = 1;
    for (double until = seconds() + duration; seconds() < until;)
        for (int i = 0; i < 5000; i++) {
            state = state * 6364136223846793005ul + 1;
            state += words[(state >> 40) % count];
        }
}

APART static long *filled(long count)
{
    void *block = malloc(count * sizeof(long));
    return static_cast<long *>(memset(block, 1, count * sizeof(long)));
}

/* No reading of the code shows where this goes. */
APART static long *disguised(long count)
{
    return reinterpret_cast<long *>(reinterpret_cast<uintptr_t>(filled(count)) ^ zero);
}

APART static void use_scratch()
{
    long *scratch = filled(ROW_WORDS / 8);
    read_all_over(scratch, ROW_WORDS / 8, 0.015);
    free(scratch);
}

APART static void use_nameless()
{
    read_all_over(static_cast<long *>(calloc(WORDS, sizeof(long))), WORDS, 0.05);
}

APART static void fill(Mesh *mesh)
{
    mesh->heights.resize(WORDS, 1);
    mesh->cells = reinterpret_cast<Cell *>(filled(WORDS));
    mesh->rows = new long *[ROWS];
    for (int i = 0; i < ROWS + int(zero); i++)
        mesh->rows[i] = filled(ROW_WORDS);
}

int main(int count, char **)
{
    weights = filled(WORDS);
    hidden = disguised(WORDS);
    for (uintptr_t i = zero; i < 2; i++)
        *(i == zero ? &left : &right) = disguised(WORDS);
    Mesh *mesh = new Mesh;
    fill(mesh);
    std::vector<long> contribution(WORDS, 2);
    if (count > 1) {
        puts("ready");
        fflush(stdout);
        getchar();
    } else {
        /* It keeps pointing to where the scratch blocks will be. */
        free(stale = filled(ROW_WORDS / 8));
    }
    for (int round = 0; round < 4; round++) {
        for (long *each : {weights, hidden, left, right})
            read_all_over(each, WORDS, 0.025);
        read_all_over(mesh->heights.data(), WORDS, 0.025);
        read_all_over(&mesh->cells->id, WORDS, 0.025);
        read_all_over(contribution.data(), WORDS, 0.025);
        for (int i = 0; i < ROWS; i++)
            read_all_over(mesh->rows[i], ROW_WORDS, 0.002);
        if (count == 1)
            use_scratch();
    }
    if (count == 1)
        use_nameless();
    __asm__ volatile("" : : "r"(mesh), "r"(&contribution) : "memory");
    puts("0");
}
