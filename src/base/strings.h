/* Looks for words in text. */
#ifndef BASE_STRINGS_H
#define BASE_STRINGS_H

#include "base/util.h"

/* Each takes an array of strings. */
#define IS_ANY(text, words) is_any(text, words, COUNT_OF(words))
#define STARTS_WITH_ANY(text, prefixes) starts_with_any(text, prefixes, COUNT_OF(prefixes))

static inline bool is_any(const char *text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(text, words[i]) == 0)
            return true;
    return false;
}

static inline bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (starts_with(text, prefixes[i]))
            return true;
    return false;
}

/* What follows the first `label`; NULL if there is none, or no text. */
static inline const char *text_after(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;
    return found ? found + strlen(label) : NULL;
}

/* As text_after, for a number; 0 if there is none. */
static inline uint64_t number_after(const char *text, const char *label, int base)
{
    const char *number = text_after(text, label);
    return number ? strtoull(number, NULL, base) : 0;
}

/* Cuts `characters` off both ends, in place. */
static inline char *trim(char *text, const char *characters)
{
    text += strspn(text, characters);
    for (size_t length = strlen(text); length && strchr(characters, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

#endif
