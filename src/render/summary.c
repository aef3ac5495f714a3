/* The default report: the hottest data and what to do about it, on one screen. */
#include "analyze/hardware.h"
#include "analyze/proposals.h"
#include "render/render.h"

#include <inttypes.h>

enum {
    SCREEN_LINES = 23,
    OBJECT_LINES_MIN = 6,
    DETAILS_MAX = 3,
    FUNCTIONS_MAX = 3,
    NOTES_MAX = 3,
    SHARE_WIDTH = 5,
    COLUMNS_FOR_SIZE = 90,
    GAP = 2,
};
#define DETAIL_SHARE_MIN 0.02
#define ROW_SHARE_MIN 0.01
#define MAJOR_ROW_SHARE 0.05

struct summary_widths {
    size_t data, size, pattern, access;
};

static void put_row(const struct page *page, const struct summary_widths *widths, const char *share,
                    const char *data, const char *size, const char *pattern, const char *access)
{
    fprintf(page->out, "%*s  ", SHARE_WIDTH, share);
    put_padded(page->out, data, widths->data + GAP);
    if (widths->size)
        put_padded(page->out, size, widths->size + GAP);
    put_padded(page->out, pattern, widths->pattern);
    fprintf(page->out, "  %s\n", printable_within(access, widths->access).text);
}

static size_t put_plain_row(const struct page *page, double weight, const char *text)
{
    double share = time_share(page->profile, weight);
    bool shown = page->rows ? share > 0 : share >= ROW_SHARE_MIN;
    if (shown && page->out)
        fprintf(page->out, "%*s  %s\n", SHARE_WIDTH, percent_text(share).text,
                printable_within(text, page->columns - SHARE_WIDTH - GAP).text);
    return shown;
}

static struct short_text data_text(const struct stallmap_profile *profile, const struct object_group *group,
                                   size_t columns)
{
    const struct object *first = group->objects[0];
    if (group->kind == GROUP_OF_ONE)
        return object_text(profile, first, columns);
    struct short_text type = group->kind == GROUP_MEMBERS && first->type ? type_text(first) : NO_TEXT;
    /* All the names come before the type. */
    struct short_text names = group_text(group, columns);
    bool names_fit =
        !strstr(names.text, ", +") && text_columns(names.text) + GAP + text_columns(type.text) > columns;
    if (!*type.text || names_fit || text_columns(type.text) * 4 > columns)
        return names;
    return phrase("%s  %s", group_text(group, columns - text_columns(type.text) - GAP).text, type.text);
}

static struct short_text pattern_text(const struct stallmap_profile *profile,
                                      const struct object_group *group)
{
    struct short_text kernel = kernel_work_text(profile, group);
    return *kernel.text ? kernel : pattern_column_text(profile, group);
}

/* Where there is no room for both, the line says more than a mangled function. */
static struct short_text access_text(const struct location *location, size_t columns)
{
    enum { FUNCTION_MIN = 20 };
    struct short_text source = source_text(location->own);
    size_t needed =
        MIN(text_columns(printable_within(location->own->function, FUNCTION_MIN).text), FUNCTION_MIN) + GAP +
        text_columns(source.text);
    return *source.text && needed > columns ? source : location_text(location, columns);
}

/* The rows below a group's own: its hottest members, or the fields of its one object. */
static size_t detail_rows(const struct stallmap_profile *profile, const struct object_group *group)
{
    const struct object *object = group->objects[0];
    size_t count = 0;
    if (group->kind != GROUP_OF_ONE) {
        while (group->kind == GROUP_MEMBERS && count < MIN(group->count, DETAILS_MAX) &&
               time_share(profile, group->objects[count]->weight) >= DETAIL_SHARE_MIN)
            count++;
        return count;
    }
    while (count < MIN(object->fields.count, DETAILS_MAX) &&
           field_time_share(profile, object, &object->fields.items[count]) >= DETAIL_SHARE_MIN)
        count++;
    bool says_nothing = count == 1 && !object->fields.items->typed && !object->fields.items->offset;
    return says_nothing ? 0 : count;
}

