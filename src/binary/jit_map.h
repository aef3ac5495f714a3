/* The names of generated code, from the /tmp/perf-PID.map that a JIT runtime writes for profilers. */
#ifndef BINARY_JIT_MAP_H
#define BINARY_JIT_MAP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct jit_function {
    uint64_t start, size; /* in the process */
    const char *name;     /* lasts as long as the map */
};

struct jit_map;

/* The file need not exist yet. NULL when out of memory. */
struct jit_map *jit_map_open(pid_t pid);
void jit_map_close(struct jit_map *map);

/* The newest entry that covers `address`. Reads what has been added to the file since the last call. */
bool jit_map_find(struct jit_map *map, uint64_t address, struct jit_function *function);

#endif
