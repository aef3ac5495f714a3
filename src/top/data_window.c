/* One process's samples by the data that they fell in. */
#include "top/top.h"

#include <inttypes.h>

/* A running process has no allocation sites, so its untyped blocks are told apart by their areas. */
static struct data_key key_of(const struct stallmap_top *top, const struct data_sample *sample)
{
    struct data_name data = data_sampler_name(focus_sampler(top), sample->object, sample->variable);
    bool nameless = !data.type && data.name && strcmp(data.name, "[anonymous]") == 0;
    return (struct data_key){sample->object, data.type ? sample->variable : 0,
                             nameless && sample->has_address ? area_at(&top->focus, sample->address) : NULL};
}

bool sum_data(struct stallmap_top *top, pid_t tid, struct table *rows, double *total)
{
    struct access_row {
        struct access_key {
            struct data_key data;
            uint64_t code;
        } key;
        uint32_t samples;
    };
    AUTO_TABLE struct table accesses = TABLE_OF(struct access_row, key);
    *rows = TABLE_OF(struct data_row, key);
    *total = 0;
    read_areas(top, false);
    VEC_EACH (sample, &top->focus.samples) {
        *total += is_of_thread(sample, tid);
        if (!sample->object || !is_of_thread(sample, tid))
            continue;
        struct access_key key = {key_of(top, sample), sample->code};
        struct access_row *access = table_get(&accesses, &key, NULL);
        struct data_row *row = table_get(rows, &key.data, NULL);
        if (!access || !row)
            return false;
        access_sum_add(&row->sum, sample);
        if (++access->samples > row->hottest_samples) {
            row->hottest_samples = access->samples;
            row->hottest_code = sample->code;
        }
    }
    return true;
}

/* A symbol or a path says what it is; "of THREAD" does not. */
static void add_name_cells(struct stallmap_top *top, const struct data_key *key)
{
    struct sheet *sheet = &top->sheet;
    struct data_name data = data_sampler_name(focus_sampler(top), key->object, key->variable);
    if (key->area)
        sheet_text(sheet, sheet_string(sheet, "anonymous %" PRIx64, key->area->start));
    else if (data.name && starts_with(data.name, "of \""))
        sheet_text(sheet, sheet_string(sheet, "%s %s", data.kind, data.name));
    else
        sheet_text(sheet, data.name ? data.name : data.kind);
    sheet_text(sheet, data.type ? data.type : "");
}

void fill_data(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct sheet *sheet = &top->sheet;
    struct table rows;
    double total;
    top->page.title = sheet_string(sheet, "Data of %s", task_title(top, view));
    add_access_columns(top, "SHARE%");
    sheet_column(sheet, "DATA", COLUMN_NAME);
    sheet_column(sheet, "TYPE", COLUMN_NAME);
    sheet_column(sheet, "HOTTEST ACCESS", COLUMN_NAME);
    sheet->out_of_memory |= !sum_data(top, view->tid, &rows, &total);
    double rest = total;
    TABLE_EACH (struct data_row, row, &rows) {
        const struct data_key *key = &row->key;
        sheet_row(sheet, key->area ? key->area->start : (uint64_t)key->object << 32 | key->variable);
        add_access_cells(top, row->sum, total);
        add_name_cells(top, key);
        sheet_text(sheet, data_sampler_code(focus_sampler(top), row->hottest_code));
        rest -= row->sum.samples;
    }
    if (rest > 0) {
        sheet_row(sheet, 0);
        add_access_cells(top, (struct access_sum){.samples = rest}, total);
        sheet_text(sheet, "(none, or unknown)");
        sheet_text(sheet, "");
        sheet_text(sheet, "");
    }
    table_free(&rows);
    add_sample_notes(top);
}