static void put_fields(const struct page *page, const struct object *object, size_t count)
{
    size_t width = 0;
    for (size_t i = 0; i < count; i++)
        width = MIN(MAX(width, text_columns(field_text(&object->fields.items[i]).text)), page->columns / 2);
    for (const struct field *field = object->fields.items; count--; field++) {
        struct short_text source = data_source_text(object->fields.count > 1 ? field->hardware : NULL);
        fprintf(page->out, "%*s  ", 2 * SHARE_WIDTH + GAP,
                percent_text(field_time_share(page->profile, object, field)).text);
        if (field->typed && !field->reading->name) {
            put_padded(page->out, field_text(field).text, width);
            fprintf(page->out, "  +%" PRIu64 "%s%s\n", field->offset, *source.text ? "  " : "", source.text);
        } else {
            fprintf(page->out, "%s\n", printable_within(field->name, page->columns / 2).text);
        }
    }
}

/* Where no variable was found, the reader may know the allocating line. */
static struct short_text source_row(const struct page *page, const struct object_group *group)
{
    bool wanted = group->kind == GROUP_OF_ONE && time_share(page->profile, group->weight) >= DETAIL_SHARE_MIN;
    return wanted ? allocating_line(page, group->objects[0]) : NO_TEXT;
}

static size_t lines_below(const struct page *page, const struct object_group *group)
{
    return detail_rows(page->profile, group) + (*source_row(page, group).text != 0);
}

static void put_group(const struct page *page, const struct summary_widths *widths,
                      const struct object_group *group)
{
    const struct stallmap_profile *profile = page->profile;
    const struct object *first = group->objects[0];
    struct short_text share = percent_text(time_share(profile, group->weight));
    put_row(page, widths, phrase("%s%s", has_rough_time(profile, first) ? "~" : "", share.text).text,
            printable_within(data_text(profile, group, widths->data).text, widths->data).text,
            blocks_text(group).text, pattern_text(profile, group).text,
            access_text(first->hottest, widths->access).text);
}

static void put_details(const struct page *page, const struct object_group *group)
{
    const struct stallmap_profile *profile = page->profile;
    size_t details = detail_rows(profile, group);
    struct short_text source = source_row(page, group);
    if (*source.text)
        fprintf(page->out, "%*s%s\n", SHARE_WIDTH + 2 * GAP, "",
                printable_within(source.text, page->columns - SHARE_WIDTH - 2 * GAP).text);
    if (group->kind == GROUP_OF_ONE)
        put_fields(page, group->objects[0], details);
    for (size_t i = 0; group->kind != GROUP_OF_ONE && i < details; i++)
        fprintf(page->out, "%*s  %s\n", 2 * SHARE_WIDTH + GAP,
                percent_text(time_share(profile, group->objects[i]->weight)).text,
                object_text(profile, group->objects[i], page->columns - 2 * SHARE_WIDTH - 2 * GAP).text);
}

/* An overwritten load's time belongs to nobody, but breakpoints saw whose it might be. */
static struct short_text unknown_text(const struct stallmap_profile *profile)
{
    const struct use *worst = NULL;
    VEC_EACH (use, &profile->uses)
        if (is_unowned_load(use) && (!worst || use->unplaced.weight > worst->unplaced.weight))
            worst = use;
    struct short_text text = {"unknown: the address could not be recovered"};
    if (!worst || share_of(profile, worst->unplaced) < 0.05)
        return text;
    size_t listed = 0;
    VEC_EACH (use, &profile->uses) {
        if (!is_candidate_at(use, worst->key.location) || ++listed > 3)
            continue;
        struct short_text name = printable_within(use->key.object->label, 32);
        text = listed == 1 ? phrase("unknown: %s reads %s",
                                    printable_within(use->key.location->own->function, 24).text, name.text)
                           : phrase("%s or %s", text.text, name.text);
    }
    return text;
}

static size_t put_remainder(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    double unknown = 0, faults = 0, without_address = 0;
    VEC_EACH (path, &profile->paths) {
        uint64_t part = path->key.part;
        if (path->key.object)
            continue;
        if (part == TIME_UNKNOWN && path->key.location->by_finding[FINDING_NO_ADDRESS].count)
            without_address += path->weight;
        else if (part == TIME_UNKNOWN || part == TIME_DATA)
            unknown += path->weight;
        else if (part == TIME_PAGE_FAULTS && profile->time.faults_located)
            faults += path->weight;
    }
    /* Without a division of time above, these rows are the only account of the rest. */
    size_t lines = put_plain_row(page, profile->time.known ? 0 : profile->time.parts[TIME_COMPUTE],
                                 "not at a memory access");
    lines += put_plain_row(page, faults, "page faults in unknown data");
    lines += put_plain_row(page, unknown, unknown_text(profile).text);
    return lines + put_plain_row(page, without_address, "sampled without an address");
}

