/* Tables of what only a hardware sampler measures. */
#include "render/render.h"

enum { BAR_WIDTH = 40 };

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : NAN;
}

static bool has_any(const struct sample_sum *sums, size_t count)
{
    while (count && !sums[count - 1].count)
        count--;
    return count;
}

/* The object with the most samples at a level, or with a TLB result. */
static void put_leading_object(const struct stallmap_profile *profile, struct sheet *sheet, bool by_tlb,
                               size_t index)
{
    const struct object *leader = NULL;
    double most = 0;
    VEC_EACH (object, &profile->objects) {
        double weight = (by_tlb ? (*object)->hardware.by_tlb : (*object)->hardware.by_level)[index].weight;
        leader = weight > most ? *object : leader;
        most = MAX(most, weight);
    }
    sheet_object_index(sheet, leader);
    sheet_text(sheet, leader ? leader->name : NULL);
    sheet_text(sheet, leader ? leader->label : NULL);
}

void list_levels(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {"level", "answered by", -13},       {"share", "share", 5},
        {"samples", "samples", 9},           {"weight_share", "of latency", 10},
        {"mean_latency", "mean cycles", 11}, {.key = "object"},
        {NULL, "mostly", FLEXIBLE},
    };
    const struct hardware_sums *all = &profile->hardware;
    sheet_begin(sheet, columns);
    for (size_t level = 0; level < LEVELS && has_any(all->by_level + 1, LEVELS - 1); level++) {
        if (!all->by_level[level].count)
            continue;
        sheet_text(sheet, stallmap_level_name((enum stallmap_level)level));
        sheet_share(sheet, fraction_of(all->samples, all->by_level[level]));
        sheet_count(sheet, all->by_level[level].count);
        sheet_share(sheet, all->with_latency_by_level[level]
                               ? ratio(all->latency_by_level[level], all->latency)
                               : NAN);
        sheet_number(sheet, ratio(all->latency_by_level[level], all->with_latency_by_level[level]));
        put_leading_object(profile, sheet, false, level);
    }
}

void list_latencies(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {"least_cycles", "from", 8}, {"most_cycles", "to cycles", 10}, {"share", "share", 5},
        {"samples", "samples", 9},   {NULL, "", -BAR_WIDTH},
    };
    sheet_begin(sheet, columns);
    double most = 0;
    for (size_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++)
        most = MAX(most, profile->by_latency[bucket].weight);
    for (size_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        if (!has_any(profile->by_latency, bucket + 1) ||
            !has_any(profile->by_latency + bucket, LATENCY_BUCKETS - bucket))
            continue;
        char bar[BAR_WIDTH + 1] = "";
        memset(bar, '#', (size_t)ceil(BAR_WIDTH * (profile->by_latency[bucket].weight / most)));
        sheet_count(sheet, (UINT64_C(1) << bucket) / 2);
        sheet_count(sheet, (UINT64_C(1) << bucket) - 1);
        sheet_share(sheet, fraction_of(profile->hardware.samples, profile->by_latency[bucket]));
        sheet_count(sheet, profile->by_latency[bucket].count);
        sheet_text(sheet, bar);
    }
}

void list_tlb(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {"result", "data TLB", -9}, {"share", "share", 5},      {"samples", "samples", 9},
        {.key = "object"},          {NULL, "mostly", FLEXIBLE},
    };
    const struct hardware_sums *all = &profile->hardware;
    sheet_begin(sheet, columns);
    for (size_t result = 0; result < TLB_RESULTS && has_any(all->by_tlb + 1, TLB_RESULTS - 1); result++) {
        if (!all->by_tlb[result].count)
            continue;
        sheet_text(sheet, stallmap_tlb_name((enum stallmap_tlb)result));
        sheet_share(sheet, fraction_of(all->samples, all->by_tlb[result]));
        sheet_count(sheet, all->by_tlb[result].count);
        put_leading_object(profile, sheet, true, result);
    }
}

struct function_fetches {
    struct {
        const char *function, *module;
    } key;
    uint64_t fetches, misses, tlb_misses, latency;
};

static int by_misses(const void *left, const void *right)
{
    const struct function_fetches *a = left, *b = right;
    return COMPARE(b->misses, a->misses) ?: COMPARE(b->fetches, a->fetches);
}

void list_fetches(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {"misses", "misses", 8},
        {"tlb_misses", "TLB misses", 10},
        {"fetches", "fetches", 8},
        {"mean_latency", "mean cycles", 11},
        {"function", "function", FLEXIBLE},
        {"module", "module", -20},
    };
    struct table functions = TABLE_OF(struct function_fetches, key);
    VEC_EACH (each, &profile->locations) {
        const struct location *location = *each;
        if (!location->fetches)
            continue;
        const char *outermost = location->frames[location->frame_count - 1].function;
        struct function_fetches *row =
            table_get(&functions, &(struct function_fetches){.key = {outermost, location->module}}, NULL);
        if ((sheet->out_of_memory |= !row))
            break;
        row->fetches += location->fetches;
        row->misses += location->fetch_misses;
        row->tlb_misses += location->fetch_tlb_misses;
        row->latency += location->fetch_latency;
    }
    table_sort_rows(&functions, by_misses);
    sheet_begin(sheet, columns);
    TABLE_EACH (struct function_fetches, row, &functions) {
        if (!sheet_has_room(sheet))
            break;
        sheet_count(sheet, row->misses);
        sheet_count(sheet, row->tlb_misses);
        sheet_count(sheet, row->fetches);
        sheet_number(sheet, row->latency ? ratio(row->latency, row->fetches) : NAN);
        sheet_text(sheet, row->key.function);
        sheet_text(sheet, row->key.module);
    }
    table_free(&functions);
}
