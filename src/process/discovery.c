/* Learns from /proc what no event has told. */
#include "base/text.h"
#include "machine/files.h"
#include "process/process.h"

#include <errno.h>
#include <inttypes.h>

/* Above the size of one of glibc's arenas, so that a thousand threads do not make a thousand objects. */
enum { LARGE_MAPPING = (64 << 20) + 1 };
/* Looks may come in a row, as when a block grows in steps, but on average they keep this far apart. */
#define LEAST_PAUSE (SECOND / 4)
#define SAVED_PAUSES (8 * SECOND)

static bool next_mapping(char **rest, struct mapping_event *event)
{
    for (char *line; (line = strsep(rest, "\n"));) {
        *event = (struct mapping_event){0};
        uint64_t end;
        char mode[5];
        int path_at = 0;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &event->start, &end,
                   mode, &event->file_offset, &event->file.major, &event->file.minor, &event->file.inode,
                   &path_at) != 7)
            continue;
        event->size = end - event->start;
        event->path = line + path_at;
        event->executable = mode[2] == 'x';
        event->shared = mode[3] == 's';
        return true;
    }
    return false;
}

void process_discover(struct process *process)
{
    AUTO_FREE char *name = machine_read(NULL, "/proc/%u/comm", process->pid);
    AUTO_FREE char *maps = machine_read(NULL, "/proc/%u/maps", process->pid);
    if (!maps && errno == EACCES)
        journal_note(process->modules->journal,
                     "Other users' processes have no names: reading their /proc/PID/maps takes root.");
    process->name = journal_text(process->modules->journal, "%s", name ?: "");
    struct mapping_event event;
    for (char *rest = maps; next_mapping(&rest, &event);) {
        process_map(process, &event);
        if (*event.path || event.size < LARGE_MAPPING)
            continue;
        const char *label = journal_text(process->modules->journal, "[%s at 0x%" PRIx64 "]",
                                         size_text(event.size).text, event.start);
        journal_check(process->modules->journal,
                      range_map_set(&process->large_mappings, event.start, event.size, label));
    }
}

/* The kernel does not report mremap, and its other reports can be lost. The tracker sees only calls to libc.
 */
void process_cover(struct process *process, uint64_t address, bool all)
{
    enum { PAUSE_OVER_COST = 100, SMALL_NUMBER = 1 << 16 };
    if (!process->modules->live || address < SMALL_NUMBER || address >> 56 ||
        range_map_find(&process->mappings, address) || monotonic_now() < process->discover_due)
        return;
    uint64_t began = monotonic_now();
    AUTO_FREE char *maps = machine_read(NULL, "/proc/%u/maps", process->pid);
    struct mapping_event event;
    /* /proc shows the present, so it must not overrule what events have said of the sample's time. */
    for (char *rest = maps; next_mapping(&rest, &event);) {
        bool known_file = *event.path == '/' && range_map_find(&process->mappings, event.start);
        if (address - event.start < event.size || (all && !known_file))
            process_map(process, &event);
    }
    uint64_t now = monotonic_now();
    process->discover_due = MAX(process->discover_due, now - MIN(now, SAVED_PAUSES)) +
                            MAX(LEAST_PAUSE, MIN(SAVED_PAUSES, (now - began) * PAUSE_OVER_COST));
}
