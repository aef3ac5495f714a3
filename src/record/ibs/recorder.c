/* Records IBS samples through perf_event_open into the toolkit's dump format. */
#include "base/sized.h"
#include "base/text.h"
#include "import/ibs_maps.h"
#include "machine/cpu.h"
#include "machine/files.h"
#include "sample/source.h"

#include <fcntl.h>
#include <poll.h>
#include <stallmap/ibs.h>
#include <stallmap/sampler.h>
#include <sys/stat.h>

#define RING_BYTES_PER_SAMPLE 128 /* a little above what the kernel writes */
#define MOST_COMMAND_BYTES 65536
#define TURN_MS 20

struct dump_file {
    const char *path;
    FILE *file;
    bool created; /* by us, and still empty */
};

struct ibs_stream {
    struct stallmap_ibs_recorder *recorder;
    struct stallmap_sampler *sampler;
    struct dump_file samples, maps;
    struct ibs_dump dump; /* only what the header needs */
    bool has_header;
    uint64_t written;
};

struct stallmap_ibs_recorder {
    struct stallmap_ibs_recorder_options options;
    struct stallmap_command *command;
    VEC(struct ibs_stream) channels; /* ops, fetches or both */
    struct source *mappings;
    bool whole_machine, kernel;
    uint64_t base_time, base_tsc;
    double ticks_per_nanosecond;
    struct arena strings;
};

static uint64_t read_tsc(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return monotonic_now();
#endif
}

/* Both clocks at one moment: the try that was least disturbed. */
static void read_clocks(uint64_t *time, uint64_t *tsc)
{
    uint64_t shortest = UINT64_MAX;
    *time = *tsc = 0;
    for (int i = 0; i < 8; i++) {
        uint64_t before = read_tsc(), now = monotonic_now(), span = read_tsc() - before;
        if (span < shortest) {
            shortest = span;
            *time = now;
            *tsc = before + span / 2;
        }
    }
}

/* Samples are stamped with CLOCK_MONOTONIC, and a dump wants the TSC. */
static void calibrate(struct stallmap_ibs_recorder *self)
{
    uint64_t time, tsc;
    read_clocks(&time, &tsc);
    poll(NULL, 0, 10);
    read_clocks(&self->base_time, &self->base_tsc);
    self->ticks_per_nanosecond = (double)(self->base_tsc - tsc) / (double)(self->base_time - time);
}

static uint64_t tsc_at(const struct stallmap_ibs_recorder *self, uint64_t time)
{
    double elapsed = (double)(int64_t)(time - self->base_time);
    return self->base_tsc + (uint64_t)(int64_t)(elapsed * self->ticks_per_nanosecond);
}

static int open_samplers(struct stallmap_ibs_recorder *self, struct stallmap_error *error)
{
    const struct stallmap_ibs_recorder_options *options = &self->options;
    size_t buffer_size = options->buffer_size ? options->buffer_size : 1 << 20;
    size_t wakeup = buffer_size / RING_BYTES_PER_SAMPLE * (options->wakeup_percent ?: 75) / 100;
    VEC_EACH (channel, &self->channels) {
        bool fetch = channel->dump.blank.fetch;
        struct stallmap_sampler_options wanted = {
            .struct_size = sizeof wanted,
            .machine = options->machine,
            .method = STALLMAP_METHOD_IBS,
            .scope = self->whole_machine ? STALLMAP_SAMPLER_MACHINE : STALLMAP_SAMPLER_COMMAND,
            .pid = self->whole_machine || !self->command ? 0 : stallmap_command_pid(self->command),
            .flags = (fetch ? STALLMAP_SAMPLER_FETCHES : 0u) | (self->kernel ? STALLMAP_SAMPLER_KERNEL : 0u),
            .period = fetch ? options->fetch_period ?: 65536 : options->op_period ?: 262144,
            .wakeup = (uint32_t)MIN(wakeup, UINT32_MAX),
            .buffer_size = buffer_size,
            .dry_run = options->dry_run,
        };
        stallmap_sampler_close(channel->sampler);
        channel->sampler = NULL;
        TRY(stallmap_sampler_open(&wanted, &channel->sampler, error));
    }
    return 0;
}

