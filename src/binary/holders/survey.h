/* Lists the pointers that a running program's variables lead to, by following their types through its memory.
 * The values stay here: only the names that are made from them go into a recording. */
#ifndef BINARY_HOLDERS_SURVEY_H
#define BINARY_HOLDERS_SURVEY_H

#include "binary/holders/holders.h"

struct live_memory {
    bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
    /* Of the heap block that starts at `address`; 0 if none is known to. */
    uint64_t (*block_size)(void *context, uint64_t address);
    bool (*may_be_heap)(void *context, uint64_t address);
    void *context;
};

struct found_pointer {
    uint64_t value;
    uint64_t held_at; /* 0 if it was in a register */
    uint64_t end;     /* of the elements, if its container tells; else 0 */
    uint32_t number;  /* lower ones were found first, and are likelier to be owners */
    bool in_container;
    bool is_transient; /* it lies in a register, or in a variable of a function that may soon return */
};

struct survey;

/* NULL when out of memory. `memory` is used until survey_finish. It lists at most `capacity` pointers, and
 * leaves out any array that would take over a quarter of that. */
struct survey *survey_new(struct holder_finder *finder, struct live_memory memory, size_t capacity);
void survey_free(struct survey *survey);

/* Add globals first, then frames from the outermost in. */
void survey_add_globals(struct survey *survey, struct binary *binary, uint64_t bias);
void survey_add_frame(struct survey *survey, struct binary *binary, uint64_t ip,
                      const struct thread_state *state);
void survey_finish(struct survey *survey);

/* The pointers with values up to `address`, ascending. Of equal ones, only the first found is there. */
const struct found_pointer *survey_pointers_up_to(const struct survey *survey, uint64_t address,
                                                  size_t *count);
/* For a transient pointer: whether this frame has the same variable, with the same value. */
bool survey_confirm(struct survey *survey, const struct found_pointer *pointer, struct binary *binary,
                    uint64_t ip, const struct thread_state *state);
/* `element` is what it points to, or NULL. */
bool survey_name(struct survey *survey, const struct found_pointer *pointer, struct holder *holder,
                 const struct type **element);

#endif
