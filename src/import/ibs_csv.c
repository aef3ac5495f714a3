/* The public functions that open a dump and write it as CSV. */
#include "base/sized.h"
#include "base/text.h"
#include "import/ibs_code.h"
#include "import/ibs_columns.h"
#include "machine/files.h"

#include <fcntl.h>
#include <stallmap/ibs.h>

#define NO_ANNOTATION "-,-,-,-,"

struct stallmap_ibs_dump {
    int fd;
    struct ibs_dump dump;
    bool annotate;
    struct ibs_code code;
    struct table annotations;
    char path[];
};

struct annotation {
    struct {
        struct binary *binary;
        uint64_t address;
    } key;
    const char *cells;
};

static int load(struct stallmap_ibs_dump *self, const struct stallmap_ibs_dump_options *options,
                struct stallmap_error *error)
{
    self->fd = above_standard_streams(open(self->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (self->fd < 0)
        return fail_errno(error, -self->fd, "cannot open %s", self->path);
    struct input_file file;
    TRY(input_file_init(&file, self->fd, self->path, error));
    TRY(ibs_dump_open(&file, options->record_size, &self->dump, error));
    self->annotate = options->annotate;
    self->annotations = TABLE_OF(struct annotation, key);
    return self->annotate
               ? ibs_code_init(&self->code, &self->dump, options->library_map, options->program, error)
               : 0;
}

int stallmap_ibs_dump_open(const char *path, const struct stallmap_ibs_dump_options *options,
                           struct stallmap_ibs_dump **dump, struct stallmap_error *error)
{
    struct stallmap_ibs_dump_options ours;
    TRY(sized_read(&ours, sizeof ours, options, error));
    struct stallmap_ibs_dump *self = calloc(1, sizeof *self + strlen(path) + 1);
    if (!self)
        return fail_memory(error);
    memcpy(self->path, path, strlen(path) + 1);
    int result = load(self, &ours, error);
    if (result < 0)
        stallmap_ibs_dump_close(self);
    else
        *dump = self;
    return result;
}

void stallmap_ibs_dump_close(struct stallmap_ibs_dump *dump)
{
    if (!dump)
        return;
    table_free(&dump->annotations);
    ibs_code_free(&dump->code);
    ibs_dump_free(&dump->dump);
    close_pointed_to(&dump->fd);
    free(dump);
}

bool stallmap_ibs_dump_has_fetches(const struct stallmap_ibs_dump *dump)
{
    return dump->dump.blank.fetch;
}

static void write_source_line(struct binary *binary, uint64_t address, FILE *out)
{
    struct frame frames[2]; /* with room for only one, we would get the outermost */
    char text[4200] = "";
    binary_frames(binary, address, frames, COUNT_OF(frames));
    struct frame frame = frames[0];
    if (frame.file && frame.line)
        snprintf(text, sizeof text, "%s:%u", frame.file, frame.line);
    if (*text || frame.function)
        csv_write_text(out, *text ? text : frame.function);
    else
        fputc('-', out);
}

static void write_instruction(struct binary *binary, uint64_t address, FILE *out)
{
    char text[256];
    struct routine *routine = binary_routine(binary, address);
    size_t length = routine ? routine_describe(routine, address, text, sizeof text) : 0;
    if (!length) {
        fputs("-,-,", out);
        return;
    }
    const uint8_t *bytes = routine_code_at(routine, address);
    fputs("0x", out);
    for (size_t i = 0; i < length; i++)
        fprintf(out, "%02x", bytes[i]);
    fputc(',', out);
    for (const char *at = text; *at; at++)
        if (*at != ',' || at[1] != ' ')
            fputc(*at == ',' ? ' ' : *at, out);
    fputc(',', out);
}

/* NULL when out of memory. */
static const char *annotation_at(struct stallmap_ibs_dump *self, struct binary *binary, uint64_t address)
{
    struct annotation *row =
        table_get(&self->annotations, &(struct annotation){.key = {binary, address}}, NULL);
    if (!row || row->cells)
        return row ? row->cells : NULL;
    AUTO_FREE char *cells = NULL;
    size_t size;
    FILE *out = open_memstream(&cells, &size);
    if (!out)
        return NULL;
    write_source_line(binary, address, out);
    fprintf(out, ",0x%" PRIx64 ",", address);
    write_instruction(binary, address, out);
    return row->cells = fclose(out) == 0 ? arena_string(&self->dump.strings, cells) : NULL;
}

static int write_annotation(struct stallmap_ibs_dump *self, const struct ibs_dump_record *record, FILE *out,
                            struct stallmap_ibs_csv_result *counts, struct stallmap_error *error)
{
    uint64_t address;
    struct binary *binary = ibs_code_find(&self->code, record, &address);
    const char *cells = binary ? annotation_at(self, binary, address) : NO_ANNOTATION;
    if (!cells)
        return fail_memory(error);
    counts->annotated_rows += binary != NULL;
    fputs(cells, out);
    return 0;
}

int stallmap_ibs_dump_write_csv(struct stallmap_ibs_dump *dump, FILE *out,
                                struct stallmap_ibs_csv_result *result, struct stallmap_error *error)
{
    struct stallmap_ibs_csv_result counts = {.cut_at =
                                                 ibs_dump_is_cut(&dump->dump) ? dump->dump.window.end : 0};
    struct ibs_columns columns = ibs_columns_of(&dump->dump);
    ibs_write_headings(&columns, out);
    fputs(dump->annotate ? "Source_Line,Binary_Offset,Opcode,Instruction\n" : "\n", out);
    ibs_dump_rewind(&dump->dump);
    struct ibs_dump_record record;
    int found = 0;
    for (; !ferror(out) && (found = ibs_dump_next(&dump->dump, &record, error)) > 0; counts.rows++) {
        ibs_write_cells(&columns, &record, out);
        if (dump->annotate)
            TRY(write_annotation(dump, &record, out, &counts, error));
        fputc('\n', out);
    }
    if (result)
        sized_write(result, &counts, sizeof counts);
    return found < 0 ? found : output_finish(out, error);
}
