/* Reads other tools' files as events. */
#ifndef IMPORT_IMPORT_H
#define IMPORT_IMPORT_H

#include "machine/topology.h"
#include "sample/event.h"

/* What a file says about its run. Strings are "" where it says nothing. */
struct import_info {
    enum stallmap_method method;
    enum architecture architecture;
    const char *command, *host, *cpu_id;
    const char *event_names;
    uint32_t frequency; /* 0 unless samples were taken at a fixed rate in time */
    struct cache_sizes caches;
    const int *cpu_nodes; /* the node of each CPU number, or -1 */
    size_t cpu_count;
    struct kernel_symbols *kernel; /* NULL if the file says nothing of its kernel */
};

struct import_sink {
    /* Called once, before any event. */
    int (*begin)(void *context, const struct import_info *info, struct stallmap_error *error);
    /* Something that the reader of the report should know, such as that the file is cut short. */
    int (*warn)(void *context, const char *message, struct stallmap_error *error);
    void (*progress)(void *context, uint64_t bytes_read);
    struct event_sink events; /* in time order; its context is also given to the calls above */
};

struct importer {
    /* Judges by a file's first 4 KiB, or all of it if it is shorter. */
    bool (*recognises)(const void *head, size_t size);
    /* `fd` is a regular file, read from its start. `path` is for messages. */
    int (*read)(int fd, const char *path, const struct import_sink *sink, struct stallmap_error *error);
};

/* NULL if the file is none of theirs. */
const struct importer *importer_for(const void *head, size_t size);

#endif
