/* Samples one running process, and finds the data and the node behind each sample. */
#ifndef TOP_WATCHER_H
#define TOP_WATCHER_H

#include "binary/frame.h"
#include "binary/thread_state.h"
#include "machine/topology.h"

#include <stallmap/sample.h>

/* Equal chains have equal pointers, which last as long as the watcher. */
struct chain;

struct hit {
    pid_t tid;
    int from, home; /* the nodes of the CPU and of the page; -1 if unknown */
    bool has_address, has_latency;
    uint64_t address;
    uint32_t latency; /* cycles */
    uint32_t object, variable, code;
    const struct chain *chain; /* only from a detailed watcher */
};

struct watcher_request {
    const struct topology *topology;
    pid_t pid;
    uint32_t frequency;
    bool detailed; /* names, call chains, and latencies where hardware gives them */
    void (*take)(void *context, pid_t pid, const struct hit *hit);
    void *context;
};

enum { CHAIN_STACK_BYTES = 8192 };

struct watcher;

int watcher_open(const struct watcher_request *request, struct watcher **watcher,
                 struct stallmap_error *error);
void watcher_close(struct watcher *watcher);
int watcher_drain(struct watcher *watcher, struct stallmap_error *error);

bool watcher_is_detailed(const struct watcher *watcher);
enum stallmap_method watcher_method(const struct watcher *watcher);
/* How many samples were lost since the last call. */
uint64_t watcher_take_losses(struct watcher *watcher);
/* What the user should know about the names and nodes. NULL past the last. */
const char *watcher_note(const struct watcher *watcher, size_t index);

/* The strings are untrusted, and NULL where unknown. */
struct data_name {
    const char *name, *kind, *type;
};
struct data_name watcher_data(const struct watcher *watcher, uint32_t object, uint32_t variable);
const char *watcher_code(const struct watcher *watcher, uint32_t code);

/* `state` may be NULL. NULL if the process is not known yet, or when out of memory. */
const struct chain *watcher_unwind(struct watcher *watcher, uint64_t ip, const struct thread_state *state);
/* Innermost first, with inlined calls. */
size_t watcher_frames(struct watcher *watcher, const struct chain *chain, struct frame *frames,
                      size_t capacity);

#endif
