#include "process/processes.h"

#include "machine/files.h"
#include "process/diagnosis.h"

struct process_row {
    uint32_t pid;
    struct process *process;
};

void processes_start(struct processes *processes, struct journal *journal, struct processes_options options)
{
    *processes =
        (struct processes){.options = options,
                           .journal = journal,
                           .modules = {journal, options.live, options.ended_by, options.frees_mappings,
                                       .without_debug_files = options.without_debug_files},
                           .by_pid = TABLE_OF(struct process_row, pid),
                           .threads = TABLE_OF(struct thread, tid)};
}

void processes_free(struct processes *processes)
{
    TABLE_EACH (struct process_row, row, &processes->by_pid) {
        process_clear(row->process);
        free(row->process);
    }
    table_free(&processes->by_pid);
    table_free(&processes->threads);
    modules_free(&processes->modules);
}

bool processes_close_unused(struct processes *processes)
{
    TABLE_EACH (struct process_row, row, &processes->by_pid)
        RANGE_EACH (range, &row->process->mappings)
            ((const struct mapping *)range->value)->module->in_use = true;
    return modules_close_unused(&processes->modules);
}

static void end_image(const struct processes *processes, const struct process *process)
{
    if (process->heap)
        holdings_record(heap_holdings(process->heap), processes->journal);
    if (processes->options.expects_tracker)
        diagnose_at_end(process);
}

void processes_end(struct processes *processes)
{
    TABLE_EACH (struct process_row, row, &processes->by_pid)
        end_image(processes, row->process);
    modules_note_absent(&processes->modules);
}

struct process *process_find(const struct processes *processes, uint32_t pid)
{
    const struct process_row *row = table_find(&processes->by_pid, &pid);
    return row ? row->process : NULL;
}

static struct process *process_get(struct processes *processes, uint32_t pid, bool discover)
{
    struct process *process = process_find(processes, pid);
    if (process)
        return process;
    process = malloc(sizeof *process);
    struct process_row *row = process ? table_get(&processes->by_pid, &pid, NULL) : NULL;
    if (!row) {
        journal_check(processes->journal, false);
        free(process);
        return NULL;
    }
    *process = (struct process){
        .modules = &processes->modules, .pid = pid, .space = ++processes->modules.last_space, .name = ""};
    if (discover && processes->options.attached)
        process_discover(process);
    return row->process = process;
}

struct thread *thread_find(const struct processes *processes, uint32_t tid)
{
    return TABLE_FIND(&processes->threads, &tid);
}

static void thread_remove(struct processes *processes, uint32_t tid)
{
    const struct thread *thread = thread_find(processes, tid);
    if (!thread)
        return;
    struct process *process = thread->process;
    if (stack_owner(process, thread->stack_start) == tid)
        journal_check(processes->journal,
                      range_map_set(&process->stacks, thread->stack_start, thread->stack_size, NULL));
    table_remove(&processes->threads, &tid);
    if (--process->thread_count)
        return;
    end_image(processes, process);
    table_remove(&processes->by_pid, &process->pid);
    process_clear(process);
    free(process);
}

struct thread *thread_get(struct processes *processes, uint32_t pid, uint32_t tid)
{
    struct thread *thread = thread_find(processes, tid);
    if (thread && thread->process->pid == pid)
        return thread;
    thread_remove(processes, tid);
    /* Without its first thread, a process that we found running would end with the first other that does. */
    if (processes->options.attached && tid != pid && !process_find(processes, pid))
        thread_get(processes, pid, pid);
    struct process *process = process_get(processes, pid, true);
    if (!process || !journal_check(processes->journal, (thread = table_get(&processes->threads, &tid, NULL))))
        return NULL;
    process->thread_count++;
    thread->process = process;
    AUTO_FREE char *name =
        processes->options.attached ? machine_read(NULL, "/proc/%u/task/%u/comm", pid, tid) : NULL;
    thread->name = name ? journal_text(processes->journal, "%s", name) : process->name;
    return thread;
}

static void describe_thread(const struct thread *thread)
{
    journal_add(thread->process->modules->journal, ENTRY_THREAD,
                &(struct thread_entry){thread->id, thread->process->pid, thread->tid, thread->name});
}

uint32_t thread_id(struct thread *thread)
{
    if (!thread->id) {
        thread->id = journal_next_id(thread->process->modules->journal, ENTRY_THREAD);
        describe_thread(thread);
    }
    return thread->id;
}