/* The toolkit samples everything, which needs the most privilege; settle for less. */
static int open_widest(struct stallmap_ibs_recorder *self, struct stallmap_error *error)
{
    int result = -EACCES;
    for (int step = 0; step < 3 && (result == -EACCES || result == -EPERM); step++) {
        self->whole_machine = step == 0;
        self->kernel = step <= 1;
        result = open_samplers(self, error);
    }
    return result;
}

/* An old file stays as it is until the command has started. Kernel addresses make a new one private. */
static int open_output(struct dump_file *output, int flags, struct stallmap_error *error)
{
    int fd = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    output->created = fd >= 0;
    fd = above_standard_streams(fd < 0 && errno == EEXIST ? open(output->path, O_WRONLY | O_CLOEXEC | flags)
                                                          : fd);
    if (fd < 0)
        return fail_errno(error, -fd, "cannot write %s", output->path);
    if ((output->file = fdopen(fd, "w")))
        return 0;
    close(fd);
    return fail_memory(error);
}

static bool is_regular(const struct dump_file *output, struct stat *status)
{
    return output->file && fstat(fileno(output->file), status) == 0 && S_ISREG(status->st_mode);
}

static int empty_output(struct dump_file *output, struct stallmap_error *error)
{
    struct stat status;
    output->created = false;
    if (is_regular(output, &status) && ftruncate(fileno(output->file), 0) < 0)
        return fail_errno(error, errno, "cannot write %s", output->path);
    return 0;
}

static int flush_output(const struct dump_file *output, struct stallmap_error *error)
{
    if (output->file && (fflush(output->file) != 0 || ferror(output->file)))
        return fail_errno(error, errno, "cannot write %s", output->path);
    return 0;
}

static void close_output(const struct dump_file *output)
{
    if (output->file)
        fclose(output->file);
    if (output->created)
        unlink(output->path);
}

static int open_outputs(struct stallmap_ibs_recorder *self, struct stallmap_error *error)
{
    struct stat first, second;
    VEC_EACH (channel, &self->channels) {
        TRY(open_output(&channel->samples, 0, error));
        if (!is_regular(&channel->samples, &first))
            continue;
        channel->maps.path = arena_format(&self->strings, "%s" IBS_MAPS_SUFFIX, channel->samples.path);
        TRY(channel->maps.path ? open_output(&channel->maps, O_NOFOLLOW, error) : fail_memory(error));
    }
    const struct ibs_stream *both = self->channels.count == 2 ? self->channels.items : NULL;
    if (both && is_regular(&both[0].samples, &first) && is_regular(&both[1].samples, &second) &&
        first.st_dev == second.st_dev && first.st_ino == second.st_ino)
        return fail(error, EINVAL, "ops and fetches cannot share the file %s", both[0].samples.path);
    return 0;
}

/* A header line cannot hold a line break. */
static const char *one_line(struct arena *arena, const char *text)
{
    char *copy = arena_string(arena, text);
    for (char *at = copy; at && (at = strchr(at, '\n'));)
        *at = ' ';
    return copy;
}

