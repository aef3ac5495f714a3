/* The writers behind stallmap_profile_write. */
#ifndef RENDER_RENDER_H
#define RENDER_RENDER_H

#include "base/sheet.h"
#include "render/advice.h"
#include "render/words.h"

#include <math.h>

/* Names repeat, so a JSON row also has its object's place in the report's list. */
static inline void sheet_object_index(struct sheet *sheet, const struct object *object)
{
    sheet_json_count(sheet, "object_index", object, object ? object->position : 0);
}

struct page {
    const struct stallmap_profile *profile;
    FILE *out;
    size_t rows; /* 0 for the view's default */
    size_t columns;
    bool hides_source;
};

/* allocating_line.c: "" unless the object has no variable, and its source file is as it was recorded. */
struct short_text allocating_line(const struct page *page, const struct object *object);

/* json.c: what every JSON report holds. NULL when out of memory. */
json_t *report_json(const struct page *page);
json_t *frame_json(const struct frame *frame);
json_t *frames_json(const struct frame *frames, size_t count);
json_t *inputs_json(const struct stallmap_profile *profile);
json_t *messages_json(const message_list *messages);

/* heading.c: the width of text, for the one that was asked for or 0. */
size_t page_columns(uint32_t wanted);

/* Formats that hold every view at once: html/write.c, pprof.c and folded.c. */
int write_html(const struct stallmap_profile *profile, const struct stallmap_report_options *options,
               json_t *trial /* or NULL */, FILE *out, struct stallmap_error *error);
int write_pprof(const struct stallmap_profile *profile, FILE *out, struct stallmap_error *error);

int write_folded(const struct stallmap_profile *profile, FILE *out, struct stallmap_error *error);

/* heading.c. Those that return a count give the lines that they wrote; with a NULL `out` they only count. */
size_t put_heading(const struct page *page);
/* All the advice whose kind holds the word. */
void put_advice_on(const struct page *page, const char *word);
size_t put_notes(const struct page *page, size_t most);
size_t put_imbalance(const struct page *page); /* rank_view.c */
size_t put_wrapped(const struct page *page, size_t indent, const char *untrusted);

/* Views that are drawn for a terminal. They return false when out of memory. */
bool draw_summary(const struct page *page);
bool draw_fields(const struct page *page);
bool draw_sharing(const struct page *page);
bool draw_nodes(const struct page *page);
bool draw_ranks(const struct page *page);
bool draw_stacks(const struct page *page);

/* Views that are tables: data_tables.c, hardware_tables.c and run_tables.c. */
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
void list_stacks(const struct stallmap_profile *profile, struct sheet *sheet); /* stack_view.c */
int list_samples(const struct stallmap_profile *profile, struct sheet *sheet, struct stallmap_error *error);

#endif
