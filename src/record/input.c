#include "record/input.h"

#include "base/error.h"
#include "format/codec.h"
#include "import/import.h"
#include "record/pipeline.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Another tool's events are named as they are read, from the binaries on this machine. */
struct import {
    const struct input_sink *sink;
    struct pipeline *pipeline;
    uint64_t first_time, last_time;
    time_t written;
};

static const char *unless_empty(const char *text)
{
    return text && *text ? text : NULL;
}

static int begin_import(void *context, const struct import_info *info, struct stallmap_error *error)
{
    struct import *import = context;
    import->pipeline = pipeline_new(&(struct pipeline_options){.processes.ended_by = import->written,
                                                               .naming = {.architecture = info->architecture,
                                                                          .notes_sources = true,
                                                                          .stacks = true,
                                                                          .kernel = info->kernel},
                                                               .sink = import->sink->entries});
    if (!import->pipeline)
        return fail_memory(error);
    struct run_entry run = {
        .method = info->method,
        .reason = unless_empty(info->event_names),
        .command = unless_empty(info->command),
        .host = unless_empty(info->host),
        .cpu_id = unless_empty(info->cpu_id),
        .frequency = info->frequency,
    };
    struct run_machine machine = {info->caches, info->cpu_nodes, info->cpu_count, NULL};
    return pipeline_begin(import->pipeline, run, &machine, error);
}

static int pass_warning(void *context, const char *message, struct stallmap_error *error)
{
    const struct import *import = context;
    return entry_deliver(&import->sink->entries, ENTRY_NOTE, &(struct note_entry){message, true}, error);
}

static void pass_progress(void *context, uint64_t bytes_read)
{
    const struct import *import = context;
    import->sink->progress(import->sink->entries.context, bytes_read);
}

static int pass_event(void *context, const struct event *event, struct stallmap_error *error)
{
    struct import *import = context;
    if (event->kind == EVENT_SAMPLE) {
        import->first_time = import->first_time ? MIN(import->first_time, event->time) : event->time;
        import->last_time = MAX(import->last_time, event->time);
    }
    return pipeline_take(import->pipeline, event, error);
}

static int import_file(const struct importer *importer, int fd, const char *path,
                       const struct input_sink *sink, struct stallmap_error *error)
{
    struct stat file;
    struct import import = {.sink = sink, .written = fstat(fd, &file) == 0 ? file.st_mtime : 0};
    struct import_sink to_pipeline = {begin_import, pass_warning, pass_progress, {pass_event, &import}};
    int status = importer->read(fd, path, &to_pipeline, error);
    if (status >= 0 && import.pipeline) {
        struct totals_entry totals = {.elapsed = import.last_time - import.first_time, .final = true};
        status = pipeline_total(import.pipeline, totals, error);
    }
    pipeline_free(import.pipeline);
    return status;
}

/* The readers seek, so a pipe is read into memory first. */
static int spool(int fd)
{
    int copy = memfd_create("stallmap-input", MFD_CLOEXEC);
    char bytes[1 << 16];
    ssize_t length = copy < 0 ? -1 : 1;
    while (length > 0 && (length = read(fd, bytes, sizeof bytes)) > 0)
        if (write(copy, bytes, (size_t)length) != length)
            length = -1;
    int cause = errno;
    if (length == 0)
        return copy;
    close_pointed_to(&copy);
    return -cause;
}

static int read_file(int fd, const char *path, const struct input_sink *sink, struct stallmap_error *error)
{
    char head[4096];
    ssize_t length = pread(fd, head, sizeof head, 0);
    if (length < 0)
        return fail_errno(error, errno, "cannot read %s", path);
    if (length == 0)
        return fail(error, EBADMSG, "%s is empty", path);
    if (memcmp(head, RECORDING_MAGIC, MIN((size_t)length, strlen(RECORDING_MAGIC))) == 0)
        return recording_read(fd, path, sink, error);
    lseek(fd, 0, SEEK_SET);
    const struct importer *importer = importer_for(head, (size_t)length);
    if (!importer)
        return fail(error, EBADMSG,
                    "%s is not a recording, a perf.data file or an IBS dump: byte 0 begins none of them",
                    path);
    return import_file(importer, fd, path, sink, error);
}

int input_read(const char *path, int *copy, const struct input_sink *sink, struct stallmap_error *error)
{
    if (*copy >= 0)
        return read_file(*copy, path, sink, error);
    AUTO_CLOSE int fd = above_standard_streams(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0)
        return fail_errno(error, fd < 0 ? -fd : errno, "cannot open %s", path);
    if (!S_ISFIFO(file.st_mode))
        return read_file(fd, path, sink, error);
    *copy = spool(fd);
    return *copy < 0 ? fail_errno(error, -*copy, "cannot read %s", path)
                     : read_file(*copy, path, sink, error);
}
