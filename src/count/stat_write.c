/* The results of stat as text, JSON and CSV. */
#include "base/error.h"
#include "base/json_parts.h"
#include "base/sheet.h"
#include "count/stat.h"

#include <math.h>

enum { VALUE_COLUMNS = 17, NAME_COLUMNS = 100, THREAD_NAME_COLUMNS = 16 };

static const char *const place_names[] = {NULL, "thread", "cpu", "socket", "node"};

static bool is_whole(const struct stallmap_stat_result *result)
{
    return !result->is_metric && result->value >= 0 && result->value < 0x1p63 &&
           result->value == floor(result->value);
}

static bool is_time(const struct stallmap_stat_result *result)
{
    return !result->is_metric && strcmp(result->unit, "ns") == 0;
}

static struct short_text value_text(const struct stallmap_stat_result *result)
{
    double value = is_time(result) ? result->value / 1e6 : result->value, size = fabs(value);
    if (isnan(value))
        return printable(stallmap_count_status_name(result->status));
    if (value < 0 || size >= 1e15 || (size > 0 && size < 0.1))
        return phrase("%.3g", value);
    if (!result->is_metric && !*result->unit && (is_whole(result) || size >= 1000))
        return count_text((uint64_t)llround(value));
    uint64_t hundredths = (uint64_t)llround(value * 100);
    return phrase("%s.%02u", count_text(hundredths / 100).text, (unsigned)(hundredths % 100));
}

static struct short_text unit_text(const struct stallmap_stat_result *result)
{
    return printable(isnan(result->value) ? "" : is_time(result) ? "ms" : result->unit);
}

static void write_place(const struct stallmap_stat *stat, const struct stallmap_stat_result *result,
                        FILE *out)
{
    if (stat->intervals)
        fprintf(out, "%9.3f s  ", stat->time);
    if (stat->per == STALLMAP_PER_TOTAL)
        return;
    struct short_text id = result->place < 0 ? phrase("-") : phrase("%d", result->place);
    if (stat->per != STALLMAP_PER_THREAD) {
        fprintf(out, "%s %-4s", place_names[stat->per], id.text);
        return;
    }
    fprintf(out, "%8s ", id.text);
    put_padded(out, result->thread_name ? result->thread_name : "", THREAD_NAME_COLUMNS);
}

static void write_remarks(const struct stallmap_stat_result *result, size_t padding, FILE *out)
{
    bool varies = isfinite(result->deviation) && result->value != 0;
    if (varies || result->status == STALLMAP_ESTIMATED || result->user_only)
        fprintf(out, "%*s", (int)padding, "");
    if (varies)
        fprintf(out, "  +- %.1f%%", 100 * result->deviation / fabs(result->value));
    if (result->status == STALLMAP_ESTIMATED)
        fprintf(out, "  estimated from %.0f%% of the time", MIN(MAX(100 * result->counted_share, 1), 99));
    if (result->user_only)
        fputs("  user mode only", out);
}

/* Each note once, after the names that it concerns. Notes are interned, and a name is one string. */
static int write_notes(const struct stallmap_stat *stat, FILE *out, struct stallmap_error *error)
{
    struct named_note {
        struct note_and_name {
            const char *note, *name;
        } key;
        bool written;
    };
    AUTO_TABLE struct table mentions = TABLE_OF(struct named_note, key);
    VEC_EACH (result, &stat->results)
        if (result->shown.note &&
            !table_get(&mentions, &(struct note_and_name){result->shown.note, result->shown.name}, NULL))
            return fail_memory(error);
    if (mentions.count)
        putc('\n', out);
    TABLE_EACH (struct named_note, first, &mentions) {
        if (first->written)
            continue;
        TABLE_EACH (struct named_note, mention, &mentions) {
            if (mention->key.note != first->key.note)
                continue;
            fprintf(out, "%s%s", mention == first ? "" : ", ", printable(mention->key.name).text);
            mention->written = true;
        }
        char note[2048];
        fprintf(out, ":\n  %s\n", stallmap_printable(first->key.note, note, sizeof note));
    }
    return 0;
}

static void write_times(const struct stallmap_stat *stat, FILE *out)
{
    fprintf(out, "\n%.6f s elapsed", stat->seconds.mean);
    if (stat->runs > 1)
        fprintf(out, " +- %.1f%%", 100 * series_deviation(&stat->seconds) / stat->seconds.mean);
    if (!isnan(stat->user_seconds.mean))
        fprintf(out, ", %.6f s user, %.6f s kernel", stat->user_seconds.mean, stat->system_seconds.mean);
    if (stat->runs > 1)
        fprintf(out, "; the mean and standard deviation of %zu runs", stat->runs);
    putc('\n', out);
}

