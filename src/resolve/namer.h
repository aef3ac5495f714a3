/* Follows processes through their events, and turns each sample into a named entry. */
#ifndef RESOLVE_NAMER_H
#define RESOLVE_NAMER_H

#include "binary/access.h"
#include "format/entry.h"
#include "machine/topology.h"
#include "sample/event.h"

/* Private bits in a sample's flags: it was not taken by the sampling method. */
enum {
    SAMPLE_CODE_HIT = 1 << 24, /* an execute breakpoint */
    SAMPLE_DATA_HIT = 1 << 25, /* a watchpoint; `address` is the watched word */
    SAMPLE_PAGE_FAULT = 1 << 26,
};

/* A named sample with what only matters while the program lives. */
struct sighting {
    struct sample_entry entry;
    uint32_t pid, tid;
    uint64_t instruction; /* its address in the process; 0 if in doubt */
    struct access access;
};

struct namer_options {
    enum architecture architecture;
    struct entry_sink sink;
    bool notes_sources; /* delivers an ENTRY_SOURCE for each source file that it names */
    /* The processes exist now, on this machine. */
    bool live;
    /* They were running before we came, so /proc has to describe them. */
    bool attached;
    /* They are unrelated programs, so a bare heap is worth its process's name. */
    bool whole_machine;
    /* The tracker was asked for, so a process without it is worth a note. */
    bool expects_tracker;
    /* Finds addresses but names neither code nor data, so that no debug information is read. */
    bool addresses_only;
    /* Sees each sample and breakpoint hit before it is delivered, and may add to its entry. Optional. */
    int (*observe)(void *context, struct sighting *sighting, struct stallmap_error *error);
    void *observer;
};

struct namer;

struct namer *namer_new(const struct namer_options *options);
void namer_free(struct namer *namer);

/* Delivers the run's entry. `cpu_nodes` has each CPU's node, or -1; `nodes` may add ones without CPUs. */
int namer_begin(struct namer *namer, struct run_entry run, struct cache_sizes caches, const int *cpu_nodes,
                size_t cpu_count, const id_list *nodes, struct stallmap_error *error);
/* An event_sink's function; `context` is the namer. Events must come in time order. */
int namer_take(void *context, const struct event *event, struct stallmap_error *error);
/* Adds the losses to `totals` and delivers it. */
int namer_total(struct namer *namer, struct totals_entry totals, struct stallmap_error *error);

/* Under the signal method, notes what would keep the tracker out of a command that has just started. */
void namer_examine_command(struct namer *namer, pid_t pid);
/* Now and then, lets go of the binaries that no process maps any more. */
void namer_tidy(struct namer *namer, uint64_t now);

/* Delivers a note, unless the same one was already given. */
void namer_note(struct namer *namer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Where process `pid` sees the bytes at `place`. False if it does not map them. */
bool namer_address_in(struct namer *namer, uint32_t pid, const struct place *place, uint64_t *address);

#endif
