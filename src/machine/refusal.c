#include "machine/refusal.h"

#include "base/error.h"
#include "base/strings.h"
#include "base/text.h"
#include "machine/files.h"

#include <limits.h>
#include <linux/capability.h>
#include <sys/resource.h>

struct privileges {
    int64_t paranoid; /* INT_MIN if the kernel has no such setting */
    bool admin, monitor, may_trace, filtered;
};

static struct privileges read_privileges(const struct stallmap_machine *machine)
{
    AUTO_FREE char *status = machine_read(machine, "/proc/self/status");
    AUTO_FREE char *users = machine_read(machine, "/proc/self/uid_map");
    /* Capabilities held in a nested user namespace do not count for performance events. */
    uint64_t held = !users || strstr(users, " 4294967295") ? number_after(status, "\nCapEff:", 16) : 0;
    return (struct privileges){
        .paranoid = machine_read_number(machine, INT_MIN, "/proc/sys/kernel/perf_event_paranoid"),
        .admin = held >> CAP_SYS_ADMIN & 1,
        .monitor = (held >> CAP_SYS_ADMIN | held >> CAP_PERFMON) & 1,
        .may_trace = held >> CAP_SYS_PTRACE & 1,
        .filtered = number_after(status, "\nSeccomp:", 10) != 0,
    };
}

/* The highest paranoid level at which an ordinary user may open this, and what holds it down. */
static int level_needed(const struct perf_event_attr *attr, pid_t pid, const char **request)
{
    *request = "raw tracepoint data";
    if (attr->type == PERF_TYPE_TRACEPOINT && (attr->sample_type & PERF_SAMPLE_RAW))
        return -1;
    *request = "measuring whole CPUs";
    if (pid == -1)
        return 0;
    *request = "physical addresses";
    if (attr->sample_type & PERF_SAMPLE_PHYS_ADDR)
        return 1;
    *request = "measuring kernel mode";
    if (!attr->exclude_kernel ||
        ((attr->sample_type & PERF_SAMPLE_CALLCHAIN) && !attr->exclude_callchain_kernel))
        return 1;
    *request = "performance events";
    return 2;
}

/* The kernel guards a process's auxiliary vector with the same ptrace check. */
static bool fails_ptrace_check(const struct stallmap_machine *machine, pid_t pid)
{
    AUTO_CLOSE int fd = pid > 0 ? machine_open_file(machine, "/proc/%d/auxv", pid) : -1;
    return pid > 0 && fd == -EACCES;
}

static struct short_text why_denied(const struct stallmap_machine *machine, int cause,
                                    const struct perf_event_attr *attr, pid_t pid)
{
    struct privileges we = read_privileges(machine);
    const char *request;
    int needed = level_needed(attr, pid, &request);
    if (cause == EPERM && we.filtered)
        return phrase(
            "a seccomp filter, such as a container's default profile, blocks perf_event_open; start the "
            "container with --cap-add PERFMON");
    if (cause == EPERM && attr->type == PERF_TYPE_BREAKPOINT && !we.admin)
        return phrase("a breakpoint on a kernel address needs CAP_SYS_ADMIN");
    if (we.paranoid > 2 && !we.admin)
        return phrase("kernel.perf_event_paranoid is %d, which forbids all performance events without "
                      "CAP_SYS_ADMIN; run `sudo sysctl kernel.perf_event_paranoid=%d`",
                      (int)we.paranoid, needed);
    if (we.paranoid > needed && !we.monitor)
        return phrase("kernel.perf_event_paranoid is %d, which forbids %s; run `sudo sysctl "
                      "kernel.perf_event_paranoid=%d` or grant CAP_PERFMON",
                      (int)we.paranoid, request, needed);
    if (!we.monitor && !we.may_trace && fails_ptrace_check(machine, pid))
        return phrase(
            "process %d fails the ptrace check: it is another user's or has changed its privileges; "
            "run as its owner or grant CAP_PERFMON",
            pid);
    return phrase(
        "kernel.perf_event_paranoid allows it, so a security module or kernel lockdown refused; see "
        "the audit log");
}

