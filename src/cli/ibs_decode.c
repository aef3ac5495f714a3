#include "cli.h"
#include "ibs.h"

#include <inttypes.h>
#include <stallmap/ibs.h>
#include <string.h>

struct decode_job {
    const char *kind, *in_option, *out_option;
    const char *in, *out;
    struct stallmap_ibs_dump *dump;
};

static void read_options(int argc, char **argv, struct decode_job *jobs,
                         struct stallmap_ibs_dump_options *options)
{
    const struct cli_option known[] = {
        {"op_in_file", 'i', .text = &jobs[0].in},
        {"op_out_file", 'o', .text = &jobs[0].out},
        {"fetch_in_file", 'f', .text = &jobs[1].in},
        {"fetch_out_file", 'g', .text = &jobs[1].out},
        {"annotate", .flag = &options->annotate},
        {"library_map", .text = &options->library_map},
        {"program", .text = &options->program},
        {"record_size", INTEGER(options->record_size, 104, 4096)},
        {0},
    };
    if (*cli_read_options(argc, argv, false, known))
        cli_usage_error("name '%s' with -i if it holds ops, or with -f if it holds fetches", argv[optind]);
    if (!options->annotate && (options->library_map || options->program))
        cli_usage_error("--library_map and --program need --annotate");
}

static void check_files(const struct decode_job *jobs)
{
    for (const struct decode_job *job = jobs; job < jobs + 2; job++) {
        if (!job->in != !job->out)
            cli_usage_error("%s and %s go together", job->in_option, job->out_option);
        if (cli_same_file(job->out, jobs[0].in) || cli_same_file(job->out, jobs[1].in))
            cli_usage_error("%s would overwrite the dump %s", job->out_option, job->out);
    }
    if (!jobs[0].in && !jobs[1].in)
        cli_usage_error("give -i DUMP -o CSV for ops, or -f DUMP -g CSV for fetches");
    /* The outputs may not exist yet. */
    bool same_name = jobs[0].out && jobs[1].out && strcmp(jobs[0].out, jobs[1].out) == 0;
    if (same_name || cli_same_file(jobs[0].out, jobs[1].out))
        cli_usage_error("ops and fetches cannot share the file %s", jobs[0].out);
}

static int open_dump(struct decode_job *job, bool fetches, struct stallmap_ibs_dump_options options)
{
    struct stallmap_error error;
    options.record_size = fetches ? 0 : options.record_size;
    if (stallmap_ibs_dump_open(job->in, &options, &job->dump, &error) < 0)
        return cli_fail(STATUS_FAILED, &error);
    if (stallmap_ibs_dump_has_fetches(job->dump) == fetches)
        return STATUS_OK;
    cli_say("%s holds no %s: decode it with %s", job->in, job->kind, fetches ? "-i and -o" : "-f and -g");
    return STATUS_FAILED;
}

static int write_csv(const struct decode_job *job, bool annotate)
{
    FILE *out = cli_open_output(job->out, stdout);
    if (!out)
        return STATUS_FAILED;
    struct stallmap_error error;
    struct stallmap_ibs_csv_result result = {.struct_size = sizeof result};
    if (!cli_finish_output(out, job->out, stallmap_ibs_dump_write_csv(job->dump, out, &result, &error),
                           &error))
        return STATUS_FAILED;
    if (result.cut_at)
        cli_say("%s is cut off at byte %" PRIu64 "; the %" PRIu64 " samples before that were decoded",
                job->in, result.cut_at, result.rows);
    if (annotate && result.annotated_rows < result.rows)
        cli_say("%s: %" PRIu64 " of %" PRIu64
                " samples are annotated; the others are in the kernel, in other "
                "processes or in code that could not be found",
                job->in, result.annotated_rows, result.rows);
    return STATUS_OK;
}

int ibs_decode_main(int argc, char **argv)
{
    struct decode_job jobs[] = {{"ops", "-i", .out_option = "-o"}, {"fetches", "-f", .out_option = "-g"}};
    struct stallmap_ibs_dump_options options = {.struct_size = sizeof options};
    read_options(argc, argv, jobs, &options);
    check_files(jobs);
    int status = STATUS_OK;
    for (int i = 0; i < 2 && status == STATUS_OK; i++)
        status = jobs[i].in ? open_dump(&jobs[i], i == 1, options) : STATUS_OK;
    for (int i = 0; i < 2; i++) {
        if (status == STATUS_OK && jobs[i].out)
            status = write_csv(&jobs[i], options.annotate);
        stallmap_ibs_dump_close(jobs[i].dump);
    }
    return status;
}
