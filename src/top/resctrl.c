#include "top/resctrl.h"

#include "base/error.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

#define RESCTRL "/sys/fs/resctrl"

static int move_threads(const struct resctrl *resctrl, const id_list *threads, struct stallmap_error *error)
{
    char path[sizeof resctrl->group + 8];
    snprintf(path, sizeof path, "%s/tasks", resctrl->group);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, errno, "cannot open %s", path);
    VEC_EACH (thread, threads)
        if (dprintf(fd, "%d\n", *thread) < 0 && errno != ESRCH)
            return fail_errno(error, errno, "cannot add thread %d to %s", *thread, resctrl->group);
    return 0;
}

static int make_group(struct resctrl *resctrl, const id_list *threads, struct stallmap_error *error)
{
    if (mkdir(resctrl->group, 0755) != 0 && errno != EEXIST)
        return fail_errno(error, errno,
                          "cannot make a monitoring group in " RESCTRL " (it takes root and a free id)");
    resctrl->ours = true;
    return move_threads(resctrl, threads, error);
}

int resctrl_open(struct resctrl *resctrl, const struct stallmap_machine *machine, const id_list *threads,
                 struct stallmap_error *error)
{
    *resctrl = (struct resctrl){.total_bytes = NAN, .local_bytes = NAN};
    if (!machine_has(machine, RESCTRL "/mon_groups"))
        return fail(
            error, ENODEV,
            "This needs resctrl with monitoring. Where the CPU has it: mount -t resctrl resctrl " RESCTRL);
    if (!threads->count)
        return fail(error, ESRCH, "the process has ended");
    /* A thread has one control group, and may be monitored only within it. */
    char control[256] = "", monitor[256] = "";
    AUTO_FREE char *groups = machine_read(machine, "/proc/%d/cpu_resctrl_groups", threads->items[0]);
    const char *monitored = groups ? strstr(groups, "\nmon:") : NULL;
    if (monitored) {
        (void)sscanf(groups, "res:/%255[^\n]", control);
        (void)sscanf(monitored, " mon:%255[^\n]", monitor);
    }
    bool is_new = !*monitor;
    if (is_new)
        snprintf(monitor, sizeof monitor, "stallmap-%d", threads->items[0]);
    snprintf(resctrl->group, sizeof resctrl->group, RESCTRL "%s%s/mon_groups/%s", *control ? "/" : "",
             control, monitor);
    int status = !is_new ? 0
                 : machine_is_live(machine)
                     ? make_group(resctrl, threads, error)
                     : fail(error, EROFS, "on a saved machine, only existing groups are read");
    if (status)
        resctrl_close(resctrl);
    else
        resctrl_read(resctrl, machine);
    return status;
}

void resctrl_close(struct resctrl *resctrl)
{
    if (resctrl->ours)
        rmdir(resctrl->group);
    *resctrl = (struct resctrl){0};
}

/* Over the caches. A file may say "Unavailable". */
static double sum_of(const struct resctrl *resctrl, const struct stallmap_machine *machine,
                     const name_list *domains, const char *file)
{
    double sum = domains->count ? 0 : NAN;
    VEC_EACH (domain, domains) {
        if (!starts_with(*domain, "mon_L3_"))
            continue;
        int64_t value = machine_read_number(machine, -1, "%s/mon_data/%s/%s", resctrl->group, *domain, file);
        sum += value < 0 ? NAN : (double)value;
    }
    return sum;
}

static double rate_of(double *bytes, double now, double seconds)
{
    double rate = now >= *bytes ? (now - *bytes) / seconds : NAN;
    *bytes = now;
    return rate;
}

void resctrl_read(struct resctrl *resctrl, const struct stallmap_machine *machine)
{
    name_list domains = {0};
    machine_list(machine, &domains, "%s/mon_data", resctrl->group);
    uint64_t now = monotonic_now();
    double seconds = (double)(now - resctrl->read_at) / 1e9;
    resctrl->read_at = now;
    resctrl->occupancy_bytes = sum_of(resctrl, machine, &domains, "llc_occupancy");
    resctrl->total_rate =
        rate_of(&resctrl->total_bytes, sum_of(resctrl, machine, &domains, "mbm_total_bytes"), seconds);
    resctrl->local_rate =
        rate_of(&resctrl->local_bytes, sum_of(resctrl, machine, &domains, "mbm_local_bytes"), seconds);
    name_list_free(&domains);
}