static size_t put_verdict(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    if (!memory_is_no_problem(profile))
        return 0;
    char text[1024];
    size_t count = 1, used = (size_t)snprintf(text, sizeof text,
                                              "Memory is not the problem: %s of the time goes to data beyond "
                                              "L2, page faults and the allocator.",
                                              percent_text(profile->time.memory_share).text);
    while (count < MIN(profile->functions.count, FUNCTIONS_MAX) &&
           time_share(profile, profile->functions.items[count].weight) >= DETAIL_SHARE_MIN)
        count++;
    for (size_t i = 0; i < MIN(count, profile->functions.count); i++) {
        const struct hot_function *function = &profile->functions.items[i];
        const char *joint = i           ? i + 1 < count ? ", " : " and "
                            : count > 1 ? " The hottest functions are "
                                        : " The hottest function is ";
        used += (size_t)snprintf(
            text + used, sizeof text - used, "%s%s (%s)%s", joint, printable_within(function->name, 48).text,
            percent_text(time_share(profile, function->weight)).text, i + 1 == count ? "." : "");
    }
    return put_wrapped(page, 0, "%s", text);
}

static size_t put_pointer_to_try(const struct page *page, size_t remedies)
{
    /* A running process or a whole machine is described in several words. Arguments are never recorded. */
    const char *command = page->profile->run.command;
    command = command && !strchr(command, ' ') ? command : "COMMAND";
    if (!remedies)
        return 0;
    return put_wrapped(page, 0, "To measure %s without editing anything: stallmap try -- %s ...",
                       remedies == 1 ? "a remedy" : phrase("%zu remedies", remedies).text,
                       printable_within(command, 60).text);
}

static size_t put_conclusions(const struct page *page, bool after_rows)
{
    const struct stallmap_profile *profile = page->profile;
    size_t remedies = count_proposals(profile);
    if (!profile->advice.count && !remedies && !memory_is_no_problem(profile))
        return 0;
    if (after_rows)
        put_blank_line(page);
    size_t lines = 1 + put_verdict(page);
    for (size_t i = 0; i < advice_shown(profile, page->rows); i++) {

        struct advice_text text = advice_text(profile, &profile->advice.items[i]);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (have_one_remedy(&profile->advice.items[earlier], &profile->advice.items[i]))
                snprintf(text.remedy, sizeof text.remedy, "The same remedies apply.");
        if (strlen(text.evidence) + 1 + strlen(text.remedy) <= page->columns) {
            lines += put_wrapped(page, 0, "%s %s", text.evidence, text.remedy);
        } else {
            lines += put_wrapped(page, 0, "%s", text.evidence);
            lines += put_wrapped(page, 2, "%s", text.remedy);
        }
    }
    return lines + put_pointer_to_try(page, remedies);
}

static size_t put_imbalance(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    const struct object *worst = most_uneven_object(profile);
    if (!worst)
        return 0;
    size_t lines = put_blank_line(page);
    return lines + put_wrapped(page, 0, "The ranks are uneven: %s has %s times the mean at %s (--by rank).",
                               input_text(&profile->inputs.items[worst->spread.most_in]).text,
                               decimal_text(per_input_of(profile, worst).imbalance, 1).text,
                               printable_within(worst->label, 60).text);
}

