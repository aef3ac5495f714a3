/* The analysis while entries are still arriving. Functions that return bool give false when out of memory. */
#ifndef ANALYZE_TALLY_H
#define ANALYZE_TALLY_H

#include "analyze/figures.h"
#include "base/error.h"

/* A thread gets a new id at each exec. */
struct defined_thread {
    struct profile_thread *named; /* as it was called under this id, for the name of its stack */
    struct profile_thread *whole; /* has the samples of all its ids */
};

struct defined_type {
    const struct type *type;
    unsigned depth;
};

/* What the ids of the input in hand stand for. */
struct definitions {
    VEC(struct defined_thread) threads;
    VEC(struct location *) locations;
    VEC(struct defined_type) types;
    VEC(const struct reading *) readings;
    VEC(struct object *) objects;
    VEC(const struct stack_node *) stacks;
    VEC(struct sampler *) samplers;
    struct sampler *implied_sampler; /* of samples that name none */
    enum stallmap_method method;
    uint64_t period;
    VEC(uint32_t) cpu_nodes; /* node + 1 */
    bool several_nodes;
};

/* The object that a sample is known to be in by itself; NULL if none. */
static inline struct object *own_object(const struct named_sample *sample)
{
    uint32_t finding = sample->entry->finding;
    return finding == FINDING_EXACT || finding == FINDING_BASE_ONLY ? sample->object : NULL;
}

/* The recorder's kernel samples say what the kernel did for the program. They are outside `samples`. */
static inline bool is_kernel_work(const struct sample_entry *entry)
{
    return entry->flags & STALLMAP_SAMPLE_KERNEL && entry->activity;
}

static inline struct input *current_input(const struct stallmap_profile *profile)
{
    return &profile->inputs.items[profile->inputs.count - 1];
}

/* The absolute value of a difference between two addresses or times. */
static inline uint64_t magnitude(uint64_t step)
{
    return step >> 63 ? -step : step;
}

/* An atomic or an increment waits for its load, so only plain stores count as stores. */
static inline bool is_plain_store(const struct sample_entry *entry)
{
    return (entry->flags & (STALLMAP_SAMPLE_READ | STALLMAP_SAMPLE_WRITE)) == STALLMAP_SAMPLE_WRITE;
}

static inline int undefined(const char *what, uint32_t id, struct stallmap_error *error)
{
    return fail(error, EBADMSG, "%s %u is used before it is defined, or defined out of order", what, id);
}

static inline void hardware_sums_add(struct hardware_sums *sums, const struct hardware_sums *more)
{
    sum_add(&sums->samples, more->samples);
    for (size_t level = 0; level < LEVELS; level++) {
        sum_add(&sums->by_level[level], more->by_level[level]);
        sums->latency_by_level[level] += more->latency_by_level[level];
        sums->with_latency_by_level[level] += more->with_latency_by_level[level];
    }
    for (size_t result = 0; result < TLB_RESULTS; result++)
        sum_add(&sums->by_tlb[result], more->by_tlb[result]);
    sums->latency += more->latency;
    sums->with_latency += more->with_latency;
    sums->hitm += more->hitm;
    sums->cycles += more->cycles;
}

/* Takes a text that has just been made, so NULL is out of memory. */
static inline bool add_message(message_list *list, const char *text)
{
    return text && vec_push(list, text);
}

/* What an earlier reading of the same files established. */
struct focus_filter {
    const char *function, *thread; /* NULL where that kind is not meant */
    bool *objects;                 /* by their number */
    size_t object_count;
};

/* Sums over the inputs whose samples do not show the kernel. */
struct unseen_kernel {
    double weight;   /* its time, on the scale of the samples */
    uint64_t faults; /* in or out of focus */
    uint64_t peak_resident;
    double all_weight; /* of all samples of all inputs */
    bool unknown;      /* an input has no system time */
};

/* Whether busy threads ran side by side or in turn, from one sample to the next. */
struct concurrency {
    const struct profile_thread *thread;
    uint64_t time, in_turn, side_by_side;
    uint32_t cpu;
};

