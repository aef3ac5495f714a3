#include "record/live/cpu_time.h"

#include "machine/files.h"

#include <inttypes.h>

#define NUMBER " %" SCNu64

bool cpu_time_read(pid_t pid, struct cpu_time *time)
{
    AUTO_FREE char *text = pid ? machine_read(NULL, "/proc/%d/stat", pid) : machine_read(NULL, "/proc/stat");
    const char *after_name = text ? strrchr(text, ')') : NULL;
    uint64_t user, system, more_user, more_system = 0, threads = 1;
    char state = 'R';
    /* For a process: field 3, fields 14 to 17, and field 20 of proc(5). */
    bool parsed =
        pid ? after_name && sscanf(after_name,
                                   ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s" NUMBER NUMBER NUMBER NUMBER
                                   " %*s %*s" NUMBER,
                                   &state, &user, &system, &more_user, &more_system, &threads) == 6
            : text && sscanf(text, "cpu" NUMBER NUMBER NUMBER, &user, &more_user, &system) == 3;
    uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    if (parsed)
        *time = (struct cpu_time){(user + more_user) * tick, (system + more_system) * tick,
                                  state == 'Z' && threads <= 1};
    return parsed;
}
