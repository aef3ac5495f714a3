/* Keeps each process's threads and allocations up to date. */
#include "binary/jit_map.h"
#include "resolve/state.h"

struct process_row {
    uint32_t pid;
    struct process *process;
};

enum { LINKS_MAX = 1 << 24 };

void processes_init(struct namer *namer)
{
    namer->processes = TABLE_OF(struct process_row, pid);
    namer->threads = TABLE_OF(struct thread, tid);
}

static void forget_image(struct process *process)
{
    range_map_free(&process->mappings);
    range_map_free(&process->images);
    range_map_free(&process->mmap_calls);
    range_map_free(&process->stacks);
    heap_free(process->heap);
    vec_free(&process->links);
    vec_free(&process->tls_blocks);
    jit_map_close(process->generated);
    range_map_free(&process->arenas);
    range_map_free(&process->large_finds);
    *process =
        (struct process){.pid = process->pid, .thread_count = process->thread_count, .name = process->name};
}

void processes_free(struct namer *namer)
{
    TABLE_EACH (struct process_row, row, &namer->processes) {
        if (row->process)
            forget_image(row->process);
        free(row->process);
    }
    table_free(&namer->processes);
    table_free(&namer->threads);
}

void processes_mark_modules_in_use(struct namer *namer)
{
    TABLE_EACH (struct process_row, row, &namer->processes)
        for (size_t i = 0; row->process && i < row->process->mappings.ranges.count; i++)
            ((const struct mapping *)row->process->mappings.ranges.items[i].value)->module->in_use = true;
}

void processes_end(struct namer *namer)
{
    TABLE_EACH (struct process_row, row, &namer->processes)
        if (row->process)
            reach_see_end(namer, row->process);
}

void processes_forget_types(struct namer *namer)
{
    TABLE_EACH (struct thread, thread, &namer->threads)
        thread->wait.found = (struct variable){0};
    TABLE_EACH (struct process_row, row, &namer->processes)
        for (size_t i = 0; row->process && i < row->process->links.count; i++)
            row->process->links.items[i].has_site = false;
}

struct process *process_find(const struct namer *namer, uint32_t pid)
{
    const struct process_row *row = table_find(&namer->processes, &pid);
    return row ? row->process : NULL;
}

static struct process *process_get(struct namer *namer, uint32_t pid, bool discover)
{
    struct process_row *row = table_get(&namer->processes, &pid, NULL);
    if (row && !row->process && (row->process = malloc(sizeof *row->process))) {
        *row->process = (struct process){.pid = pid, .space = ++namer->last_space, .name = ""};
        if (discover && namer->options.attached)
            process_discover(namer, row->process);
    }
    struct process *process = row ? row->process : NULL;
    namer_check(namer, process);
    return process;
}

struct thread *thread_find(const struct namer *namer, uint32_t tid)
{
    return TABLE_FIND(&namer->threads, &tid);
}

static void thread_remove(struct namer *namer, uint32_t tid)
{
    const struct thread *thread = thread_find(namer, tid);
    if (!thread)
        return;
    struct process *process = thread->process;
    if (stack_owner(process, thread->stack_start) == tid)
        namer_check(namer, range_map_set(&process->stacks, thread->stack_start, thread->stack_size, NULL));
    table_remove(&namer->threads, &tid);
    if (--process->thread_count)
        return;
    reach_see_end(namer, process);
    table_remove(&namer->processes, &process->pid);
    forget_image(process);
    free(process);
}

struct thread *thread_get(struct namer *namer, uint32_t pid, uint32_t tid)
{
    struct thread *thread = thread_find(namer, tid);
    if (thread && thread->process->pid == pid)
        return thread;
    thread_remove(namer, tid);
    /* Without its first thread, a process that we found running would end with the first other that does. */
    if (namer->options.attached && tid != pid && !process_find(namer, pid))
        thread_get(namer, pid, pid);
    struct process *process = process_get(namer, pid, true);
    if (!process || !namer_check(namer, (thread = table_get(&namer->threads, &tid, NULL))))
        return NULL;
    process->thread_count++;
    thread->process = process;
    AUTO_FREE char *name =
        namer->options.attached ? machine_read(NULL, "/proc/%u/task/%u/comm", pid, tid) : NULL;
    thread->name = name ? namer_text(namer, "%s", name) : process->name;
    return thread;
}

