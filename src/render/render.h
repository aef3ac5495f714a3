/* The writers behind stallmap_profile_write. */
#ifndef RENDER_RENDER_H
#define RENDER_RENDER_H

#include "base/sheet.h"
#include "render/advice.h"
#include "render/words.h"

struct page {
    const struct stallmap_profile *profile;
    FILE *out;   /* NULL to only count lines */
    size_t rows; /* 0 for the view's default */
    size_t columns;
    bool hides_source;
};

static inline struct sheet page_sheet(const struct page *page, size_t usual_rows)
{
    return (struct sheet){
        .out = page->out, .row_limit = page->rows ?: usual_rows, .text_width = page->columns};
}

/* Names repeat, so a JSON row also has its object's place in the report's list. */
static inline void sheet_object_index(struct sheet *sheet, const struct object *object)
{
    sheet_json_count(sheet, "object_index", object, object ? object->position : 0);
}

/* Three cells: function, file and line. */
static inline void sheet_frame(struct sheet *sheet, const struct frame *frame)
{
    sheet_text(sheet, frame ? frame->function : NULL);
    sheet_text(sheet, frame ? frame->file : NULL);
    sheet_count_if(sheet, frame && frame->line, frame ? frame->line : 0);
}

/* page.c and heading.c. Those that return a count give the lines that they wrote. */
size_t page_columns(uint32_t wanted); /* which is 0 for the usual width */
size_t put_wrapped(const struct page *page, size_t indent, const char *format, ...) PRINTF_LIKE(3, 4);
size_t put_blank_line(const struct page *page);
void put_left_out(const struct page *page, size_t rows);
void put_advice_on(const struct page *page, unsigned kinds); /* a bit for each */
size_t put_notes(const struct page *page, size_t most);
size_t put_heading(const struct page *page);

/* source_files.c */
struct source_file;
/* Fails with -ESTALE if the file is not that version, which may be NULL for any. */
int read_source_version(const char *path, const struct source_version *version, struct source_file *file);
/* "" unless the object has no variable, and its source file is as it was recorded. */
struct short_text allocating_line(const struct page *page, const struct object *object);

/* json.c. NULL when out of memory. */
json_t *report_json(const struct page *page); /* what every JSON report holds */
json_t *frame_json(const struct frame *frame);
json_t *frames_json(const struct frame *frames, size_t count);
json_t *inputs_json(const struct stallmap_profile *profile);
json_t *messages_json(const message_list *messages);
json_t *members_json(const struct object_group *group, size_t limit); /* their positions, if below `limit` */

/* Formats that hold every view at once: html/write.c, pprof.c and folded.c. */
int write_html(const struct stallmap_profile *profile, const struct stallmap_report_options *options,
               json_t *trial /* or NULL */, FILE *out, struct stallmap_error *error);
int write_pprof(const struct stallmap_profile *profile, FILE *out, struct stallmap_error *error);
int write_folded(const struct stallmap_profile *profile, FILE *out, struct stallmap_error *error);

/* Views that are drawn for a terminal. They return false when out of memory. */
bool draw_summary(const struct page *page);
bool draw_fields(const struct page *page);
bool draw_sharing(const struct page *page);
bool draw_nodes(const struct page *page);
bool draw_ranks(const struct page *page);
bool draw_stacks(const struct page *page);

/* Views as tables. */
void list_objects(const struct stallmap_profile *profile, struct sheet *sheet);
void list_fields(const struct stallmap_profile *profile, struct sheet *sheet);
void list_sharing(const struct stallmap_profile *profile, struct sheet *sheet);
void list_lines(const struct stallmap_profile *profile, struct sheet *sheet);
void list_nodes(const struct stallmap_profile *profile, struct sheet *sheet);
void list_levels(const struct stallmap_profile *profile, struct sheet *sheet);
void list_latencies(const struct stallmap_profile *profile, struct sheet *sheet);
void list_tlb(const struct stallmap_profile *profile, struct sheet *sheet);
void list_fetches(const struct stallmap_profile *profile, struct sheet *sheet);
void list_code(const struct stallmap_profile *profile, struct sheet *sheet);
void list_sampled_threads(const struct stallmap_profile *profile, struct sheet *sheet);
void list_ranks(const struct stallmap_profile *profile, struct sheet *sheet);
void list_stacks(const struct stallmap_profile *profile, struct sheet *sheet);
int list_samples(const struct stallmap_profile *profile, struct sheet *sheet, struct stallmap_error *error);

#endif
