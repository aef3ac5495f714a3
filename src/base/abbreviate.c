/* Shortens names by dropping what says least: library versions, qualifiers within template arguments, the
 * arguments themselves from the deepest out, leading qualifiers, a site's inner callers, and the middle of a
 * path of members. */
#include "base/abbreviate.h"

#include "base/text.h"
#include "base/util.h"

#include <ctype.h>
#include <string.h>

enum { DEPTH_KEPT_MAX = 3 };

struct scan {
    char previous;
    size_t depth;
};

/* Steps over one character. Brackets between spaces join two names, as in "inner < outer". */
static void scan_over(struct scan *scan, const char *at)
{
    if (*at == '<' && !(scan->previous == ' ' && at[1] == ' '))
        scan->depth++;
    else if (*at == '>' && scan->previous != '-' && scan->depth)
        scan->depth--;
    scan->previous = *at;
}

static bool is_balanced(const char *text)
{
    struct scan scan = {0};
    for (const char *at = text; *at; at++)
        scan_over(&scan, at);
    return !scan.depth;
}

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* Drops each "word::" or "word<>::" that lies within at least `depth_min` brackets, until `excess` bytes are
 * gone. */
static void drop_qualifiers(char *text, size_t depth_min, size_t excess)
{
    char *out = text;
    struct scan scan = {0};
    for (const char *at = text; *at; at++) {
        scan_over(&scan, at);
        char *word = out;
        *out++ = *at;
        if (*at != ':' || at[1] != ':' || scan.depth < depth_min || (size_t)(at + 1 - out) >= excess)
            continue;
        if (word - text >= 2 && word[-2] == '<' && word[-1] == '>')
            word -= 2;
        while (word > text && is_name_character(word[-1]))
            word--;
        if (word < out - 1) {
            out = word;
            at++;
        }
    }
    *out = '\0';
}

/* Empties the brackets that lie within `depth_kept` others. */
static void drop_arguments(char *text, size_t depth_kept)
{
    char *out = text;
    struct scan scan = {0};
    for (const char *at = text; *at; at++) {
        size_t before = scan.depth;
        scan_over(&scan, at);
        if (before <= depth_kept || scan.depth <= depth_kept)
            *out++ = *at;
    }
    *out = '\0';
}

static void close_up(char *start, const char *end)
{
    memmove(start, end, strlen(end) + 1);
}

/* "libz+0x12" for "libz.so.1.3+0x12". */
static void drop_library_versions(char *text)
{
    char *out = text;
    for (const char *at = text; *at;) {
        size_t suffix = starts_with(at, ".so") ? 3 + strspn(at + 3, ".0123456789") : 0;
        if (suffix && starts_with(at + suffix, "+0x"))
            at += suffix;
        *out++ = *at++;
    }
    *out = '\0';
}

/* In "a < b < c", the last caller is what tells the site from others. */
static void drop_inner_callers(char *text, size_t columns)
{
    char *first = strstr(text, " < "), *last = first;
    for (char *next = first; next; next = strstr(next + 1, " < "))
        last = next;
    if (last - first > 5) {
        memset(first + 3, '.', 2);
        close_up(first + 5, last);
        last = first + 5;
    }
    if (last && last - text > 2 && text_columns(text) > columns) {
        memset(text, '.', 2);
        close_up(text + 2, last);
    }
}

/* Where the next member's name begins in "a->b.c" or "a%b"; NULL if there is none. */
static char *next_member(char *path)
{
    for (char *at = path; *at && *at != ' '; at++) {
        char *name = starts_with(at, "->") ? at + 2 : *at == '%' || *at == '.' ? at + 1 : NULL;
        if (name && at > path && at[-1] != '.' && (isalpha((unsigned char)*name) || *name == '_'))
            return name;
    }
    return NULL;
}

/* The variable and the last members are what its author knows a path by: "chunk..field%density". */
static void drop_inner_members(char *path, size_t columns)
{
    char *second = next_member(path);
    if (!second || strchr(path, '/') || strchr(path, '+'))
        return;
    char *gap = second - (second[-1] == '>' ? 2 : 1), *rest = next_member(second);
    size_t excess = text_columns(path) - columns;
    for (char *later; rest && (size_t)(rest - gap) < excess + 2 && (later = next_member(rest));)
        rest = later;
    if (!rest)
        return;
    if ((size_t)(rest - gap) < excess + 2)
        gap = path;
    memset(gap, '.', 2);
    close_up(gap + 2, rest);
}

void abbreviate(char *name, size_t columns)
{
    if (text_columns(name) <= columns || !is_balanced(name))
        return;
    char *wrapper = strstr(name, " via ");
    if (wrapper)
        close_up(wrapper, name[strlen(name) - 1] == ')' ? name + strlen(name) - 1 : strchr(name, 0));
    drop_library_versions(name);
    if (text_columns(name) > columns)
        drop_qualifiers(name, 1, SIZE_MAX);
    for (size_t depth = DEPTH_KEPT_MAX + 1; depth-- && text_columns(name) > columns;)
        drop_arguments(name, depth);
    if (text_columns(name) > columns)
        drop_qualifiers(name, 0, text_columns(name) - columns);
    if (text_columns(name) > columns)
        drop_inner_callers(name, columns);
    if (text_columns(name) > columns)
        drop_inner_members(name, columns);
}