static void describe_thread(struct namer *namer, const struct thread *thread)
{
    namer_emit(namer, ENTRY_THREAD,
               &(struct thread_entry){thread->id, thread->process->pid, thread->tid, thread->name});
}

uint32_t thread_id(struct namer *namer, struct thread *thread)
{
    if (!thread->id) {
        thread->id = ++namer->last_id[ENTRY_THREAD];
        describe_thread(namer, thread);
    }
    return thread->id;
}

static void set_stack(struct namer *namer, struct thread *thread, uint64_t start, uint64_t size)
{
    thread->stack_start = start;
    thread->stack_size = size;
    namer_check(namer, range_map_set(&thread->process->stacks, start, size, (void *)(uintptr_t)thread->tid));
}

static bool inherit_image(struct process *child, struct process *parent)
{
    child->name = parent->name;
    child->tracking = parent->tracking;
    child->images_stale = true;
    return range_map_copy(&child->mappings, &parent->mappings) &&
           range_map_copy(&child->mmap_calls, &parent->mmap_calls) &&
           range_map_copy(&child->arenas, &parent->arenas) &&
           range_map_copy(&child->large_finds, &parent->large_finds) &&
           vec_append(&child->links, parent->links.items, parent->links.count) &&
           vec_append(&child->tls_blocks, parent->tls_blocks.items, parent->tls_blocks.count) &&
           (!parent->heap || (child->heap = heap_copy(parent->heap)));
}

static void apply_fork(struct namer *namer, const struct event *event)
{
    thread_remove(namer, event->tid);
    /* A brief child is gone before /proc can be asked about it, but its parent is not. */
    const struct thread *creator = namer->options.attached && event->fork.parent_pid
                                       ? thread_get(namer, event->fork.parent_pid, event->fork.parent_tid)
                                       : thread_find(namer, event->fork.parent_tid);
    struct thread parent = creator ? *creator : (struct thread){0};
    bool new_process = event->pid != event->fork.parent_pid && !process_find(namer, event->pid);
    struct process *source = new_process ? process_find(namer, event->fork.parent_pid) : NULL;
    if (source) {
        struct process *child = process_get(namer, event->pid, false);
        if (!child || !namer_check(namer, inherit_image(child, source)))
            return;
    }
    struct thread *thread = thread_get(namer, event->pid, event->tid);
    if (!thread || !creator)
        return;
    thread->name = parent.name;
    if (source) {
        thread->pointer = parent.pointer;
        set_stack(namer, thread, parent.stack_start, parent.stack_size);
    }
}

static void apply_name(struct namer *namer, const struct event *event)
{
    struct thread *thread = thread_get(namer, event->pid, event->tid);
    if (!thread)
        return;
    if (event->kind == EVENT_EXEC) {
        reach_see_end(namer, thread->process);
        forget_image(thread->process);
        thread->process->space = ++namer->last_space;
        *thread = (struct thread){.tid = thread->tid, .process = thread->process};
    }
    thread->name = namer_text(namer, "%s", event->name);
    if (event->tid == event->pid)
        thread->process->name = thread->name;
    if (thread->id)
        describe_thread(namer, thread);
}

static void distrust_heap(struct namer *namer, struct process *process)
{
    heap_free(process->heap);
    process->heap = NULL;
    range_map_free(&process->mmap_calls);
    namer_note(namer, "The recorder fell behind the program's allocations: some heap data has no names.");
}

static void apply_tracker_loss(struct namer *namer, uint32_t pid)
{
    TABLE_EACH (struct process_row, row, &namer->processes)
        if (row->process && (!pid || row->pid == pid))
            distrust_heap(namer, row->process);
}

static bool define_link(struct process *process, const struct event *event)
{
    if (event->call.id >= LINKS_MAX)
        return true;
    while (process->links.count <= event->call.id)
        if (!vec_push(&process->links, (struct call_link){0}))
            return false;
    process->links.items[event->call.id] = (struct call_link){
        .return_address = {code_at(process, event->call.return_address - 1).mapping,
                           event->call.return_address},
        .inner = event->call.inner,
    };
    return true;
}

