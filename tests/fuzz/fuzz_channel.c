/* A program may write anything into the memory that it shares with the recorder. The input is a row of
 * reports; one of kind 0 overwrites a word of the channel instead. What the recorder accepts goes through the
 * pipeline. */
#include "fuzz.h"

#include "base/cursor.h"
#include "preload/channel.h"
#include "record/pipeline.h"
#include "tracker/tracker.h"

#include <fcntl.h>

static struct tracker_channel *map_channel(const struct tracker *tracker)
{
    char *const *variable = tracker_environment(tracker), path[64];
    while (sscanf(*variable, CHANNEL_VARIABLE "=%63[^:]", path) != 1)
        variable++;
    AUTO_CLOSE int fd = open(path, O_RDWR);
    void *mapping = mmap(NULL, sizeof(struct tracker_channel), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    FUZZ_CHECK(mapping != MAP_FAILED);
    return mapping;
}

static void write_report(struct tracker_channel *channel, struct cursor *input)
{
    enum report_kind kind = cursor_u8(input);
    struct report report = {.time = monotonic_now()};
    report.address = cursor_u64(input);
    report.size = cursor_u64(input);
    report.pid = cursor_u32(input);
    report.id = cursor_u32(input);
    struct cursor detail = cursor_part(input, cursor_u16(input));
    if (kind == REPORT_EMPTY) {
        enum { WORDS = offsetof(struct tracker_channel, short_slots[0][32]) / sizeof(uint64_t) };
        ((uint64_t *)channel)[report.address % WORDS] = report.size;
        return;
    }
    unsigned ring = detail.left ? LONG_RING : 0;
    uint64_t position = channel->rings[ring].head++;
    struct slot *slot = slot_at(channel, ring, position);
    slot->report = report;
    if (detail.left)
        memcpy(&((struct long_slot *)slot)->detail, detail.at, MIN(detail.left, sizeof(union detail)));
    slot->state = slot_state(position, kind);
}

struct channel_check {
    struct pipeline *pipeline;
    uint64_t began;
    bool by_signal;
};

static int check_event(void *context, const struct event *event, struct stallmap_error *error)
{
    const struct channel_check *check = context;
    FUZZ_CHECK(event->time >= check->began && event->time <= monotonic_now());
    FUZZ_CHECK(check->by_signal || event->kind >= EVENT_TRACKER_START);
    if (event->kind == EVENT_SAMPLE) {
        const struct stallmap_sample *sample = &event->sample.taken;
        FUZZ_CHECK(sample->cpu == STALLMAP_NO_CPU || sample->cpu < sysconf(_SC_NPROCESSORS_CONF));
        FUZZ_CHECK(sample->tid && sample->period && sample->period < 60 * SECOND);
    }
    if (event->kind == EVENT_ALLOCATE || event->kind == EVENT_MMAP_CALL)
        FUZZ_CHECK(event->block.address + event->block.size >= event->block.address &&
                   event->block.chain < 1 << CHAIN_BITS && event->block.skipped < 1 << MOST_WEIGHT_BITS);
    struct event_sink input = pipeline_input(check->pipeline);
    return event_deliver(&input, event, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct channel_check check = {pipeline_new(&(struct pipeline_options){
                                      .naming = {.architecture = ARCHITECTURE_HOST, .stacks = true}}),
                                  monotonic_now(), cursor_u8(&input) % 2};
    struct tracker *tracker;
    FUZZ_CHECK(check.pipeline && tracker_open("/dev/null", &tracker, NULL) == 0);
    FUZZ_CHECK(!check.by_signal || tracker_sample_by_signal(tracker, 0, NULL) == 0);
    FUZZ_CHECK(pipeline_begin(check.pipeline, (struct run_entry){.method = STALLMAP_METHOD_SIGNAL}, NULL,
                              NULL) == 0);
    struct tracker_channel *channel = map_channel(tracker);
    while (input.left)
        write_report(channel, &input);
    for (int round = 0; round < 2; round++)
        FUZZ_CHECK(tracker_drain(tracker, &(struct event_sink){check_event, &check},
                                 &(struct tracker_progress){0}, NULL) == 0);
    FUZZ_CHECK(pipeline_step(check.pipeline, UINT64_MAX, NULL) >= 0);
    pipeline_free(check.pipeline);
    munmap(channel, sizeof *channel);
    tracker_close(tracker);
    return 0;
}
