#include "import/ibs_maps.h"

#include <limits.h>

#define TITLE "stallmap mappings 1 for the dump of "

void ibs_maps_write_header(const struct ibs_dump *dump, FILE *out)
{
    fprintf(out, TITLE "%s\n", dump->timestamp);
}

static void write_mapping(const struct mapping_event *map, FILE *out)
{
    fprintf(out, "%" PRIx64 " %" PRIx64 " %" PRIx64 " %c%c %x:%x %" PRIu64 " #", map->start, map->size,
            map->file_offset, map->executable ? 'x' : '-', map->shared ? 's' : 'p', map->file.major,
            map->file.minor, map->file.inode);
    for (size_t i = 0; i < map->file.build_id_size; i++)
        fprintf(out, "%02x", map->file.build_id[i]);
    fputc(' ', out);
}

static const char *const words[] = {
    [EVENT_MAP] = "map", [EVENT_FORK] = "fork", [EVENT_NAME] = "name", [EVENT_EXEC] = "exec"};

void ibs_maps_write(const struct event *event, FILE *out)
{
    if (event->kind >= COUNT_OF(words) || !words[event->kind])
        return;
    fprintf(out, "%s %" PRIu64 " %u %u ", words[event->kind], event->time, event->pid, event->tid);
    if (event->kind == EVENT_FORK) {
        fprintf(out, "%u %u\n", event->fork.parent_pid, event->fork.parent_tid);
        return;
    }
    if (event->kind == EVENT_MAP)
        write_mapping(&event->map, out);
    for (const char *text = event->kind == EVENT_MAP ? event->map.path : event->name; *text; text++)
        fputc(*text == '\n' ? '?' : *text, out);
    fputc('\n', out);
}

static bool parse_mapping(const char *text, struct mapping_event *map)
{
    struct file_identity *file = &map->file;
    char access[3] = "";
    int used = 0;
    sscanf(text, "%" SCNx64 " %" SCNx64 " %" SCNx64 " %2s %x:%x %" SCNu64 " #%n", &map->start, &map->size,
           &map->file_offset, access, &file->major, &file->minor, &file->inode, &used);
    if (!used || map->size > UINT64_MAX - map->start)
        return false;
    map->executable = access[0] == 'x';
    map->shared = access[1] == 's';
    for (text += used; strspn(text, "0123456789abcdef") >= 2 && file->build_id_size < BUILD_ID_MAX; text += 2)
        file->build_id[file->build_id_size++] = (uint8_t)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
    map->path = text + 1;
    return *text == ' ';
}

static bool parse_line(const char *line, struct event *event)
{
    char word[5];
    int used = 0;
    memset(event, 0, sizeof *event);
    sscanf(line, "%4s %" SCNu64 " %u %u%*1[ ]%n", word, &event->time, &event->pid, &event->tid, &used);
    while (used && event->kind < COUNT_OF(words) &&
           !(words[event->kind] && strcmp(words[event->kind], word) == 0))
        event->kind++;
    if (!used || event->kind == COUNT_OF(words))
        return false;
    if (event->kind == EVENT_MAP)
        return parse_mapping(line + used, &event->map);
    if (event->kind == EVENT_FORK)
        return sscanf(line + used, "%u %u", &event->fork.parent_pid, &event->fork.parent_tid) == 2;
    event->name = line + used;
    return true;
}

static int read_lines(const struct ibs_dump *dump, FILE *in, const char *path, const struct event_sink *sink,
                      struct stallmap_error *error)
{
    char line[PATH_MAX + 256];
    size_t number = 0;
    while (fgets(line, sizeof line, in)) {
        size_t length = strcspn(line, "\n");
        bool whole = line[length];
        if (!whole && feof(in)) /* the recorder was killed */
            break;
        line[length - (length && line[length - 1] == '\r')] = '\0';
        struct event event;
        if (++number == 1 &&
            (!starts_with(line, TITLE) || strcmp(line + strlen(TITLE), dump->timestamp) != 0))
            return 0;
        if (number == 1 || (whole && !*line))
            continue;
        if (!whole || !parse_line(line, &event))
            return fail(error, EBADMSG, "%s is damaged at line %zu: it is not a map, fork, exec or name",
                        path, number);
        TRY(event_deliver(sink, &event, error));
    }
    return ferror(in) ? fail_errno(error, errno, "cannot read %s", path) : number > 0;
}

int ibs_maps_read(const struct ibs_dump *dump, const struct event_sink *sink, struct stallmap_error *error)
{
    char path[PATH_MAX + sizeof IBS_MAPS_SUFFIX];
    snprintf(path, sizeof path, "%s" IBS_MAPS_SUFFIX, dump->window.file.path);
    FILE *in = fopen(path, "re");
    if (!in)
        return errno == ENOENT || errno == ENAMETOOLONG ? 0
                                                        : fail_errno(error, errno, "cannot open %s", path);
    int result = read_lines(dump, in, path, sink, error);
    fclose(in);
    return result;
}