static int describe_run(struct stallmap_ibs_recorder *self, struct ibs_dump *dump,
                        struct stallmap_error *error)
{
    USE_C_LOCALE();
    AUTO_FREE char *command = calloc(1, MOST_COMMAND_BYTES);
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (!command)
        return fail_memory(error);
    size_t used = 0;
    for (char *const *word = self->options.arguments; word && *word && used < MOST_COMMAND_BYTES; word++)
        used += (size_t)snprintf(command + used, MOST_COMMAND_BYTES - used, "%s ", *word);
    char timestamp[64];
    struct tm now;
    strftime(timestamp, sizeof timestamp, "%a %b %e %H:%M:%S %Y", localtime_r(&(time_t){time(NULL)}, &now));
    struct cpu_identity cpu = cpu_identify(self->options.machine);
    *dump = (struct ibs_dump){
        .blank.hardware = {cpu.family, cpu.model, ibs_usual_capabilities(cpu.family, cpu.model)},
        .stepping = cpu.stepping,
        .timestamp = arena_string(&self->strings, timestamp),
        .directory = one_line(&self->strings, self->options.directory ?: current ?: ""),
        .command = one_line(&self->strings, command),
    };
    return dump->timestamp && dump->directory && dump->command ? 0 : fail_memory(error);
}

static int prepare(struct stallmap_ibs_recorder *self, struct stallmap_error *error)
{
    const struct stallmap_ibs_recorder_options *options = &self->options;
    if ((!options->op_path && !options->fetch_path) || (!self->command && !options->dry_run))
        return fail(error, EINVAL, "recording IBS needs a command, and a file for ops or for fetches");
    struct ibs_dump dump;
    TRY(describe_run(self, &dump, error));
    for (int fetch = 0; fetch < 2; fetch++) {
        const char *path = fetch ? options->fetch_path : options->op_path;
        dump.blank.fetch = fetch;
        struct ibs_stream channel = {self, .samples.path = arena_string(&self->strings, path ?: ""),
                                     .dump = dump};
        if (!channel.samples.path || (path && !vec_push(&self->channels, channel)))
            return fail_memory(error);
    }
    TRY(open_widest(self, error));
    if (options->dry_run)
        return 0;
    /* A paused timer takes no samples, but reports the command's mappings. */
    struct source_request request = {.machine = options->machine,
                                     .method = STALLMAP_METHOD_TIMER,
                                     .scope = SCOPE_COMMAND,
                                     .pid = stallmap_command_pid(self->command),
                                     .start_paused = true};
    TRY(source_open(&request, &self->mappings, error));
    TRY(open_outputs(self, error));
    calibrate(self);
    VEC_EACH (channel, &self->channels) {
        if (self->whole_machine)
            TRY(stallmap_sampler_start(channel->sampler, error));
    }
    return 0;
}

int stallmap_ibs_recorder_open(const struct stallmap_ibs_recorder_options *options,
                               struct stallmap_command *command, struct stallmap_ibs_recorder **recorder,
                               struct stallmap_error *error)
{
    struct stallmap_ibs_recorder *self = calloc(1, sizeof *self);
    if (!self)
        return fail_memory(error);
    self->command = command;
    int result = sized_read(&self->options, sizeof self->options, options, error);
    if (result >= 0)
        result = prepare(self, error);
    if (result < 0)
        stallmap_ibs_recorder_close(self);
    else
        *recorder = self;
    return result;
}

void stallmap_ibs_recorder_close(struct stallmap_ibs_recorder *recorder)
{
    if (!recorder)
        return;
    VEC_EACH (channel, &recorder->channels) {
        stallmap_sampler_close(channel->sampler);
        close_output(&channel->samples);
        close_output(&channel->maps);
    }
    vec_free(&recorder->channels);
    source_close(recorder->mappings);
    arena_free(&recorder->strings);
    free(recorder);
}

/* Put off until the first sample, which says what the hardware can do. */
static void write_header_once(struct ibs_stream *channel)
{
    if (!channel->has_header)
        ibs_dump_write_header(&channel->dump, channel->recorder->options.machine, channel->samples.file);
    channel->has_header = true;
}

