#include "import/ibs_code.h"

#include "import/ibs_maps.h"
#include "sample/event_queue.h"

#define MOST_PLACEMENTS (1 << 22) /* each fork copies its parent's few dozen */

struct dumped_process {
    uint32_t pid;
    VEC(struct placement) placements;
    size_t image_start; /* the first one since the last exec */
};

struct file_row {
    struct {
        const char *path; /* interned */
        uint64_t inode;
    } key;
    struct code_file *file;
};

struct code_file *ibs_code_file(struct ibs_code *code, const char *path, const struct file_identity *identity)
{
    struct file_row wanted = {.key = {intern(&code->strings, path), identity->inode}};
    struct file_row *row = wanted.key.path ? table_get(&code->files, &wanted.key, NULL) : NULL;
    if (row && !row->file && (row->file = arena_new(&code->strings.arena, struct code_file)))
        *row->file = (struct code_file){.path = wanted.key.path, .identity = *identity};
    return row ? row->file : NULL;
}

int ibs_code_place(struct ibs_code *code, uint32_t pid, struct placement placement,
                   struct stallmap_error *error)
{
    if (++code->placement_count > MOST_PLACEMENTS)
        return fail(error, E2BIG, "cannot annotate a run with over %d mappings of code", MOST_PLACEMENTS);
    struct dumped_process *process = table_get(&code->processes, &pid, NULL);
    if (!process || !vec_push(&process->placements, placement))
        return fail_memory(error);
    if (placement.size == UINT64_MAX)
        process->image_start = process->placements.count;
    return 0;
}

static int start_image(struct ibs_code *code, const struct event *event, struct stallmap_error *error)
{
    return ibs_code_place(code, event->pid, (struct placement){event->time, .size = UINT64_MAX}, error);
}

static int inherit(struct ibs_code *code, const struct event *event, struct stallmap_error *error)
{
    TRY(start_image(code, event, error));
    const struct dumped_process *parent = table_find(&code->processes, &event->fork.parent_pid);
    for (size_t i = parent ? parent->image_start : 0; parent && i < parent->placements.count; i++) {
        struct placement copy = parent->placements.items[i];
        copy.time = event->time;
        TRY(ibs_code_place(code, event->pid, copy, error));
    }
    return 0;
}

static int follow(void *context, const struct event *event, struct stallmap_error *error)
{
    struct ibs_code *code = context;
    if (event->kind == EVENT_EXEC)
        return start_image(code, event, error);
    if (event->kind == EVENT_FORK && event->pid != event->fork.parent_pid)
        return inherit(code, event, error);
    if (event->kind != EVENT_MAP || !event->map.executable)
        return 0;
    const struct mapping_event *map = &event->map;
    struct placement placement = {event->time, map->start, map->size, .file_offset = map->file_offset};
    placement.file = ibs_code_file(code, map->path, &map->file);
    return placement.file ? ibs_code_place(code, event->pid, placement, error) : fail_memory(error);
}

int ibs_code_read_maps(struct ibs_code *code, const struct ibs_dump *dump, struct stallmap_error *error)
{
    struct event_queue *queue = event_queue_new();
    if (!queue)
        return fail_memory(error);
    struct event_sink input = event_queue_input(queue);
    int found = ibs_maps_read(dump, &input, error);
    int result =
        found > 0 ? event_queue_release(queue, UINT64_MAX, &(struct event_sink){follow, code}, error) : 0;
    event_queue_free(queue);
    return result < 0 ? result : found;
}

struct ibs_code ibs_code_empty(void)
{
    return (struct ibs_code){.processes = TABLE_OF(struct dumped_process, pid),
                             .files = TABLE_OF(struct file_row, key)};
}

void ibs_code_free(struct ibs_code *code)
{
    TABLE_EACH (struct dumped_process, process, &code->processes)
        vec_free(&process->placements);
    TABLE_EACH (struct file_row, row, &code->files)
        if (row->file)
            binary_close(row->file->binary);
    table_free(&code->processes);
    table_free(&code->files);
    intern_pool_free(&code->strings);
}

uint64_t ibs_code_address(const struct ibs_dump_record *record)
{
    enum ibs_field field = record->ibs.fetch ? IBS_FETCH_ADDRESS : IBS_RIP;
    uint64_t address = ibs_valid(&record->ibs, field) ? ibs_value(&record->ibs, field) : 0;
    return address >> 63 ? 0 : address;
}

static struct binary *binary_of(struct code_file *file)
{
    if (!file->tried) {
        struct binary_request request = {.path = file->path,
                                         .inode = file->identity.inode,
                                         .build_id = file->identity.build_id,
                                         .build_id_size = file->identity.build_id_size};
        if (binary_open(&request, &file->binary, NULL) < 0)
            file->binary = NULL;
    }
    file->tried = true;
    return file->binary;
}

struct binary *ibs_code_find(struct ibs_code *code, const struct ibs_dump_record *record, uint64_t *address)
{
    uint64_t ip = ibs_code_address(record);
    const struct dumped_process *process = ip ? table_find(&code->processes, &record->pid) : NULL;
    for (size_t i = process ? process->placements.count : 0; i--;) {
        struct placement *placement = &process->placements.items[i];
        if (placement->time > record->tsc || ip - placement->start >= placement->size)
            continue;
        struct binary *binary = placement->file ? binary_of(placement->file) : NULL;
        if (binary && !placement->biased)
            placement->biased =
                binary_bias(binary, placement->start, placement->file_offset, &placement->bias);
        *address = ip - placement->bias;
        return placement->biased ? binary : NULL;
    }
    return NULL;
}
