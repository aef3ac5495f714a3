/* jit [NAME]: reads `table` from code that it has copied to anonymous memory. With a name, it lists that code
 * in its perf map. Prints its pid. */
#include "awkward.h"

#include <sys/mman.h>

enum { WORDS = 1 << 21, CODE_BYTES = 4096 };
static uint64_t table[WORDS];

extern const char __start_template[], __stop_template[]; // NOLINT(bugprone-reserved-identifier)

__attribute__((section("template"), used)) static uint64_t probe(const uint64_t *words, uint64_t state)
{
    for (int i = 0; i < 20000; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        state += words[(state >> 33) % WORDS];
    }
    return state;
}

int main(int count, char **arguments)
{
    size_t size = (size_t)(__stop_template - __start_template);
    char *code =
        mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, __start_template, size);
    __builtin___clear_cache(code, code + size);
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unlink(path);
    FILE *map = count > 1 ? fopen(path, "w") : NULL;
    if (map) {
        fprintf(map, "%lx %zx %s\n", (unsigned long)code, size, arguments[1]);
        fclose(map);
    }
    memset(table, 1, sizeof table);
    uint64_t state = 1;
    FOR_MILLISECONDS(map ? 1200 : 250) /* the code can be read only while the process lives */
    state = ((uint64_t(*)(const uint64_t *, uint64_t))code)(table, state);
    printf("%d\n", getpid());
    return state == 0;
}
