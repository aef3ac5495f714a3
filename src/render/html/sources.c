/* Chooses the source text to embed.
 *
 * A recording can name any path, and reports get passed on. So a file is embedded only if it has the checksum
 * that was recorded, which shows that whoever made the recording had it too; or if it lies in a folder that
 * the user named. */
#include "binary/source_file.h"
#include "render/html/html.h"

#include <errno.h>
#include <limits.h>

enum { CONTEXT_LINES = 4, LINE_BYTES_MAX = 240, TAB_STOP = 4, FILES_MAX = 1000, FOLDER_DEPTH_MAX = 32 };

struct wanted_file {
    const char *path; /* as the document spells it */
    VEC(uint32_t) lines;
};

struct found_file {
    struct source_file contents;
    char unchecked[PATH_MAX]; /* where it was, if there was no checksum to compare; else "" */
};

struct search {
    const struct stallmap_profile *profile;
    char *folder; /* the real path of the user's, or NULL */
    VEC(struct wanted_file) files;
    size_t bytes_left;
};

static bool want(struct search *search, const char *path, uint32_t line)
{
    VEC_EACH (file, &search->files)
        if (strcmp(file->path, path) == 0)
            return vec_push(&file->lines, line);
    return search->files.count == FILES_MAX ||
           (vec_push(&search->files, (struct wanted_file){.path = path}) && want(search, path, line));
}

static bool want_all(struct search *search, json_t *value)
{
    const char *key, *path = json_string_value(json_object_get(value, "file"));
    json_int_t line = json_integer_value(json_object_get(value, "line"));
    bool fits = !path || !line || want(search, path, (uint32_t)line);
    size_t index;
    json_t *member;
    json_array_foreach (value, index, member)
        fits = fits && want_all(search, member);
    json_object_foreach (value, key, member)
        fits = fits && want_all(search, member);
    return fits;
}

static const struct source_version *recorded_version(const struct stallmap_profile *profile,
                                                     const char *spelled)
{
    char path[PATH_MAX];
    TABLE_EACH (struct source_version, version, &profile->sources)
        if (version->entry.path &&
            strcmp(stallmap_printable(version->entry.path, path, sizeof path), spelled) == 0)
            return version;
    return NULL;
}

/* Tries ever shorter ends of the path below `folder`. Without a checksum, nothing may lead out of it. */
static int read_below(const char *folder, const char *path, const struct source_version *version,
                      struct found_file *file)
{
    int failure = -ENOENT;
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    for (int depth = 0; path && depth < FOLDER_DEPTH_MAX; depth++, path = strchr(path, '/')) {
        path += strspn(path, "/");
        char joined[PATH_MAX], real[PATH_MAX];
        if (snprintf(joined, sizeof joined, "%s/%s", folder, path) >= (int)sizeof joined ||
            !realpath(joined, real) ||
            (!version && (strncmp(real, folder, length) != 0 || real[length] != '/')))
            continue;
        if ((failure = read_source_version(real, version, &file->contents)) < 0)
            continue;
        snprintf(file->unchecked, sizeof file->unchecked, "%s", version ? "" : real);
        break;
    }
    return failure;
}

/* Returns NULL with the file read, or else why it is not shown. */
static const char *find_file(const struct search *search, const char *spelled, struct found_file *file)
{
    const struct source_version *version = recorded_version(search->profile, spelled);
    if (version && version->several)
        return "The recordings were made with different versions of it.";
    if (version && version->entry.newer)
        return "It was newer than the program, so it may not be what was compiled. Rebuild, and record "
               "again.";
    if (!version && !search->folder)
        return "It was not there when the program was recorded, or is not the program's own. --source FOLDER "
               "says where to find it.";
    int status = version ? read_source_version(version->entry.path, version, &file->contents) : -ENOENT;
    if (status < 0) {
        int moved = read_below(search->folder ?: ".", version ? version->entry.path : spelled, version, file);
        status = moved == -ENOENT ? status : moved;
    }
    return status == 0         ? NULL
           : status == -ESTALE ? "It has changed since the program was recorded."
           : status == -ENOENT ? "It was not found. --source FOLDER says where to look."
                               : "It cannot be read as source code.";
}

static json_t *line_json(const char *line, size_t length)
{
    char text[LINE_BYTES_MAX + TAB_STOP + sizeof "…"];
    size_t used = 0, taken = 0;
    length -= length && line[length - 1] == '\r';
    for (; taken < length && used < LINE_BYTES_MAX; taken++) {
        text[used++] = (char)(line[taken] == '\t' ? ' ' : line[taken]);
        while (line[taken] == '\t' && used % TAB_STOP)
            text[used++] = ' ';
    }
    snprintf(text + used, sizeof text - used, "%s", taken < length ? "…" : "");
    return json_text(text);
}

static int by_number(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static json_t *missing_json(const char *why)
{
    return JSON_OBJECT({"missing", json_text(why)});
}

static json_t *excerpts_json(struct search *search, const struct wanted_file *wanted,
                             const struct found_file *file)
{
    const char *text = file->contents.text;
    json_auto_t *lines = json_object();
    const uint32_t *next = wanted->lines.items, *end = next + wanted->lines.count;
    uint64_t number = 0;
    size_t bytes = 0;
    for (text += starts_with(text, "\xef\xbb\xbf") ? 3 : 0; *text && next < end; text += *text == '\n') {
        size_t length = strcspn(text, "\n");
        number++;
        while (next < end && *next + (uint64_t)CONTEXT_LINES < number)
            next++;
        if (next < end && number + CONTEXT_LINES >= *next) {
            lines = with_key(lines, phrase("%zu", (size_t)number).text, line_json(text, length));
            bytes += MIN(length, LINE_BYTES_MAX) + sizeof "\"1234\":\"\",";
        }
        text += length;
    }
    if (number < end[-1])
        return missing_json("It is too short to be the file that was compiled.");
    if (bytes > search->bytes_left)
        return missing_json("It was left out to keep this report small. --top 0 includes everything.");
    search->bytes_left -= bytes;
    return JSON_OBJECT({"lines", json_incref(lines)},
                       {"unchecked", json_text(*file->unchecked ? file->unchecked : NULL)});
}

static json_t *file_json(struct search *search, struct wanted_file *wanted)
{
    struct found_file file = {0};
    const char *missing = find_file(search, wanted->path, &file);
    vec_sort(&wanted->lines, by_number);
    json_t *described =
        missing || !file.contents.text ? missing_json(missing) : excerpts_json(search, wanted, &file);
    free(file.contents.text);
    return with_key(described, "path", json_text(wanted->path));
}

json_t *html_sources(const struct stallmap_profile *profile, const char *folder, json_t *document,
                     size_t most_bytes)
{
    struct search search = {
        .profile = profile, .folder = folder ? realpath(folder, NULL) : NULL, .bytes_left = most_bytes};
    json_t *list = want_all(&search, document) ? json_array() : NULL;
    VEC_EACH (file, &search.files) {
        list = append(list, file_json(&search, file));
        vec_free(&file->lines);
    }
    vec_free(&search.files);
    free(search.folder);
    return list;
}
