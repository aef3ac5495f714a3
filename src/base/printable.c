#include "base/util.h"

#include <stallmap/base.h>

/* The length of the character at `text` if it is valid UTF-8 and harmless on a terminal, else 0. */
static size_t harmless_length(const unsigned char *text)
{
    if (*text < 0x80)
        return *text >= ' ' && *text != 0x7f;
    size_t length = *text >= 0xf8 ? 0 : *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : *text >= 0xc0 ? 2 : 0;
    uint32_t point = *text & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3fu);
    }
    static const uint32_t smallest[] = {0, 0, 0xa0, 0x800, 0x10000};
    bool invalid = point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff);
    bool reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return invalid || reorders ? 0 : length;
}

char *stallmap_printable(const char *text, char *buffer, size_t size)
{
    size_t used = 0;
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t length = harmless_length(at), needed = length ? length : 4;
        if (used + needed >= size)
            break;
        if (length)
            memcpy(buffer + used, at, length);
        else
            snprintf(buffer + used, size - used, "\\x%02x", *at);
        used += needed;
        at += MAX(length, 1);
    }
    if (size)
        buffer[used] = '\0';
    return buffer;
}
