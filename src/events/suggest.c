/* "Did you mean". */
#include "events/resolver.h"

#include <ctype.h>

enum { LONGEST_NAME = sizeof(((struct suggestion *)0)->name) - 1 };

static int plain(char letter)
{
    return strchr(".:-", letter) ? '_' : tolower((unsigned char)letter);
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][LONGEST_NAME + 1];
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                row[j] = i + j;
                continue;
            }
            int ours = plain(a[i - 1]), theirs = plain(b[j - 1]);
            row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + (ours != theirs));
            if (i > 1 && j > 1 && ours == plain(b[j - 2]) && theirs == plain(a[i - 2]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void suggestions_offer(struct suggestions *suggestions, const char *candidate)
{
    size_t wanted = strlen(suggestions->wanted), length = strlen(candidate), allowed = MIN(1 + wanted / 5, 4);
    if (wanted > LONGEST_NAME || length > LONGEST_NAME || length + allowed < wanted)
        return;
    size_t distance =
        length > wanted + allowed ? SIZE_MAX : edit_distance(suggestions->wanted, wanted, candidate, length);
    /* An event written without its unit mask. */
    if (distance > allowed && length > wanted && strchr(".:", candidate[wanted]) &&
        strncasecmp(candidate, suggestions->wanted, wanted) == 0)
        distance = 1;
    struct suggestion *best = suggestions->best;
    if (distance > allowed || (suggestions->count && distance > best[0].distance))
        return;
    if (suggestions->count && distance < best[0].distance)
        suggestions->count = 0;
    for (size_t i = 0; i < suggestions->count; i++)
        if (!edit_distance(best[i].name, strlen(best[i].name), candidate, length))
            return;
    if (suggestions->count == COUNT_OF(suggestions->best))
        return;
    best[suggestions->count].distance = distance;
    memcpy(best[suggestions->count++].name, candidate, length + 1);
}

const char *suggestions_text(struct suggestions *suggestions)
{
    size_t count = suggestions->count, used = 0;
    *suggestions->text = '\0';
    for (size_t i = 0; i < count; i++)
        used += (size_t)snprintf(suggestions->text + used, sizeof suggestions->text - used, "%s%s%s",
                                 !i              ? "; did you mean "
                                 : i + 1 < count ? ", "
                                                 : " or ",
                                 suggestions->best[i].name, i + 1 < count ? "" : "?");
    return suggestions->text;
}
