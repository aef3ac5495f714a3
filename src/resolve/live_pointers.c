#include "resolve/live_pointers.h"

#include "process/malloc_chunk.h"
#include "resolve/unwind.h"

enum { SURVEYED_FRAMES_MAX = 48, SURVEYED_BINARIES_MAX = 8 };

static bool read_for_survey(void *process, uint64_t address, void *bytes, size_t size)
{
    return process_read(process, address, bytes, size);
}

static uint64_t block_size_for_survey(void *context, uint64_t address)
{
    const struct process *process = context;
    struct heap_block block;
    if (process->heap && heap_find(process->heap, address, &block))
        return block.address == address ? block.size : 0;
    return malloc_block_size(process, address);
}

static bool may_be_heap(void *context, uint64_t address)
{
    const struct process *process = context;
    const struct mapping *mapping = range_map_value(&process->mappings, address);
    return is_private_heap(mapping) || (mapping && mapping->kind == MAPPING_SHARED_ANONYMOUS);
}

/* Only binaries whose code is on the stack are asked: opening every library would take too long. */
static void add_globals(struct survey *survey, const struct stack_frame *frames, size_t count)
{
    const struct binary *seen[SURVEYED_BINARIES_MAX];
    size_t seen_count = 0;
    for (const struct stack_frame *frame = frames + count; frame-- > frames && seen_count < COUNT_OF(seen);) {
        size_t at = 0;
        while (at < seen_count && seen[at] != frame->linked.binary)
            at++;
        if (at == seen_count) {
            seen[seen_count++] = frame->linked.binary;
            survey_add_globals(survey, frame->linked.binary, frame->linked.bias);
        }
    }
}

struct survey *survey_process(struct holder_finder *finder, const struct accessor *accessor, size_t capacity)
{
    struct process *process = accessor->thread->process;
    struct survey *survey = survey_new(
        finder, (struct live_memory){read_for_survey, block_size_for_survey, may_be_heap, process}, capacity);
    if (!survey)
        return NULL;
    struct stack_frame frames[SURVEYED_FRAMES_MAX];
    struct stack_frame frame =
        unwind_start(process, accessor->ip.address + accessor->ip.bias, accessor->state);
    size_t count = 0;
    for (int depth = 0; depth < SURVEYED_FRAMES_MAX && frame.linked.binary; depth++) {
        if (!in_runtime(frame.code))
            frames[count++] = frame;
        if (!unwind_step(process, &frame))
            break;
    }
    add_globals(survey, frames, count);
    while (count--)
        survey_add_frame(survey, frames[count].linked.binary, frames[count].linked.address,
                         &frames[count].state);
    survey_finish(survey);
    return survey;
}

bool is_in_frames(struct survey *survey, const struct found_pointer *pointer, const struct accessor *accessor)
{
    const struct process *process = accessor->thread->process;
    if (!accessor->state || !accessor->ip.binary)
        return false;
    struct stack_frame frame =
        unwind_start(process, accessor->ip.address + accessor->ip.bias, accessor->state);
    for (int depth = 0; depth < SURVEYED_FRAMES_MAX; depth++) {
        if (survey_confirm(survey, pointer, frame.linked.binary, frame.linked.address, &frame.state))
            return true;
        if (!unwind_step(process, &frame))
            break;
    }
    return false;
}
