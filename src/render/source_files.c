/* Reads source files, if they are as they were recorded. */
#include "binary/source_file.h"
#include "render/render.h"

#include <errno.h>

int read_source_version(const char *path, const struct source_version *version, struct source_file *file)
{
    int status = source_file_read(path, file);
    if (status < 0 || !version || (file->size == version->entry.size && file->crc == version->entry.crc))
        return status;
    free(file->text);
    file->text = NULL;
    return -ESTALE;
}

static struct short_text line_of(const char *text, uint32_t number)
{
    while (text && --number)
        text = (text = strchr(text, '\n')) ? text + 1 : NULL;
    if (!text)
        return NO_TEXT;
    text += strspn(text, " \t");
    size_t length = strcspn(text, "\r\n");
    while (length && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        length--;
    struct short_text line = phrase("%.*s", (int)MIN(length, sizeof line.text - 1), text);
    for (char *tab = line.text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return printable(line.text);
}

struct short_text allocating_line(const struct page *page, const struct object *object)
{
    enum { HOTTEST_OBJECTS = 50 }; /* each costs the reading of a file */
    struct short_text line = {""};
    if (page->hides_source || object->variable || !object->site_count || object->position >= HOTTEST_OBJECTS)
        return line;
    const struct frame *frame = &object->site[first_telling_frame(object)];
    const struct source_version *version =
        frame->file && frame->line ? table_find(&page->profile->sources, &frame->file) : NULL;
    struct source_file file;
    if (!version || version->several || version->entry.newer ||
        read_source_version(frame->file, version, &file) < 0)
        return line;
    line = line_of(file.text, frame->line);
    free(file.text);
    return line;
}
