#include "probe/huge_pages.h"

#include "machine/files.h"

enum { SAMPLES_FOR_SURVEY = 5, PROCESSES_PER_SURVEY = 4 };
/* Reading smaps walks the program's page tables, so it is done ever more rarely. */
#define FIRST_SURVEY (100 * MILLISECOND)
#define SURVEY_INTERVAL_MAX (60 * SECOND)

struct seen_object {
    uint32_t object, pid, samples;
    uint64_t address;
};

struct huge_pages huge_pages_start(struct journal *journal)
{
    return (struct huge_pages){journal, TABLE_OF(struct seen_object, object),
                               .survey_interval = FIRST_SURVEY};
}

void huge_pages_free(struct huge_pages *pages)
{
    table_free(&pages->seen_objects);
}

void huge_pages_see(struct huge_pages *pages, const struct resolved_sample *sample)
{
    const struct place *place = &sample->entry.place;
    if (sample->entry.finding != FINDING_EXACT)
        return;
    struct seen_object *seen = table_get(&pages->seen_objects, &place->object, NULL);
    if (journal_check(pages->journal, seen))
        *seen = (struct seen_object){place->object, sample->pid, seen->samples + 1, place->address};
}

static void report_mapping(struct huge_pages *pages, uint32_t pid, uint64_t start, uint64_t end,
                           struct huge_pages_entry entry)
{
    TABLE_EACH (struct seen_object, seen, &pages->seen_objects) {
        entry.object = seen->object;
        if (seen->pid == pid && seen->address >= start && seen->address < end && entry.resident_bytes)
            journal_add(pages->journal, ENTRY_HUGE_PAGES, &entry);
    }
}

static void survey(struct huge_pages *pages, uint32_t pid)
{
    AUTO_FREE char *smaps = machine_read(NULL, "/proc/%u/smaps", pid);
    struct huge_pages_entry entry = {0};
    uint64_t start = 0, end = 0;
    for (char *rest = smaps, *line; (line = strsep(&rest, "\n"));) {
        char *after;
        uint64_t first = strtoull(line, &after, 16);
        if (*after == '-') {
            start = first;
            end = strtoull(after + 1, NULL, 16);
            entry = (struct huge_pages_entry){0};
            continue;
        }
        const char *colon = strchr(line, ':');
        uint64_t bytes = colon ? strtoull(colon + 1, NULL, 10) << 10 : 0;
        bool hugetlb = strstr(line, "_Hugetlb:"); /* counted apart from Rss */
        if (hugetlb || starts_with(line, "Rss:"))
            entry.resident_bytes += bytes;
        if (hugetlb || starts_with(line, "AnonHugePages:") || strstr(line, "PmdMapped:"))
            entry.huge_bytes += bytes;
        if (starts_with(line, "VmFlags:"))
            report_mapping(pages, pid, start, end, entry);
    }
}

void huge_pages_step(struct huge_pages *pages, uint64_t now)
{
    if (!pages->survey_due)
        pages->survey_due = now + pages->survey_interval;
    if (now < pages->survey_due)
        return;
    uint32_t surveyed[PROCESSES_PER_SURVEY];
    size_t count = 0;
    TABLE_EACH (struct seen_object, seen, &pages->seen_objects) {
        size_t known = 0;
        while (known < count && surveyed[known] != seen->pid)
            known++;
        if (known < count || count == PROCESSES_PER_SURVEY || seen->samples < SAMPLES_FOR_SURVEY)
            continue;
        surveyed[count++] = seen->pid;
        survey(pages, seen->pid);
    }
    table_free(&pages->seen_objects);
    pages->survey_interval = MIN(pages->survey_interval * 2, SURVEY_INTERVAL_MAX);
    pages->survey_due = now + pages->survey_interval;
}