static void set_stack(struct processes *processes, struct thread *thread, uint64_t start, uint64_t size)
{
    thread->stack_start = start;
    thread->stack_size = size;
    journal_check(processes->journal,
                  range_map_set(&thread->process->stacks, start, size, (void *)(uintptr_t)thread->tid));
}

static void apply_fork(struct processes *processes, const struct event *event)
{
    thread_remove(processes, event->tid);
    /* A brief child is gone before /proc can be asked about it, but its parent is not. */
    const struct thread *creator = processes->options.attached && event->fork.parent_pid
                                       ? thread_get(processes, event->fork.parent_pid, event->fork.parent_tid)
                                       : thread_find(processes, event->fork.parent_tid);
    struct thread parent = creator ? *creator : (struct thread){0};
    bool new_process = event->pid != event->fork.parent_pid && !process_find(processes, event->pid);
    struct process *source = new_process ? process_find(processes, event->fork.parent_pid) : NULL;
    if (source) {
        struct process *child = process_get(processes, event->pid, false);
        if (!child)
            return;
        process_inherit(child, source);
    }
    struct thread *thread = thread_get(processes, event->pid, event->tid);
    if (!thread || !creator)
        return;
    thread->name = parent.name;
    if (source) {
        thread->pointer = parent.pointer;
        set_stack(processes, thread, parent.stack_start, parent.stack_size);
    }
}

static void apply_name(struct processes *processes, const struct event *event)
{
    struct thread *thread = thread_get(processes, event->pid, event->tid);
    if (!thread)
        return;
    if (event->kind == EVENT_EXEC) {
        end_image(processes, thread->process);
        process_clear(thread->process);
        *thread = (struct thread){.tid = thread->tid, .process = thread->process};
    }
    thread->name = journal_text(processes->journal, "%s", event->name);
    if (event->tid == event->pid)
        thread->process->name = thread->name;
    if (thread->id)
        describe_thread(thread);
}

static void apply_tracker_loss(struct processes *processes, uint32_t pid)
{
    TABLE_EACH (struct process_row, row, &processes->by_pid)
        if (!pid || row->pid == pid)
            process_forget_blocks(row->process);
}

/* A process that we do not follow, such as one in another pid namespace, is left out. */
static void apply_report(struct processes *processes, const struct event *event)
{
    struct process *process = process_find(processes, event->pid);
    bool about_thread = event->kind == EVENT_THREAD_STACK || event->kind == EVENT_THREAD_POINTER;
    struct thread *thread = process && about_thread ? thread_get(processes, event->pid, event->tid) : NULL;
    if (thread && event->kind == EVENT_THREAD_STACK)
        set_stack(processes, thread, event->block.address, event->block.size);
    else if (thread)
        thread->pointer = event->thread_pointer;
    else if (process)
        process_take_report(process, event);
}

void processes_apply(struct processes *processes, const struct event *event)
{
    /* Every process outside our pid namespace has the id 0. */
    if (processes->options.live && !event->pid && event->kind != EVENT_TRACKER_LOST)
        return;
    struct process *process;
    switch (event->kind) {
    case EVENT_MAP:
        if (processes->options.attached && !process_find(processes, event->pid))
            thread_get(processes, event->pid, event->pid);
        modules_check_version(&processes->modules, event);
        if ((process = process_get(processes, event->pid, true)))
            process_map(process, &event->map);
        break;
    case EVENT_FORK:
        apply_fork(processes, event);
        break;
    case EVENT_EXIT:
        thread_remove(processes, event->tid);
        break;
    case EVENT_NAME:
    case EVENT_EXEC:
        apply_name(processes, event);
        break;
    case EVENT_TRACKER_LOST:
        apply_tracker_loss(processes, event->pid);
        break;
    default:
        apply_report(processes, event);
    }
}

bool processes_address_in(const struct processes *processes, uint32_t pid, const struct place *place,
                          uint64_t *address)
{
    const struct process *process = process_find(processes, pid);
    *address = place->address;
    if (!process || process->space == place->space)
        return process;
    RANGE_EACH (range, &process->mappings) {
        const struct mapping *mapping = range->value;
        *address = mapping->base + place->address - place->space_base;
        if (mapping->shared && mapping->module->space == place->space && *address >= range->start &&
            *address < range->end)
            return true;
    }
    return false;
}
