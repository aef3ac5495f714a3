/* Writes the page, with as much of the profile as fits. */
#include "base/error.h"
#include "render/html/html.h"

/* With the page itself, under 5 MiB. */
enum { DOCUMENT_BYTES_MAX = 4700 << 10, HALVINGS_MAX = 6 };
/* With fewer digits, the page would round some figures twice, and so unlike the text. */
#define DUMP_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(13))

struct output {
    FILE *out; /* NULL to only count */
    size_t size;
};

/* Without a "<", nothing can end the script element or open a comment in it. */
static int put_escaped(const char *json, size_t size, void *context)
{
    static const char less_than[] = "\\u003c";
    struct output *output = context;
    for (const char *end = json + size; json < end; json++) {
        output->size += *json == '<' ? strlen(less_than) : 1;
        if (output->out && *json == '<')
            fputs(less_than, output->out);
        else if (output->out)
            putc(*json, output->out);
    }
    return 0;
}

static struct html_limits limits_for(size_t rows, unsigned halvings)
{
    if (rows == SIZE_MAX)
        return (struct html_limits){rows, rows, rows, rows, rows, rows, rows, rows};
    return (struct html_limits){
        .objects = rows ?: 512u >> halvings,
        .brief_objects = 8192u >> halvings,
        .heat_maps = rows ?: 128u >> halvings,
        .segments = 256u >> halvings,
        .contended_lines = MAX(rows, 128u >> halvings),
        .rows = MAX(rows, 2048u >> halvings),
        .calls = 32768u >> halvings,
        .source_bytes = (2u << 20) >> halvings,
    };
}

static json_t *fitting_document(const struct stallmap_profile *profile,
                                const struct stallmap_report_options *options)
{
    for (unsigned halvings = 0;; halvings++) {
        struct html_limits limits = limits_for(options->rows, halvings);
        json_t *document = html_document(profile, options, &limits);
        struct output measure = {0};
        if (!document || options->rows || halvings == HALVINGS_MAX ||
            json_dump_callback(document, put_escaped, &measure, DUMP_FLAGS) != 0 ||
            measure.size <= DOCUMENT_BYTES_MAX)
            return document;
        json_decref(document);
    }
}

int write_html(const struct stallmap_profile *profile, const struct stallmap_report_options *options,
               json_t *trial, FILE *out, struct stallmap_error *error)
{
    json_auto_t *document =
        with_key(fitting_document(profile, options), "tried", json_incref(trial) ?: json_null());
    if (!document)
        return fail_memory(error);
    fputs((const char *)html_before_document, out);
    int status = json_dump_callback(document, put_escaped, &(struct output){.out = out}, DUMP_FLAGS);
    fputs((const char *)html_after_document, out);
    return status == 0 ? 0 : fail_memory(error);
}
