/* Copies a fixed list of files, so that nothing private can come along. Links become folders. */
#include "base/error.h"
#include "machine/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stallmap/doctor.h>
#include <sys/stat.h>

#define PMUS PMU_FOLDER "/*/"
#define CPUS "/sys/devices/system/cpu/"
#define NODES "/sys/devices/system/node/"

static const struct wanted {
    const char *path;  /* with the shell's extended patterns */
    const char *lines; /* the pattern of the lines to keep; NULL for all */
} wanted_files[] = {
    {"/proc/cpuinfo", "!([Ss]erial*)"},
    {"/proc/meminfo", NULL},
    {"/proc/stat", "cpu*"},
    {"/proc/self/status", "@(Name|CapEff|Seccomp|Cpus_allowed*|Mems_allowed*):*"},
    {"/proc/sys/kernel/@(perf_*|osrelease|nmi_watchdog|numa_balancing)", NULL},
    {PMUS "@(type|cpus|cpumask|alias|identifier|rdpmc|perf_event_mux_interval_ms)", NULL},
    {PMUS "@(format|events|caps)/*", NULL},
    {CPUS "@(online|offline|possible|present|kernel_max)", NULL},
    {CPUS "smt/active", NULL},
    {CPUS "cpu+([0-9])/@(online|cpu_capacity)", NULL},
    {CPUS "cpu+([0-9])/topology/@(*_id|*_siblings|*_cpus|*_list)", NULL}, /* not ppin, a serial number */
    {CPUS "cpu+([0-9])/cache/index*/@(level|type|size|coherency_line_size|shared_cpu_*|id)", NULL},
    {CPUS "cpu+([0-9])/regs/identification/midr_el1", NULL},
    {NODES "@(online|possible|has_*)", NULL},
    {NODES "node+([0-9])/@(cpulist|cpumap|meminfo|distance|numastat)", NULL},
    {"/sys/kernel/mm/transparent_hugepage/@(enabled|hpage_pmd_size)", NULL},
};

struct capture {
    const struct stallmap_machine *machine;
    const char *folder;
    int root;
    const struct wanted *wanted;
    char path[PATH_MAX];
    struct stallmap_error *error;
};

static FILE *create(struct capture *capture)
{
    for (char *slash = capture->path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdirat(capture->root, capture->path + 1, 0777);
    }
    int fd = openat(capture->root, capture->path + 1, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!file)
        close_pointed_to(&fd);
    return file;
}

/* What is missing or unreadable here stays missing, as our commands would find it. */
static int copy_file(struct capture *capture)
{
    AUTO_FREE char *text = machine_read(capture->machine, "%s", capture->path);
    if (!text)
        return 0;
    FILE *file = create(capture);
    bool failed = !file;
    for (char *rest = text, *line; !failed && (line = strsep(&rest, "\n"));)
        if (!capture->wanted->lines || fnmatch(capture->wanted->lines, line, FNM_EXTMATCH) == 0)
            failed = fprintf(file, "%s\n", line) < 0;
    if ((file && fclose(file) != 0) || failed)
        return fail_errno(capture->error, errno, "cannot write %s%s", capture->folder, capture->path);
    return 0;
}

static int copy_matches(struct capture *capture, size_t length, const char *pattern);

static int descend(struct capture *capture, size_t length, const char *name, const char *pattern)
{
    size_t room = sizeof capture->path - length,
           added = (size_t)snprintf(capture->path + length, room, "/%s", name);
    return added < room ? copy_matches(capture, length + added, pattern) : 0;
}

/* The first `length` bytes of the path are settled, and `pattern` is what remains. */
static int copy_matches(struct capture *capture, size_t length, const char *pattern)
{
    if (!*pattern)
        return copy_file(capture);
    char part[NAME_MAX + 1];
    const char *rest = strchrnul(pattern + 1, '/');
    snprintf(part, sizeof part, "%.*s", (int)(rest - pattern - 1), pattern + 1);
    if (!strpbrk(part, "*("))
        return descend(capture, length, part, rest);
    AUTO_NAMES name_list names = {0};
    machine_list(capture->machine, &names, "%s", capture->path);
    VEC_EACH (name, &names)
        if (fnmatch(part, *name, FNM_EXTMATCH) == 0)
            TRY(descend(capture, length, *name, rest));
    return 0;
}

static bool is_empty(const char *folder)
{
    DIR *listing = opendir(folder);
    int entries = 0;
    while (listing && entries <= 2 && readdir(listing))
        entries++;
    if (listing)
        closedir(listing);
    return entries <= 2;
}

int stallmap_doctor_capture(const struct stallmap_machine *machine, const char *folder,
                            struct stallmap_error *error)
{
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return fail_errno(error, errno, "cannot create %s", folder);
    AUTO_CLOSE int root = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return fail_errno(error, errno, "cannot save a sysroot in %s", folder);
    if (!is_empty(folder))
        return fail(error, EEXIST, "%s is not empty: name a new folder for the sysroot", folder);
    struct capture capture = {.machine = machine, .folder = folder, .root = root, .error = error};
    for (capture.wanted = wanted_files; capture.wanted < wanted_files + COUNT_OF(wanted_files);
         capture.wanted++)
        TRY(copy_matches(&capture, 0, capture.wanted->path));
    return 0;
}