struct tally {
    bool has_run;
    const struct sampler *wanted_sampler; /* from an earlier reading; else NULL */
    const struct sampler *hardware_sampler;
    const struct focus_filter *focus; /* NULL if all samples count */
    struct table thread_ids;
    struct sample_counter *counting;
    struct definitions defined;
    /* Keeps what the reading thread uses, above, off the cache lines that the counting thread writes. */
    char padding[128];
    uint64_t first_time, random;
    size_t points;
    struct table objects, locations; /* by what they are, so that inputs merge */
    struct table uses, spots, thread_objects, overwriting_loads, pending_samples, lines;
    struct table paths, sweeps;
    struct arena arena;
    /* Of the input in hand, in or out of focus. */
    double user_weight, kernel_weight;
    uint64_t faults;
    struct unseen_kernel unseen;
    struct concurrency concurrency;
    struct sharing *sharing;
    char end_padding[128];
};

/* definitions.c. Both fail with -EBADMSG for an id that is out of order or undefined. */
void definitions_start(struct tally *tally);
int definitions_take(struct stallmap_profile *profile, enum entry_kind kind, const void *body,
                     struct stallmap_error *error);
int definitions_look_up(const struct definitions *defined, const struct sample_entry *entry,
                        struct named_sample *sample, struct stallmap_error *error);
/* An object that no entry defines. Those of one name are the same. NULL when out of memory. */
struct object *definitions_add_object(struct stallmap_profile *profile, const struct object *wanted);
void definitions_free(struct definitions *defined);

/* samplers.c */
void samplers_begin_input(struct definitions *defined, const struct run_entry *run);
int samplers_define(struct stallmap_profile *profile, const struct sampler_entry *entry,
                    struct stallmap_error *error);
/* The thread that reads finds a sample's sampler, and the one that counts fills in its weight and sum. */
void samplers_weigh(struct named_sample *sample);
int samplers_look_up(struct stallmap_profile *profile, struct named_sample *sample,
                     struct stallmap_error *error);
/* One that should have been primary; NULL if the right one was. */
const struct sampler *samplers_find_better(const struct stallmap_profile *profile);
bool samplers_finish(struct stallmap_profile *profile);

/* counting.c. Catch up before touching anything that samples are counted in. Release it with free. */
struct sample_counter *counting_new(struct stallmap_profile *profile);
bool counting_add(struct sample_counter *counting, const struct named_sample *sample);
bool counting_catch_up(struct sample_counter *counting);
bool counting_end_input(struct sample_counter *counting);

/* samples.c */
void prefetch_sample(const struct stallmap_profile *profile, const struct named_sample *sample,
                     enum prefetch step);
bool count_sample(struct stallmap_profile *profile, struct named_sample *sample);

/* queued_stores.c. Fills each `queued_weight`, once footprints and contended lines are known. */
bool find_queued_stores(struct stallmap_profile *profile);

/* bursts.c */
int bursts_take(struct stallmap_profile *profile, const struct burst_entry *burst,
                struct stallmap_error *error);

/* uses.c */
void uses_start(struct tally *tally);
void uses_prefetch(const struct tally *tally, const struct named_sample *sample, enum prefetch step);
struct use *use_of(struct tally *tally, struct object *object, struct location *location);
/* Counts user-mode samples whose object, if any, is settled. NULL when out of memory. */
struct use *uses_count(struct stallmap_profile *profile, const struct call_path_key *path,
                       struct profile_thread *thread, enum finding finding, struct sample_sum samples);
void uses_end_input(struct stallmap_profile *profile);
bool uses_finish(struct stallmap_profile *profile);

/* hardware.c */
bool hardware_count(struct stallmap_profile *profile, const struct named_sample *sample);
void hardware_finish(struct stallmap_profile *profile); /* adds the objects' sums to the profile's */
void hardware_weigh_paths(struct stallmap_profile *profile);
bool hardware_compare_with_timer(struct stallmap_profile *profile);

/* call_paths.c */
const struct stack_node *stack_node_for(struct stallmap_profile *profile, const struct stack_node *caller,
                                        const struct location *location, bool cut);
/* The kernel's handler of page faults is among the frames. */
bool handles_faults(const struct location *location);
/* By their time in the parts whose bits are set, hottest first. */
bool rank_functions(const struct stallmap_profile *profile, unsigned parts, function_list *functions);

