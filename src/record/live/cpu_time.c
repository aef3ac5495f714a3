#include "record/live/cpu_time.h"

#include "machine/family.h"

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
    relative_list family = {0};
    bool known = family_list(pid, &family) == 0 && family.count;
    *time = (struct cpu_time){0};
    VEC_EACH (relative, &family) {
        time->user += relative->user_time;
        time->system += relative->system_time;
        time->page_faults += relative->page_faults;
    }
    vec_free(&family);
    return known;
}
