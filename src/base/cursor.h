/* Reads little-endian bytes from outside. Reading past the end yields zeros and sets `overrun`, so a parser
 * checks once, after a group of reads. */
#ifndef BASE_CURSOR_H
#define BASE_CURSOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.at = bytes, .left = size};
}

/* Steps over `size` bytes and returns them, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->left || !cursor->at) {
        cursor->overrun |= size > 0;
        cursor->left = 0;
        return NULL;
    }
    cursor->at += size;
    cursor->left -= size;
    return cursor->at - size;
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t cursor_number(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = cursor_bytes(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

#define cursor_u8(cursor) ((uint8_t)cursor_number(cursor, 1))
#define cursor_u16(cursor) ((uint16_t)cursor_number(cursor, 2))
#define cursor_u32(cursor) ((uint32_t)cursor_number(cursor, 4))
#define cursor_u64(cursor) cursor_number(cursor, 8)

/* Unsigned LEB128. */
static inline __attribute__((always_inline)) uint64_t cursor_varint(struct cursor *cursor)
{
    if (cursor->left && *cursor->at < 0x80) {
        cursor->left--;
        return *cursor->at++;
    }
    uint64_t value = 0;
    if (cursor->left >= sizeof value) {
        memcpy(&value, cursor->at, sizeof value);
        uint64_t ends = ~value & 0x8080808080808080u;
        if (ends) { /* closes the gaps between up to eight groups of seven bits, without a loop */
            cursor_bytes(cursor, (size_t)__builtin_ctzll(ends) / 8 + 1);
            value &= ends ^ (ends - 1);
            value = (value & 0x007f007f007f007fu) | (value & 0x7f007f007f007f00u) >> 1;
            value = (value & 0x00003fff00003fffu) | (value & 0x3fff00003fff0000u) >> 2;
            return (value & 0x0fffffffu) | (value & 0x0fffffff00000000u) >> 4;
        }
        value = 0;
    }
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->overrun = true;
    return 0;
}

/* A NUL-terminated string in place; "" if the terminator is missing. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
    const uint8_t *text = cursor_bytes(cursor, length + 1);
    return text ? (const char *)text : "";
}

/* A cursor over the next `size` bytes. */
static inline struct cursor cursor_part(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    return (struct cursor){.at = bytes, .left = bytes ? size : 0, .overrun = cursor->overrun};
}

#endif
