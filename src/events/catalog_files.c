/* Finds map files in the layouts that catalogues come in, and the files that they give for a CPU. */
#include "events/catalog.h"

#include "base/strings.h"

#include <limits.h>
#include <regex.h>
#include <sys/stat.h>

struct catalog_search {
    struct stallmap_events *events;
    catalog_file_list *files;
    size_t catalog;
    bool noted_absence;
    struct stallmap_error *error;
};

int matches_whole(const char *pattern, const char *text)
{
    if (!strpbrk(pattern, "[(|.*+?{\\^$"))
        return same_word(pattern, text);
    char anchored[256];
    regex_t compiled;
    /* Counted repeats and back references can take exponential time, and no table needs them. */
    if (strpbrk(pattern, "{\\") ||
        snprintf(anchored, sizeof anchored, "^(%s)$", pattern) >= (int)sizeof anchored ||
        regcomp(&compiled, anchored, REG_EXTENDED | REG_NOSUB | REG_ICASE) != 0)
        return -EINVAL;
    int matches = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return matches;
}

static int row_fits(const char *pattern, const struct cpu_identity *cpu)
{
    const uint64_t variant_and_revision = 0x00f0000f;
    uint64_t midr;
    if (number_parse(pattern, &midr))
        return cpu->vendor == VENDOR_ARM && !((midr ^ cpu->midr) & ~variant_and_revision);
    char without_stepping[sizeof cpu->id];
    snprintf(without_stepping, sizeof without_stepping, "%.*s-%u-%X", (int)strcspn(cpu->id, "-"), cpu->id,
             cpu->family, cpu->model);
    int status = matches_whole(pattern, without_stepping);
    return status ? status : matches_whole(pattern, cpu->id);
}

static bool ends_in_json(const char *path)
{
    size_t length = strlen(path);
    return length > 5 && same_word(path + length - 5, ".json");
}

/* What the map names may be absent: people unpack only the CPUs they have. */
static void note_absence(struct catalog_search *search, const char *path)
{
    if (!search->noted_absence)
        search->events->catalog_gap = keep(search->events, "mapfile.csv names %s, which is missing", path);
    search->noted_absence = true;
}

static int add_file(struct catalog_search *search, const char *path, enum catalog_kind kind, const char *pmu)
{
    struct catalog_file file = {.path = path, .pmu = pmu, .catalog = search->catalog, .kind = kind};
    if (machine_has(NULL, "%s", path))
        return vec_push(search->files, file) ? 0 : fail_memory(search->error);
    note_absence(search, path);
    return 0;
}

static int add_folder(struct catalog_search *search, const char *folder, enum catalog_kind kind)
{
    AUTO_NAMES name_list names = {0};
    machine_list(NULL, &names, "%s", folder);
    VEC_EACH (name, &names) {
        bool uncore = kind == CATALOG_CORE && starts_with(*name, "uncore-");
        if (ends_in_json(*name) && strcmp(*name, "metricgroups.json") != 0)
            TRY(add_file(search, keep(search->events, "%s/%s", folder, *name), uncore ? CATALOG_UNCORE : kind,
                         NULL));
    }
    return 0;
}

/* VENDOR/PART/sys holds events of Arm interconnects, chosen by the PMU's identifier and not by the CPU. */
static int add_system_folders(struct catalog_search *search, const char *root)
{
    AUTO_NAMES name_list vendors = {0};
    machine_list(NULL, &vendors, "%s", root);
    VEC_EACH (vendor, &vendors) {
        AUTO_NAMES name_list parts = {0};
        machine_list(NULL, &parts, "%s/%s", root, *vendor);
        VEC_EACH (part, &parts)
            TRY(add_folder(search, keep(search->events, "%s/%s/%s/sys", root, *vendor, *part),
                           CATALOG_UNCORE));
    }
    return 0;
}

static int add_kernel_row(struct catalog_search *search, const char *root, const char *folder)
{
    size_t before = search->files->count;
    const char *path = keep(search->events, "%s/%s", root, folder);
    if (!machine_has(NULL, "%s", path))
        note_absence(search, path);
    TRY(add_folder(search, path, CATALOG_CORE));
    if (search->files->count == before || events_cpu(search->events)->vendor != VENDOR_ARM)
        return 0;
    TRY(add_folder(search, root, CATALOG_STANDARD));
    return add_system_folders(search, root);
}

static int add_perfmon_row(struct catalog_search *search, const char *root, const char *file,
                           const char *type, const char *role)
{
    const char *pmu = same_word(role, "Core")            ? "cpu_core"
                      : same_word(role, "Atom")          ? "cpu_atom"
                      : same_word(role, "LowPower_Atom") ? "cpu_lowpower"
                                                         : NULL;
    const char *path = keep(search->events, "%s/%s", root, file + (*file == '/')), *name = file_name_of(path);
    if (same_word(type, "core") || (same_word(type, "hybridcore") && pmu))
        return add_file(search, path, CATALOG_CORE, pmu);
    if (strncasecmp(type, "uncore", 6) == 0)
        return add_file(search, path, CATALOG_UNCORE, NULL);
    if (!same_word(type, "metrics"))
        return 0;
    /* Beside each file in Intel's own formula language is a copy in the kernel's. */
    return add_file(search,
                    keep(search->events, "%.*sperf/%.*s_perf.json", (int)(name - path), path,
                         (int)(strlen(name) - strlen(".json")), name),
                    CATALOG_METRICS, pmu);
}