/* Each column takes what its rows need. Names give way when that is too much, those of code first. */
static struct summary_widths measure_groups(const struct page *page, size_t count, const char *pattern_title)
{
    const struct stallmap_profile *profile = page->profile;
    struct summary_widths widths = {strlen("data"), 0, strlen(pattern_title), strlen("hottest access")};
    size_t source = widths.access;
    for (const struct object_group *group = profile->groups.items; count--; group++) {
        source = MAX(source, text_columns(source_text(group->objects[0]->hottest->own).text));
        size_t size = page->columns >= COLUMNS_FOR_SIZE ? text_columns(blocks_text(group).text) : 0;
        widths.data = MAX(widths.data, text_columns(data_text(profile, group, page->columns / 2).text));
        widths.size = MAX(widths.size, size ? MAX(size, strlen("size")) : 0);
        widths.pattern =
            MAX(widths.pattern, MIN(text_columns(pattern_text(profile, group).text), PATTERN_WIDTH_MAX));
        widths.access = MAX(widths.access,
                            text_columns(location_text(group->objects[0]->hottest, page->columns / 2).text));
    }
    size_t room =
        page->columns - SHARE_WIDTH - widths.pattern - widths.size - (widths.size ? 4 : 3) * (size_t)GAP;
    while (widths.data + widths.access > room) {
        if (widths.access * 5 > widths.data * 2 && widths.access > MIN(source, room * 2 / 5))
            widths.access--;
        else
            widths.data--;
    }
    return widths;
}

static size_t put_groups(const struct page *page, size_t lines)
{
    const struct stallmap_profile *profile = page->profile;
    const struct object_group *groups = profile->groups.items;
    size_t shown = 0, count = profile->groups.count;
    while (shown < count &&
           (page->rows ? shown < page->rows
                       : shown + 1 < lines && time_share(profile, groups[shown].weight) >= ROW_SHARE_MIN))
        shown++;
    /* The details of the hottest rows say more than the coolest rows do, but less than a major row. */
    size_t details = 0;
    for (size_t i = 0; i < shown && !page->rows; i++) {
        details += lines_below(page, &groups[i]);
        if (i && i + 2 + details > lines && time_share(profile, groups[i].weight) < MAJOR_ROW_SHARE)
            shown = i;
    }
    size_t spare = page->rows ? SIZE_MAX : lines - shown - 1;
    const char *pattern_title =
        shown && groups->objects[0]->hardware.with_latency ? "pattern, source" : "pattern";
    struct summary_widths widths = measure_groups(page, shown, pattern_title);
    if (shown)
        put_row(page, &widths, share_title(profile), "data", "size", pattern_title, "hottest access");
    double rest = 0;
    size_t objects = 0;
    for (size_t i = 0; i < shown; i++) {
        put_group(page, &widths, &groups[i]);
        size_t below = lines_below(page, &groups[i]);
        if (below <= spare)
            put_details(page, &groups[i]);
        spare -= MIN(below, spare);
    }
    for (size_t i = shown; i < count; i++) {
        rest += groups[i].weight;
        objects += groups[i].count;
    }
    struct short_text others = counted(objects, shown ? "more object" : "object");
    return shown + put_plain_row(page, rest, phrase("%s (--top N)", others.text).text);
}

static void put_hottest_code(const struct page *page)
{
    struct sheet sheet = page_sheet(page, SCREEN_LINES - 7);
    fputs("No sample has a data address, so this is the code view.\n", page->out);
    list_code(page->profile, &sheet);
}

bool draw_summary(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    size_t notes = page->rows ? SIZE_MAX : NOTES_MAX;
    if (!profile->samples.count && !profile->time.kernel_samples) {
        bool may_have_run = profile->warnings.count || !profile->totals.has_cpu_time ||
                            profile->totals.user_time > SECOND / 10;
        fputs(may_have_run ? "No samples.\n" : "No samples: the program hardly ran in user mode.\n",
              page->out);
    } else if (profile->samples.count &&
               profile->by_finding[FINDING_NO_ADDRESS].count == profile->samples.count) {
        put_hottest_code(page);
    } else {
        /* The rows get the part of one screen that all the rest leaves. */
        struct page measure = *page;
        measure.out = NULL;
        size_t others = put_heading(&measure) + 1 + put_remainder(&measure) +
                        put_conclusions(&measure, true) + put_imbalance(&measure) +
                        put_notes(&measure, notes);
        size_t rows = put_groups(page, MAX(SCREEN_LINES - MIN(others, SCREEN_LINES), OBJECT_LINES_MIN));
        put_conclusions(page, rows + put_remainder(page));
        put_imbalance(page);
    }
    put_notes(page, notes);
    return true;
}