bool machine_has_core_pmu(const struct stallmap_machine *machine)
{
    if (machine_has(machine, PMU_FOLDER "/cpu"))
        return true;
    AUTO_NAMES name_list names = {0};
    machine_list(machine, &names, PMU_FOLDER);
    VEC_EACH (name, &names)
        if (machine_has(machine, PMU_FOLDER "/%s/cpus", *name))
            return true;
    return false;
}

static struct short_text why_absent(const struct stallmap_machine *machine,
                                    const struct perf_event_attr *attr)
{
    bool of_core =
        attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE || attr->type == PERF_TYPE_RAW;
    if (of_core && !machine_has_core_pmu(machine))
        return phrase(
            "this machine has no PMU, as is usual in a virtual machine; software events still work");
    return phrase("the kernel has no such event on this machine");
}

static struct short_text why_invalid(const struct stallmap_machine *machine,
                                     const struct perf_event_attr *attr)
{
    int64_t fastest = machine_read_number(machine, 0, "/proc/sys/kernel/perf_event_max_sample_rate");
    if (attr->freq && fastest > 0 && attr->sample_freq > (uint64_t)fastest)
        return phrase(
            "%llu Hz is above kernel.perf_event_max_sample_rate, which is %lld; ask for less or raise it",
            attr->sample_freq, (long long)fastest);
    if (attr->type == PERF_TYPE_BREAKPOINT)
        return phrase(
            "the CPU cannot watch this: the length must be 1, 2, 4 or 8, the address aligned to it, and "
            "x86 cannot watch reads alone");
    return phrase("the kernel rejects the encoding, a modifier, or a group that cannot fit the counters");
}

static struct short_text why_out_of_descriptors(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return phrase(
        "each event takes a descriptor for each thread or CPU, and the limit on open files is %llu; raise "
        "it with `ulimit -n`",
        (unsigned long long)limit.rlim_cur);
}

static struct short_text why_refused(const struct stallmap_machine *machine, int cause,
                                     const struct perf_event_attr *attr, pid_t pid)
{
    switch (cause) {
    case EACCES:
    case EPERM:
        return why_denied(machine, cause, attr, pid);
    case ENOENT:
        return why_absent(machine, attr);
    case EINVAL:
        return why_invalid(machine, attr);
    case EMFILE:
        return why_out_of_descriptors();
    case ENFILE:
        return phrase("the machine is out of descriptors; raise fs.file-max");
    case ENOSYS:
        return phrase(read_privileges(machine).filtered
                          ? "a seccomp filter or a sandbox hides perf_event_open"
                          : "this kernel was built without CONFIG_PERF_EVENTS");
    case EOPNOTSUPP:
        return phrase(attr->precise_ip      ? "the PMU is not that precise; ask for fewer `p` modifiers"
                      : attr->sample_period ? "the PMU can count this event but cannot interrupt on it"
                                            : "the PMU lacks a feature that the event asks for");
    case ENOSPC:
        return phrase("every breakpoint slot is taken; x86 has four, shared with debuggers");
    case EBUSY:
        return phrase("another program holds the PMU exclusively");
    case ENODEV:
        return phrase("the CPU is offline or lacks this PMU");
    case ESRCH:
        return phrase("there is no process or thread %d", pid);
    case ENODATA:
        return phrase("this CPU needs the event in a group led by mem-loads-aux");
    case E2BIG:
        return phrase("the kernel is too old for one of the event's settings, or the group is too large");
    default: {
        char reason[96];
        return phrase("%s", strerror_r(cause, reason, sizeof reason));
    }
    }
}

int explain_refusal(const struct stallmap_machine *machine, int status, const char *what,
                    const struct perf_event_attr *attr, pid_t pid, struct stallmap_error *error)
{
    const char *name = strerrorname_np(-status);
    if (error)
        error_describe(error, -status, 0, "cannot open %.600s (%s): %s", what, name ? name : "unknown errno",
                       why_refused(machine, -status, attr, pid).text);
    return status;
}

int predict_refusal(const struct stallmap_machine *machine, const char *what,
                    const struct perf_event_attr *attr, struct stallmap_error *error)
{
    struct privileges we = read_privileges(machine);
    const char *request;
    bool allowed = we.admin || we.paranoid <= (we.monitor ? 2 : level_needed(attr, 0, &request));
    return allowed ? 0 : explain_refusal(machine, -EACCES, what, attr, 0, error);
}
