#include "probe/pages.h"

#include "base/error.h"

#include <sys/syscall.h>

enum { SAMPLES_FOR_SURVEY = 5, PROCESSES_PER_SURVEY = 4, LATE_FOR_NOTE = 200 };
/* Reading smaps walks the program's page tables, so it is done ever more rarely. */
#define FIRST_SURVEY (100 * MILLISECOND)
#define SURVEY_INTERVAL_MAX (60 * SECOND)

struct seen_object {
    uint32_t object, pid, samples;
    uint64_t address;
};

struct pages pages_start(struct namer *namer, struct entry_sink sink, bool several_nodes)
{
    return (struct pages){.namer = namer,
                          .sink = sink,
                          .ask_nodes = several_nodes,
                          .seen_objects = TABLE_OF(struct seen_object, object),
                          .survey_interval = FIRST_SURVEY};
}

void pages_free(struct pages *pages)
{
    table_free(&pages->seen_objects);
}

static uint32_t node_of(struct pages *pages, uint32_t pid, uint64_t address)
{
    int node = -1;
    if (syscall(SYS_move_pages, pid, 1UL, &(void *){(void *)address}, NULL, &node, 0) == 0)
        return node >= 0 ? (uint32_t)node + 1 : 0;
    if (errno == EPERM || errno == ENOSYS)
        namer_note(pages->namer, "The nodes of some pages are unknown: move_pages gave \"%s\".",
                   strerror(errno));
    else if (++pages->asked_late == LATE_FOR_NOTE)
        namer_note(pages->namer,
                   "Some samples have no node: their process ended before the recorder could ask.");
    return 0;
}

int pages_see(struct pages *pages, struct sighting *sighting, struct stallmap_error *error)
{
    struct place *place = &sighting->entry.place;
    if (sighting->entry.finding != FINDING_EXACT)
        return 0;
    if (pages->ask_nodes)
        place->node = node_of(pages, sighting->pid, place->address);
    struct seen_object *seen = table_get(&pages->seen_objects, &place->object, NULL);
    if (!seen)
        return fail_memory(error);
    *seen = (struct seen_object){place->object, sighting->pid, seen->samples + 1, place->address};
    return 0;
}

static int report_mapping(struct pages *pages, uint32_t pid, uint64_t start, uint64_t end,
                          struct huge_pages_entry entry, struct stallmap_error *error)
{
    TABLE_EACH (struct seen_object, seen, &pages->seen_objects) {
        entry.object = seen->object;
        if (seen->pid == pid && seen->address >= start && seen->address < end && entry.resident_bytes)
            TRY(entry_deliver(&pages->sink, ENTRY_HUGE_PAGES, &entry, error));
    }
    return 0;
}

static int survey(struct pages *pages, uint32_t pid, struct stallmap_error *error)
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
            TRY(report_mapping(pages, pid, start, end, entry, error));
    }
    return 0;
}

int pages_step(struct pages *pages, uint64_t now, struct stallmap_error *error)
{
    if (!pages->survey_due)
        pages->survey_due = now + pages->survey_interval;
    if (now < pages->survey_due)
        return 0;
    uint32_t surveyed[PROCESSES_PER_SURVEY];
    size_t count = 0;
    TABLE_EACH (struct seen_object, seen, &pages->seen_objects) {
        size_t known = 0;
        while (known < count && surveyed[known] != seen->pid)
            known++;
        if (known < count || count == PROCESSES_PER_SURVEY || seen->samples < SAMPLES_FOR_SURVEY)
            continue;
        surveyed[count++] = seen->pid;
        TRY(survey(pages, seen->pid, error));
    }
    table_free(&pages->seen_objects);
    pages->survey_interval = MIN(pages->survey_interval * 2, SURVEY_INTERVAL_MAX);
    pages->survey_due = now + pages->survey_interval;
    return 0;
}