static int write_sample(const struct stallmap_sample *sample, void *context)
{
    struct ibs_stream *channel = context;
    size_t size = 0;
    const void *raw = stallmap_sampler_raw(channel->sampler, &size);
    struct ibs_dump_record record = {
        .ibs = channel->dump.blank,
        .tsc = tsc_at(channel->recorder, sample->time),
        .tid = (int32_t)sample->tid,
        .pid = (int32_t)sample->pid,
        .cpu = (int32_t)sample->cpu,
        .kernel_mode = !!(sample->flags & STALLMAP_SAMPLE_KERNEL),
    };
    if (!ibs_read_raw(cursor_over(raw, size), &record.ibs))
        return 0;
    channel->dump.blank.hardware = record.ibs.hardware;
    write_header_once(channel);
    ibs_dump_write_record(&record, channel->samples.file);
    channel->written++;
    return 0;
}

static int write_mapping(void *context, const struct event *event, struct stallmap_error *error)
{
    (void)error;
    struct stallmap_ibs_recorder *self = context;
    struct event stamped = *event;
    stamped.time = tsc_at(self, event->time);
    VEC_EACH (channel, &self->channels) {
        if (channel->maps.file)
            ibs_maps_write(&stamped, channel->maps.file);
    }
    return 0;
}

static int drain(struct stallmap_ibs_recorder *self, bool samples_too, struct stallmap_error *error)
{
    TRY(source_drain(self->mappings, &(struct event_sink){write_mapping, self}, error));
    VEC_EACH (channel, &self->channels) {
        if (samples_too)
            TRY(stallmap_sampler_read(channel->sampler, write_sample, channel, error));
        TRY(flush_output(&channel->samples, error));
        TRY(flush_output(&channel->maps, error));
    }
    return 0;
}

static bool wait_a_turn(struct stallmap_ibs_recorder *self, uint32_t timeout_ms)
{
    struct pollfd waits[2];
    nfds_t count = 0;
    VEC_EACH (channel, &self->channels) {
        waits[count++] = (struct pollfd){.fd = stallmap_sampler_fd(channel->sampler), .events = POLLIN};
    }
    return poll(waits, count, (int)MIN(timeout_ms, TURN_MS)) > 0;
}

int stallmap_ibs_recorder_run(struct stallmap_ibs_recorder *recorder, struct stallmap_error *error)
{
    if (!recorder->mappings)
        return fail(error, EINVAL, "a dry run records nothing");
    VEC_EACH (channel, &recorder->channels) {
        TRY(empty_output(&channel->samples, error));
        TRY(empty_output(&channel->maps, error));
        if (channel->maps.file)
            ibs_maps_write_header(&channel->dump, channel->maps.file);
    }
    uint32_t timeout_ms = recorder->options.timeout_ms ?: 1000;
    for (uint64_t last_read = monotonic_now(); !stallmap_command_wait(recorder->command, 0, NULL);) {
        bool due =
            wait_a_turn(recorder, timeout_ms) || monotonic_now() - last_read >= timeout_ms * MILLISECOND;
        TRY(drain(recorder, due, error));
        last_read = due ? monotonic_now() : last_read;
    }
    VEC_EACH (channel, &recorder->channels) {
        TRY(stallmap_sampler_stop(channel->sampler, error));
        TRY(stallmap_sampler_read(channel->sampler, write_sample, channel, error));
        write_header_once(channel);
    }
    return drain(recorder, false, error);
}

void stallmap_ibs_recorder_get_status(struct stallmap_ibs_recorder *recorder,
                                      struct stallmap_ibs_recorder_status *status)
{
    struct stallmap_ibs_recorder_status ours = {.whole_machine = recorder->whole_machine,
                                                .kernel = recorder->kernel};
    VEC_EACH (channel, &recorder->channels) {
        struct stallmap_sampler_status counts = {.struct_size = sizeof counts};
        if (channel->sampler)
            stallmap_sampler_get_status(channel->sampler, &counts);
        *(channel->dump.blank.fetch ? &ours.fetch_samples : &ours.op_samples) = channel->written;
        *(channel->dump.blank.fetch ? &ours.fetch_lost : &ours.op_lost) = counts.lost;
        ours.throttles += counts.throttles;
    }
    sized_write(status, &ours, sizeof ours);
}
