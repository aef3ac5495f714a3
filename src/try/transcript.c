#include "try/transcript.h"

#include <zlib.h>

enum { MOST_LINES = 1 << 16 };

static bool tells_time(const char *line)
{
    static const char *const words[] = {"time", "elapsed", "took", "sec", "/s", " ms", "speed"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(line, words[i]))
            return true;
    return false;
}

static bool end_line(struct output_lines *output)
{
    output->start[output->start_length] = '\0';
    struct output_line line = {output->checksum, tells_time(output->start), false};
    output->checksum = 0;
    output->start_length = 0;
    return vec_push(&output->lines, line);
}

bool transcript_add(struct transcript *transcript, size_t which, const char *bytes, size_t size)
{
    struct output_lines *output = &transcript->outputs[which];
    while (size) {
        bool counts_lines = output->lines.count < MOST_LINES;
        const char *end = counts_lines ? memchr(bytes, '\n', size) : NULL;
        size_t length = end ? (size_t)(end - bytes) + 1 : size;
        size_t kept = counts_lines ? MIN(length, sizeof output->start - 1 - output->start_length) : 0;
        memcpy(output->start + output->start_length, bytes, kept);
        output->start_length += kept;
        output->checksum = (uint32_t)crc32_z(output->checksum, (const Bytef *)bytes, length);
        if (end && !end_line(output))
            return false;
        bytes += length;
        size -= length;
    }
    return true;
}

/* Every output ends in a line without a newline, which is usually empty. */
bool transcript_end(struct transcript *transcript)
{
    transcript->runs = 1;
    return end_line(&transcript->outputs[0]) && end_line(&transcript->outputs[1]);
}

bool transcript_merge(struct transcript *all, const struct transcript *one)
{
    for (size_t which = 0; which < OUTPUTS; which++) {
        struct output_lines *merged = &all->outputs[which];
        const struct output_lines *added = &one->outputs[which];
        if (!all->runs && !vec_append(&merged->lines, added->lines.items, added->lines.count))
            return false;
        merged->length_varies |= merged->lines.count != added->lines.count;
        merged->lines.count = MIN(merged->lines.count, added->lines.count);
        for (size_t i = 0; i < merged->lines.count; i++)
            merged->lines.items[i].varies |=
                merged->lines.items[i].checksum != added->lines.items[i].checksum;
    }
    all->runs++;
    return true;
}

static bool ever_varies(const struct transcript *transcript)
{
    for (size_t which = 0; which < OUTPUTS; which++)
        VEC_EACH (line, &transcript->outputs[which].lines)
            if (line->varies)
                return true;
    return false;
}

size_t transcript_departure(const struct transcript *controls, const struct transcript *other, size_t which)
{
    const struct output_lines *expected = &controls->outputs[which], *found = &other->outputs[which];
    /* A program that times itself may round some figures so far that the controls agree on them. */
    bool times_itself = ever_varies(controls);
    size_t common = MIN(expected->lines.count, found->lines.count);
    for (size_t i = 0; i < common; i++) {
        const struct output_line *line = &expected->lines.items[i];
        /* Once lines come and go, those that follow are out of step. */
        if (line->varies && expected->length_varies)
            return 0;
        if (!line->varies && !(times_itself && line->tells_time) &&
            (found->lines.items[i].varies || found->lines.items[i].checksum != line->checksum))
            return i + 1;
    }
    bool same_length = expected->lines.count == found->lines.count && !found->length_varies;
    return same_length || expected->length_varies ? 0 : common;
}

void transcript_free(struct transcript *transcript)
{
    for (size_t which = 0; which < OUTPUTS; which++)
        vec_free(&transcript->outputs[which].lines);
    *transcript = (struct transcript){0};
}