/* focus.c. Release the filter's objects with free. */
bool focus_prepare(const struct stallmap_profile *whole, struct focus_filter *focus);
bool focus_has_code(const struct focus_filter *focus, const struct location *location);
bool focus_has(const struct focus_filter *focus, const struct call_path_key *path,
               const struct profile_thread *thread);

/* time.c */
enum time_part time_part_of(const struct named_sample *sample);
bool time_count_kernel(struct stallmap_profile *profile, const struct named_sample *sample);
bool time_count_faults(struct stallmap_profile *profile, const struct named_sample *fault);
void time_end_input(struct stallmap_profile *profile);
bool time_finish(struct stallmap_profile *profile);

/* threads.c */
void threads_count(struct concurrency *seen, const struct named_sample *sample);
bool threads_finish(struct stallmap_profile *profile);

/* sweeps.c */
void sweeps_start(struct tally *tally);
bool sweeps_count(struct tally *tally, const struct named_sample *sample);
void sweeps_finish(struct stallmap_profile *profile);

/* groups.c */
bool group_objects(struct stallmap_profile *profile);

/* points.c */
bool keep_point(struct tally *tally, struct use *use, uint64_t address, uint64_t time);
void points_end_input(struct tally *tally, size_t input);
void points_finish(struct tally *tally);

/* overwritten.c: samples whose load overwrote its address. */
void overwritten_start(struct tally *tally);
bool overwritten_count_sample(struct tally *tally, const struct call_path_key *path,
                              const struct named_sample *sample);
/* `object` is NULL if the burst's hits disagree. */
bool overwritten_count_burst(struct tally *tally, const struct named_sample *first_hit, struct object *object,
                             const struct burst_entry *burst);
bool overwritten_settle(struct stallmap_profile *profile);
void overwritten_free(struct tally *tally);

/* patterns.c */
/* Gives the pattern of this burst. */
enum pattern pattern_vote(struct use *use, const struct burst_entry *burst, const uint64_t *addresses,
                          size_t count);
void patterns_finish(struct object *object);

/* footprint.c */
bool footprints_finish(struct object *object, uint64_t line_size); /* after patterns_finish */
/* Time at data that stays in L1 or L2 is not a miss, so no layout would save it. */
bool stays_in_cache(const struct stallmap_profile *profile, const struct object *object);
/* Sorts the addresses. 0 if they are too few. */
uint64_t estimate_footprint(uint64_t *addresses, size_t count, uint64_t line_size,
                            struct behaviour behaviour);

/* fields.c */
void fields_start(struct tally *tally);
bool fields_count_sample(struct tally *tally, struct use *use, const struct named_sample *sample);
/* Gives the sums of the sample's field, or NULL if it has none. */
bool fields_hardware_sums(struct tally *tally, const struct named_sample *sample,
                          struct hardware_sums **sums);
void fields_count_hit(struct use *use, const struct named_sample *hit);
bool fields_finish(struct stallmap_profile *profile);
bool is_hot_field(const struct object *object, const struct field *field);

/* lines.c */
bool lines_count_sample(struct stallmap_profile *profile, const struct named_sample *sample);
void lines_prefetch(const struct stallmap_profile *profile, const struct named_sample *sample,
                    enum prefetch step);
bool lines_finish(struct stallmap_profile *profile);

/* nodes.c */
bool nodes_count(struct stallmap_profile *profile, const struct named_sample *sample,
                 struct sample_sum samples);
bool nodes_count_first_touch(struct stallmap_profile *profile, const struct named_sample *fault);
void nodes_finish(struct stallmap_profile *profile);

/* ranks.c */
bool ranks_end_input(struct stallmap_profile *profile);
bool ranks_check_job(struct stallmap_profile *profile);

/* labels.c */
bool label_objects(struct stallmap_profile *profile);

/* names.c */
bool name_objects(struct stallmap_profile *profile);

/* pools.c. Call once objects have their types and labels. */
bool name_parts(struct stallmap_profile *profile);

/* advice.c */
bool give_advice(struct stallmap_profile *profile);

#endif
