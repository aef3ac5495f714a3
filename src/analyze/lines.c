/* Counts samples by cache line, in bounded memory. */
#include "analyze/tally.h"

enum { LINES_MAX = 1 << 19 };

/* Drops the rarest lines, at least half of them. One that comes back starts again from nothing. */
static void drop_rare_lines(struct stallmap_profile *profile)
{
    enum { COUNTS = 1024 };
    struct table *lines = &profile->tally->lines;
    size_t with_count[COUNTS] = {0}, dropped = 0;
    TABLE_EACH (struct cache_line, line, lines)
        with_count[MIN(line->samples.count, COUNTS - 1)]++;
    uint32_t floor = 0;
    while (dropped < lines->count / 2)
        dropped += with_count[++floor];
    profile->line_undercount += floor;
    struct cache_line *rows = lines->rows;
    size_t kept = 0;
    TABLE_EACH (struct cache_line, line, lines)
        if (line->samples.count > floor)
            rows[kept++] = *line;
    table_keep_first(lines, kept);
}

static struct line_key key_of(const struct stallmap_profile *profile, const struct place *place)
{
    return (struct line_key){(place->address - place->space_base) >> __builtin_ctzll(profile->run.line_size),
                             (uint64_t)profile->inputs.count << 32 | place->space};
}

void lines_prefetch(const struct stallmap_profile *profile, const struct named_sample *sample,
                    enum prefetch step)
{
    struct line_key key = key_of(profile, &sample->entry->place);
    table_prefetch(&profile->tally->lines, &key, sizeof key, step);
}

bool lines_count_sample(struct stallmap_profile *profile, const struct named_sample *sample)
{
    if (profile->options.view != STALLMAP_VIEW_LINE)
        return true;
    struct table *lines = &profile->tally->lines;
    if (lines->count >= LINES_MAX)
        drop_rare_lines(profile);
    const struct sample_entry *entry = sample->entry;
    struct line_key key = key_of(profile, &entry->place);
    struct cache_line *line = TABLE_GET(lines, &key);
    if (!line)
        return false;
    line->tid = !line->samples.count || line->tid == sample->thread->tid ? sample->thread->tid : 0;
    sum_add(&line->samples, sample->sum);
    line->object = sample->object;
    line->latency += entry->flags & STALLMAP_SAMPLE_LATENCY ? entry->latency : 0;
    line->writes += (entry->flags & STALLMAP_SAMPLE_WRITE) != 0;
    line->hitm += (entry->flags & STALLMAP_SAMPLE_HITM) != 0;
    return true;
}

static int by_line_heat(const void *left, const void *right)
{
    const struct cache_line *a = left, *b = right;
    int order = compare_heat(a->samples, b->samples) ?: COMPARE(b->latency, a->latency);
    return order ?: COMPARE(a->key.number, b->key.number);
}

bool lines_finish(struct stallmap_profile *profile)
{
    struct table *lines = &profile->tally->lines;
    if (!vec_append(&profile->lines, lines->rows, lines->count))
        return false;
    table_free(lines);
    vec_sort(&profile->lines, by_line_heat);
    return true;
}