static int write_text(const struct stallmap_stat *stat, FILE *out, struct stallmap_error *error)
{
    size_t unit_columns = 0, name_columns = 0;
    VEC_EACH (result, &stat->results) {
        unit_columns = MAX(unit_columns, text_columns(unit_text(&result->shown).text));
        name_columns = MAX(name_columns, MIN(text_columns(result->shown.name), NAME_COLUMNS));
    }
    VEC_EACH (result, &stat->results) {
        struct short_text name = printable_within(result->shown.name, NAME_COLUMNS);
        write_place(stat, &result->shown, out);
        fprintf(out, "%*s ", VALUE_COLUMNS, value_text(&result->shown).text);
        put_padded(out, unit_text(&result->shown).text, unit_columns + 1 + (unit_columns > 0));
        fputs(name.text, out);
        write_remarks(&result->shown, name_columns - MIN(name_columns, text_columns(name.text)), out);
        putc('\n', out);
    }
    if (!stat->intervals)
        write_times(stat, out);
    if (stat->intervals <= 1)
        TRY(write_notes(stat, out, error));
    return output_finish(out, error);
}

static json_t *result_json(const struct stallmap_stat *stat, const struct stallmap_stat_result *result)
{
    json_t *value = is_whole(result) ? json_integer((json_int_t)result->value) : json_measure(result->value);
    json_t *object = json_pack(
        "{so so so ss so so sb so}", "name", json_text(result->name), "value", value, "unit",
        json_text(result->unit), "status", stallmap_count_status_name(result->status), "counted_share",
        json_measure(isnan(result->value) ? NAN : result->counted_share), "deviation",
        json_measure(result->deviation), "user_only", result->user_only, "note", json_text(result->note));
    if (stat->per != STALLMAP_PER_TOTAL)
        object = with_key(object, place_names[stat->per], id_json(result->place));
    if (stat->per == STALLMAP_PER_THREAD)
        object = with_key(object, "thread_name", json_text(result->thread_name));
    return object;
}

static int write_json(const struct stallmap_stat *stat, FILE *out, struct stallmap_error *error)
{
    json_t *events = json_array(), *metrics = json_array();
    VEC_EACH (result, &stat->results) {
        json_t **list = result->shown.is_metric ? &metrics : &events;
        *list = append(*list, result_json(stat, &result->shown));
    }
    json_t *document =
        json_pack("{so so so so so so sI}", "events", events, "metrics", metrics, "time",
                  json_measure(stat->intervals ? stat->time : NAN), "seconds",
                  json_measure(stat->seconds.mean), "user_seconds", json_measure(stat->user_seconds.mean),
                  "system_seconds", json_measure(stat->system_seconds.mean), "runs", (json_int_t)stat->runs);
    return json_write(document, stat->intervals > 0, out, error);
}

static int write_csv(const struct stallmap_stat *stat, FILE *out, struct stallmap_error *error)
{
    if (stat->intervals <= 1)
        fprintf(out, "name,value,unit,status,kind,counted_share,deviation,user_only,note%s%s%s%s\n",
                stat->intervals ? ",time" : "", stat->per ? "," : "", stat->per ? place_names[stat->per] : "",
                stat->per == STALLMAP_PER_THREAD ? ",thread_name" : "");
    struct sheet sheet = sheet_of_csv(out, NULL);
    VEC_EACH (entry, &stat->results) {
        const struct stallmap_stat_result *result = &entry->shown;
        sheet_text(&sheet, result->name);
        sheet_real(&sheet, is_whole(result) ? "%.0f" : "%.15g", result->value);
        sheet_text(&sheet, result->unit);
        sheet_text(&sheet, stallmap_count_status_name(result->status));
        sheet_text(&sheet, result->is_metric ? "metric" : "event");
        sheet_real(&sheet, "%.4g", isnan(result->value) ? NAN : result->counted_share);
        sheet_real(&sheet, "%.6g", result->deviation);
        sheet_text(&sheet, result->user_only ? "true" : "false");
        sheet_text(&sheet, result->note);
        if (stat->intervals)
            sheet_real(&sheet, "%.6f", stat->time);
        if (stat->per)
            sheet_real(&sheet, "%.0f", result->place < 0 ? NAN : (double)result->place);
        if (stat->per == STALLMAP_PER_THREAD)
            sheet_text(&sheet, result->thread_name);
        sheet_end_row(&sheet);
    }
    return output_finish(out, error);
}

int stallmap_stat_write(const struct stallmap_stat *stat, enum stallmap_format format, FILE *out,
                        struct stallmap_error *error)
{
    USE_C_LOCALE();
    if (format > STALLMAP_FORMAT_CSV)
        return fail(error, EINVAL, "counts are written as text, JSON or CSV");
    if (!stat->runs)
        return fail(error, ENODATA, "nothing has been counted yet");
    return (format == STALLMAP_FORMAT_TEXT   ? write_text
            : format == STALLMAP_FORMAT_JSON ? write_json
                                             : write_csv)(stat, out, error);
}
