/* Follows processes and their threads through events. */
#ifndef PROCESS_PROCESSES_H
#define PROCESS_PROCESSES_H

#include "process/process.h"

struct processes_options {
    bool live;            /* they exist now, on this machine */
    bool attached;        /* they were running before we came, so /proc has to describe them */
    bool whole_machine;   /* they are unrelated programs, so a bare heap is worth its process's name */
    bool expects_tracker; /* so a process without it is worth a note */
    time_t ended_by;      /* if they are not live and it is known */
    bool without_debug_files;
    bool frees_mappings; /* the caller keeps no code_address from one event to the next */
};

struct thread {
    uint32_t tid;
    uint32_t id; /* 0 until an entry needs it */
    struct process *process;
    const char *name;
    uint64_t pointer;
    uint64_t stack_start, stack_size;
};

/* It must not move once it has been started. */
struct processes {
    struct processes_options options;
    struct journal *journal;
    struct modules modules;
    struct table by_pid, threads;
    bool misses_mappings; /* the kernel does not report them, or its reports were lost */
};

void processes_start(struct processes *processes, struct journal *journal, struct processes_options options);
void processes_free(struct processes *processes);

/* Events must come in time order. */
void processes_apply(struct processes *processes, const struct event *event);
/* Notes what went unnamed in the processes that still run. */
void processes_end(struct processes *processes);
/* Closes the binaries that nothing has mapped or used since the last call. True if there were any. */
bool processes_close_unused(struct processes *processes);

struct process *process_find(const struct processes *processes, uint32_t pid);
/* Pointers to threads last until the next thread is added or removed. */
struct thread *thread_find(const struct processes *processes, uint32_t tid);
struct thread *thread_get(struct processes *processes, uint32_t pid, uint32_t tid);
uint32_t thread_id(struct thread *thread);

/* Where process `pid` sees the bytes at `place`. False if it does not map them. */
bool processes_address_in(const struct processes *processes, uint32_t pid, const struct place *place,
                          uint64_t *address);

#endif
