#include "record/live/cpu_time.h"

#include "machine/tasks.h"

#include <inttypes.h>

static bool read_machine(struct cpu_time *time)
{
    AUTO_FREE char *text = machine_read(NULL, "/proc/stat");
    uint64_t user, nice, system, tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    if (!text || sscanf(text, "cpu %" SCNu64 " %" SCNu64 " %" SCNu64, &user, &nice, &system) != 3)
        return false;
    *time = (struct cpu_time){(user + nice) * tick, system * tick, 0};
    return true;
}

bool cpu_time_read(pid_t pid, struct cpu_time *time)
{
    if (!pid)
        return read_machine(time);
    task_list tree = {0};
    bool known = list_process_tree(pid, &tree) == 0 && tree.count;
    *time = (struct cpu_time){0};
    VEC_EACH (task, &tree) {
        time->user += task->own.user_time + task->children.user_time;
        time->system += task->own.system_time + task->children.system_time;
        time->page_faults += task->own.page_faults + task->children.page_faults;
    }
    vec_free(&tree);
    return known;
}
