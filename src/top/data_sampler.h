/* Samples one running process, and finds the data and the node behind each sample. */
#ifndef TOP_DATA_SAMPLER_H
#define TOP_DATA_SAMPLER_H

#include "binary/frame.h"
#include "binary/thread_state.h"
#include "machine/topology.h"

#include <stallmap/sample.h>

/* Equal chains have equal pointers, which last as long as the data sampler. */
struct chain;

struct data_sample {
    pid_t tid;
    int from, home; /* the nodes of the CPU and of the page; -1 if unknown */
    bool has_address, has_latency;
    uint64_t address;
    uint32_t latency; /* cycles */
    uint32_t object, variable, code;
    const struct chain *chain; /* only from a detailed sampler */
};

struct data_sampler_request {
    const struct topology *topology;
    pid_t pid;
    uint32_t frequency;
    bool detailed; /* names, call chains, and latencies where hardware gives them */
    void (*take)(void *context, pid_t pid, const struct data_sample *sample);
    void *context;
};

enum { CHAIN_STACK_BYTES = 8192 };

struct data_sampler;

int data_sampler_open(const struct data_sampler_request *request, struct data_sampler **sampler,
                      struct stallmap_error *error);
void data_sampler_close(struct data_sampler *sampler);
int data_sampler_drain(struct data_sampler *sampler, struct stallmap_error *error);

bool data_sampler_is_detailed(const struct data_sampler *sampler);
enum stallmap_method data_sampler_method(const struct data_sampler *sampler);
/* How many samples were lost since the last call. */
uint64_t data_sampler_take_losses(struct data_sampler *sampler);
/* What the user should know about the names and nodes. NULL past the last. */
const char *data_sampler_note(const struct data_sampler *sampler, size_t index);

/* The strings are untrusted, and NULL where unknown. */
struct data_name {
    const char *name, *kind, *type;
};
struct data_name data_sampler_name(const struct data_sampler *sampler, uint32_t object, uint32_t variable);
const char *data_sampler_code(const struct data_sampler *sampler, uint32_t code);

/* `state` may be NULL. NULL if the process is not known yet, or when out of memory. */
const struct chain *data_sampler_unwind(struct data_sampler *sampler, uint64_t ip,
                                        const struct thread_state *state);
/* Innermost first, with inlined calls. */
size_t data_sampler_frames(struct data_sampler *sampler, const struct chain *chain, struct frame *frames,
                           size_t capacity);

#endif
