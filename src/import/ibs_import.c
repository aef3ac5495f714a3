/* Imports the AMD IBS Toolkit's dumps. */
#include "import/ibs_maps.h"
#include "import/importers.h"
#include "import/ordering.h"

static int begin(const struct ibs_dump *dump, const struct import_sink *sink, struct stallmap_error *error)
{
    const struct ibs_hardware *hardware = &dump->blank.hardware;
    char cpu_id[48], command[1024];
    snprintf(cpu_id, sizeof cpu_id, "AuthenticAMD-%u-%X-%X", hardware->family, hardware->model,
             dump->stepping);
    size_t length = strnlen(dump->command, sizeof command - 1);
    snprintf(command, sizeof command, "%.*s", (int)length - (length && dump->command[length - 1] == ' '),
             dump->command);
    struct import_info info = {
        .method = STALLMAP_METHOD_IBS,
        .architecture = ARCHITECTURE_X86_64,
        .command = command,
        .host = dump->host,
        .cpu_id = cpu_id,
        .event_names = dump->blank.fetch ? "ibs_fetch" : "ibs_op",
    };
    return sink->begin(sink->events.context, &info, error);
}

static int add_event(void *ordering, const struct event *event, struct stallmap_error *error)
{
    return ordering_add(ordering, event, error);
}

static int add_sample(const struct ibs_dump_record *record, struct ordering *ordering,
                      struct stallmap_error *error)
{
    struct stallmap_sample sample = {
        .time = record->tsc,
        .period = ibs_value(&record->ibs, record->ibs.fetch ? IBS_FETCH_PERIOD : IBS_OP_PERIOD),
        .pid = (uint32_t)record->pid,
        .tid = (uint32_t)record->tid,
        .cpu = (uint32_t)record->cpu,
        .flags = record->kernel_mode ? STALLMAP_SAMPLE_KERNEL : 0,
    };
    if (!ibs_apply(&record->ibs, &sample))
        return 0;
    struct event event = {EVENT_SAMPLE, sample.pid, sample.tid, sample.time, .sample.taken = sample};
    return ordering_add(ordering, &event, error);
}

static int run(const struct input_file *file, struct ibs_dump *dump, struct ordering *ordering,
               const struct import_sink *sink, struct stallmap_error *error)
{
    TRY(ibs_dump_open(file, 0, dump, error));
    TRY(ordering_init(ordering, sink->events, error));
    TRY(begin(dump, sink, error));
    int has_maps = ibs_maps_read(dump, &(struct event_sink){add_event, ordering}, error), found;
    TRY(has_maps);
    struct ibs_dump_record record;
    for (uint64_t count = 1; (found = ibs_dump_next(dump, &record, error)) > 0; count++) {
        TRY(add_sample(&record, ordering, error));
        if (sink->progress && count % 4096 == 0)
            sink->progress(sink->events.context, dump->window.offset);
    }
    TRY(found);
    TRY(ordering_release(ordering, UINT64_MAX, error));
    if (ibs_dump_is_cut(dump))
        TRY(import_warn(sink, error, CUT_OFF_WARNING, file->path, file->size));
    return import_warn(sink, error, "%s is an IBS dump: times are TSC ticks and losses are unknown%s",
                       file->path, has_maps ? "" : "; it has no memory maps, so addresses have no names");
}

static int read_dump(int fd, const char *path, const struct import_sink *sink, struct stallmap_error *error)
{
    struct input_file file;
    struct ibs_dump dump;
    struct ordering ordering = {0};
    TRY(input_file_init(&file, fd, path, error));
    int result = run(&file, &dump, &ordering, sink, error);
    ordering_free(&ordering);
    ibs_dump_free(&dump);
    return result;
}

const struct importer ibs_dump_importer = {ibs_dump_recognises, read_dump};