static bool apply_block(struct namer *namer, struct process *process, const struct event *event)
{
    if (!process->heap && !(process->heap = heap_new()))
        return false;
    struct heap_block block = {event->block.address, event->block.size, event->block.chain};
    if (event->kind == EVENT_ALLOCATE)
        return heap_add(process->heap, block);
    if (event->kind == EVENT_FREE)
        return heap_remove(process->heap, block.address);
    struct heap_block *kept = NULL;
    if (event->kind == EVENT_MMAP_CALL) {
        /* Interned, so a program that maps and unmaps in a loop costs no memory. */
        struct heap_block key;
        memset(&key, 0, sizeof key);
        key.address = block.address, key.size = block.size, key.chain = block.chain;
        if (!(kept = (struct heap_block *)intern_bytes(&namer->pool, &key, sizeof key)))
            return false;
    }
    /* The kernel reports no unmapping of its own. */
    return (kept || (range_map_set(&process->mappings, block.address, block.size, NULL) &&
                     range_map_set(&process->arenas, block.address, block.size, NULL))) &&
           heap_clear_range(process->heap, block.address, block.size) &&
           range_map_set(&process->mmap_calls, block.address, block.size, kept);
}

static bool name_arena(struct namer *namer, struct process *process, const struct event *event)
{
    struct named_arena arena = {namer_text(namer, "%s", event->arena.name), event->arena.address,
                                event->arena.size};
    const void *kept = intern_bytes(&namer->pool, &arena, sizeof arena);
    return kept && range_map_set(&process->arenas, arena.address, arena.size, *arena.name ? kept : NULL);
}

/* A process that we do not follow, such as one in another pid namespace, is left out. */
static void apply_report(struct namer *namer, const struct event *event)
{
    struct process *process = process_find(namer, event->pid);
    if (!process)
        return;
    struct thread *thread;
    switch (event->kind) {
    case EVENT_TRACKER_START:
        process->tracking = event->tracking;
        break;
    case EVENT_CALL:
        namer_check(namer, define_link(process, event));
        break;
    case EVENT_ALLOCATE:
    case EVENT_FREE:
    case EVENT_MMAP_CALL:
    case EVENT_MUNMAP_CALL:
        namer_check(namer, apply_block(namer, process, event));
        break;
    case EVENT_THREAD_STACK:
        if ((thread = thread_get(namer, event->pid, event->tid)))
            set_stack(namer, thread, event->block.address, event->block.size);
        break;
    case EVENT_THREAD_POINTER:
        if ((thread = thread_get(namer, event->pid, event->tid)))
            thread->pointer = event->thread_pointer;
        break;
    case EVENT_ARENA:
        namer_check(namer, name_arena(namer, process, event));
        break;
    case EVENT_PHASE_BEGIN:
    case EVENT_PHASE_END:
        namer->has_phases = true;
        namer->open_phases =
            event->kind == EVENT_PHASE_BEGIN ? namer->open_phases + 1 : MAX(namer->open_phases, 1) - 1;
        namer_note(namer, "Only the phases that the program marked were profiled.");
        break;
    case EVENT_TLS_BLOCK:
        namer_check(namer, vec_push(&process->tls_blocks,
                                    (struct tls_block){code_at(process, event->tls.module_address),
                                                       event->tls.offset}));
        break;
    default:
        break;
    }
}

void processes_apply(struct namer *namer, const struct event *event)
{
    /* Every process outside our pid namespace has the id 0. */
    if (namer->options.live && !event->pid && event->kind != EVENT_TRACKER_LOST)
        return;
    struct process *process;
    switch (event->kind) {
    case EVENT_MAP:
        if (namer->options.attached && !process_find(namer, event->pid))
            thread_get(namer, event->pid, event->pid);
        if ((process = process_get(namer, event->pid, true)))
            process_map(namer, process, &event->map);
        break;
    case EVENT_FORK:
        apply_fork(namer, event);
        break;
    case EVENT_EXIT:
        thread_remove(namer, event->tid);
        break;
    case EVENT_NAME:
    case EVENT_EXEC:
        apply_name(namer, event);
        break;
    case EVENT_TRACKER_LOST:
        apply_tracker_loss(namer, event->pid);
        break;
    default:
        apply_report(namer, event);
    }
}

bool namer_address_in(struct namer *namer, uint32_t pid, const struct place *place, uint64_t *address)
{
    const struct process *process = process_find(namer, pid);
    *address = place->address;
    if (!process || process->space == place->space)
        return process;
    VEC_EACH (range, &process->mappings.ranges) {
        const struct mapping *mapping = range->value;
        *address = mapping->base + place->address - place->space_base;
        if (mapping->shared && mapping->module->space == place->space && *address >= range->start &&
            *address < range->end)
            return true;
    }
    return false;
}