enum { PATTERN, VERSION, FILE_NAME, TYPE, CORE_TYPE, NATIVE_MODEL, ROLE, COLUMNS };

static int read_map(struct catalog_search *search, const char *root)
{
    const char *path = keep(search->events, "%s/mapfile.csv", root);
    AUTO_FREE char *text = NULL;
    TRY(read_text_file(path, &text, search->error));
    search->catalog++;
    if (!search->events->catalog_gap)
        search->events->catalog_gap = keep(search->events, "%s has no row for it", path);
    char *rest = text;
    for (size_t number = 1; rest; number++) {
        char *line = strsep(&rest, "\n");
        const char *cells[COLUMNS];
        for (size_t i = 0; i < COLUMNS; i++)
            cells[i] = line ? trim(strsep(&line, ","), " \t\r\"") : "";
        if (!*cells[PATTERN] || *cells[PATTERN] == '#')
            continue;
        if (!*cells[FILE_NAME] || !*cells[TYPE])
            return fail(search->error, EINVAL, "%s:%zu: expected CPU,version,file,type", path, number);
        int fits = row_fits(cells[PATTERN], events_cpu(search->events));
        if (fits < 0)
            return fail(search->error, EINVAL, "%s:%zu: '%s' is not a plain regular expression", path, number,
                        cells[PATTERN]);
        if (fits && !ends_in_json(cells[FILE_NAME]))
            return add_kernel_row(search, root, cells[FILE_NAME]);
        if (fits)
            TRY(add_perfmon_row(search, root, cells[FILE_NAME], cells[TYPE], cells[ROLE]));
    }
    return 0;
}

/* Where a map file may be below a folder: a perfmon checkout, or any level of the kernel's tree. Returns how
 * many there are, and reads them if there is a search. */
static int visit_maps(const char *folder, struct catalog_search *search)
{
    static const char *const levels[] = {"", "/arch", "/pmu-events/arch", "/perf/pmu-events/arch",
                                         "/tools/perf/pmu-events/arch"};
    static const char *const architectures[] = {"", "/x86", "/arm64"};
    int found = 0;
    for (size_t level = 0; level < COUNT_OF(levels); level++) {
        for (size_t i = level > 0; i < COUNT_OF(architectures); i++) {
            if (!machine_has(NULL, "%s%s%s/mapfile.csv", folder, levels[level], architectures[i]))
                continue;
            found++;
            if (search)
                TRY(read_map(search,
                             keep(search->events, "%s%s%s", folder, levels[level], architectures[i])));
        }
    }
    return found;
}

/* A folder that is no catalogue itself may hold several. */
static int visit_folder(const char *folder, struct catalog_search *search)
{
    int found = visit_maps(folder, search);
    if (found)
        return found;
    AUTO_NAMES name_list names = {0};
    machine_list(NULL, &names, "%s", folder);
    VEC_EACH (name, &names) {
        char below[PATH_MAX];
        snprintf(below, sizeof below, "%s/%s", folder, *name);
        int more = visit_maps(below, search);
        TRY(more);
        found += more;
    }
    return found;
}

int catalog_folder_check(const char *folder, struct stallmap_error *error)
{
    struct stat status;
    if (stat(folder, &status) != 0)
        return fail_errno(error, errno, "cannot open the catalogue %s", folder);
    if (!visit_folder(folder, NULL))
        return fail(
            error, EINVAL,
            "%s holds no mapfile.csv: a catalogue is an unpacked copy of Intel's perfmon repository or of "
            "the kernel's tools/perf/pmu-events",
            folder);
    return 0;
}

static int visit_data_directories(struct catalog_search *search)
{
    const char *chosen = secure_getenv("STALLMAP_CATALOG");
    if (chosen) {
        AUTO_FREE char *copy = strdup(chosen);
        for (char *rest = copy, *folder; (folder = strsep(&rest, ":"));) {
            if (*folder) {
                TRY(catalog_folder_check(folder, search->error));
                TRY(visit_folder(folder, search));
            }
        }
        return copy ? 0 : fail_memory(search->error);
    }
    const char *data = secure_getenv("XDG_DATA_HOME"), *home = secure_getenv("HOME");
    if (data && *data)
        TRY(visit_folder(keep(search->events, "%s/stallmap/catalogs", data), search));
    else if (home)
        TRY(visit_folder(keep(search->events, "%s/.local/share/stallmap/catalogs", home), search));
    TRY(visit_folder("/usr/local/share/stallmap/catalogs", search));
    TRY(visit_folder("/usr/share/stallmap/catalogs", search));
    return 0;
}

int catalog_files_find(struct stallmap_events *events, catalog_file_list *files, struct stallmap_error *error)
{
    struct catalog_search search = {.events = events, .files = files, .error = error};
    VEC_EACH (folder, &events->catalog_folders)
        TRY(visit_folder(*folder, &search));
    return events->catalog_folders.count ? 0 : visit_data_directories(&search);
}
