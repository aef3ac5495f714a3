/* Imports a file and checks what every importer promises its sink. */
#ifndef TESTS_FUZZ_IMPORTING_H
#define TESTS_FUZZ_IMPORTING_H

#include "fuzz.h"
#include "import/import.h"

struct import_check {
    bool begun;
    uint64_t time, sum;
};

static int check_info(void *context, const struct import_info *info, struct stallmap_error *error)
{
    (void)error;
    struct import_check *check = context;
    FUZZ_CHECK(!check->begun && stallmap_method_name(info->method));
    check->begun = true;
    check->sum +=
        strlen(info->command) + strlen(info->host) + strlen(info->cpu_id) + strlen(info->event_names);
    FUZZ_CHECK(!info->cpu_count || info->cpu_nodes[info->cpu_count - 1] >= 0);
    return 0;
}

static int check_warning(void *context, const char *message, struct stallmap_error *error)
{
    (void)error;
    FUZZ_CHECK(((struct import_check *)context)->begun && *message && !strchr(message, '\n'));
    return 0;
}

static int check_event(void *context, const struct event *event, struct stallmap_error *error)
{
    (void)error;
    struct import_check *check = context;
    FUZZ_CHECK(check->begun && event->time >= check->time && event->kind <= EVENT_EXEC);
    check->time = event->time;
    if (event->kind == EVENT_MAP) {
        FUZZ_CHECK(event->map.file.build_id_size <= BUILD_ID_MAX);
        FUZZ_CHECK(event->map.start + event->map.size >= event->map.start);
        check->sum += strlen(event->map.path);
    } else if (event->kind == EVENT_NAME || event->kind == EVENT_EXEC) {
        check->sum += strlen(event->name);
    } else if (event->kind == EVENT_SAMPLE) {
        const struct stallmap_sample *sample = &event->sample.taken;
        const struct thread_state *state = event->sample.state;
        FUZZ_CHECK(stallmap_level_name(sample->level) && stallmap_tlb_name(sample->tlb));
        FUZZ_CHECK(sample->flags < STALLMAP_SAMPLE_IP_AFTER << 1);
        check->sum += state && state->stack_size ? state->stack[state->stack_size - 1] : 0;
    }
    return 0;
}

static inline void check_import(const uint8_t *data, size_t size, struct fuzz_file file)
{
    const struct importer *importer = importer_for(data, size);
    struct import_check check = {0};
    struct import_sink sink = {check_info, check_warning, .events = {check_event, &check}};
    struct stallmap_error error = {0};
    if (importer && importer->read(file.fd, file.path, &sink, &error) < 0)
        FUZZ_CHECK(error.code > 0 && strstr(error.message, file.path));
    else
        FUZZ_CHECK(check.begun || !importer);
}

#endif
