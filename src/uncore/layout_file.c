/* Reads a die's layout as people write it down: a grid of tiles. */
#include "uncore/mesh.h"

#include "base/strings.h"

#include <ctype.h>
#include <strings.h>

#define BLANKS " \t\r\""

struct layout_reader {
    const char *name;
    size_t line;
    layout_list *layouts;
    bool numbered; /* the grid has plain CHA numbers */
    struct stallmap_error *error;
};

#define fail_line(reader, format, ...)                                                                       \
    fail((reader)->error, EINVAL, "%s:%zu: " format, (reader)->name, (reader)->line, ##__VA_ARGS__)

void layouts_free(layout_list *layouts)
{
    VEC_EACH (layout, layouts)
        vec_free(&layout->die.tiles);
    vec_free(layouts);
}

/* Steps over a decimal number below `limit`, or gives UNKNOWN. */
static int take_number(const char **text, int limit)
{
    char *end;
    long number = isdigit((unsigned char)**text) ? strtol(*text, &end, 10) : limit;
    if (number >= limit)
        return UNKNOWN;
    *text = end;
    return (int)number;
}

static int begin_layout(struct layout_reader *reader, int socket)
{
    VEC_EACH (layout, reader->layouts)
        if (layout->for_any_socket || layout->die.socket == socket)
            return fail_line(reader, "socket %d already has a grid", socket);
    if (reader->layouts->count == MOST_DIES)
        return fail_line(reader, "a file can describe %d sockets at most", MOST_DIES);
    struct mesh_layout layout = {.die.socket = MAX(socket, 0), .for_any_socket = socket == UNKNOWN};
    reader->numbered = false;
    return vec_push(reader->layouts, layout) ? 0 : fail_memory(reader->error);
}

static bool is_empty_place(const char *word)
{
    static const char *const words[] = {"", ".", "-", "io", "upi", "pcie"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(word, words[i]) == 0)
            return true;
    return false;
}

/* "7", "7/19", "7/-" or "b7". */
static bool parse_slice(const char *text, struct tile *tile, bool *is_bit)
{
    *is_bit = *text == 'b' || *text == 'B';
    text += *is_bit;
    tile->cha = take_number(&text, *is_bit ? 64 : MOST_CHAS);
    text += strcmp(text, ".0") == 0 ? 2 : 0; /* as a table with empty cells is often exported */
    if (*text == '/' && !*is_bit && text[1]) {
        text++;
        tile->cpu = take_number(&text, 1 << 20);
        text += tile->cpu == UNKNOWN && (*text == '-' || *text == '?');
    }
    return tile->cha != UNKNOWN && !*text;
}

static int add_cell(struct layout_reader *reader, struct mesh_layout *layout, int column, const char *text)
{
    if (is_empty_place(text))
        return 0;
    if (column >= LONGEST_SIDE || layout->die.rows >= LONGEST_SIDE)
        return fail_line(reader, "a grid can have %d rows and columns at most", LONGEST_SIDE);
    struct tile tile = tile_new(STALLMAP_TILE_CHA, layout->die.rows, column, UNKNOWN);
    bool is_bit;
    if (strcasecmp(text, "x") == 0)
        tile.kind = STALLMAP_TILE_DISABLED;
    else if (strncasecmp(text, "imc", 3) == 0 && !text[3 + strspn(text + 3, "0123456789")])
        tile.kind = STALLMAP_TILE_IMC;
    else if (!parse_slice(text, &tile, &is_bit))
        return fail_line(reader, "'%.40s' is no tile: write a CHA's number, CHA/CPU, bBIT, IMC, x or .",
                         text);
    else
        *(is_bit ? &layout->by_capid : &reader->numbered) = true;
    if (layout->by_capid && reader->numbered)
        return fail_line(reader, "a grid has either CHA numbers or CAPID bits, not both");
    return vec_push(&layout->die.tiles, tile) ? 0 : fail_memory(reader->error);
}

/* Cells lie between commas or semicolons, where one may be empty, or else between blanks. */
static char *next_cell(char **line, bool delimited)
{
    *line += strspn(*line, BLANKS);
    char *cell = trim(strsep(line, delimited ? ",;" : BLANKS), BLANKS);
    if (*line && !delimited && !(*line)[strspn(*line, BLANKS)])
        *line = NULL;
    return cell;
}

static int add_row(struct layout_reader *reader, struct mesh_layout *layout, char *line)
{
    bool delimited = strpbrk(line, ",;");
    int columns = 0;
    for (; line && columns <= 2 * LONGEST_SIDE; columns++)
        TRY(add_cell(reader, layout, columns, next_cell(&line, delimited)));
    if (columns > LONGEST_SIDE || layout->die.rows >= LONGEST_SIDE)
        return fail_line(reader, "a grid can have %d rows and columns at most", LONGEST_SIDE);
    if (layout->die.rows && columns != layout->die.columns)
        return fail_line(reader, "this row has %d cells and the one above %d; write . for an empty place",
                         columns, layout->die.columns);
    layout->die.columns = columns;
    layout->die.rows++;
    return 0;
}

/* The value of a line such as "socket 1", or NULL. */
static char *setting(char *line, const char *key)
{
    return strncasecmp(line, key, strlen(key)) == 0 ? trim(line + strlen(key), BLANKS ",;:=") : NULL;
}

static int parse_line(struct layout_reader *reader, char *line)
{
    line[strcspn(line, "#")] = '\0';
    line += strspn(line, BLANKS);
    if (!line[strspn(line, BLANKS ",;")] || starts_with(line, "sep="))
        return 0;
    const char *value = setting(line, "socket");
    if (value) {
        int socket = take_number(&value, 1 << 20);
        return socket == UNKNOWN || *value ? fail_line(reader, "socket takes a number")
                                           : begin_layout(reader, socket);
    }
    if (!reader->layouts->count)
        TRY(begin_layout(reader, UNKNOWN));
    struct mesh_layout *layout = &reader->layouts->items[reader->layouts->count - 1];
    value = setting(line, "mirrored");
    if (!value)
        return add_row(reader, layout, line);
    for (enum mirrored mirrored = 0; mirrored <= MIRRORED_NONE; mirrored++) {
        if (strcasecmp(value, mirrored_names[mirrored]) == 0) {
            layout->die.mirrored = mirrored;
            layout->die.mirroring = GIVEN;
            return 0;
        }
    }
    return fail_line(reader, "mirrored takes odd, even or none");
}

int layouts_parse(const char *text, const char *name, layout_list *layouts, struct stallmap_error *error)
{
    struct layout_reader reader = {.name = name, .layouts = layouts, .error = error};
    const char *line_end = strchr(text, '\n') ? "\n" : "\r";
    AUTO_FREE char *copy = strdup(text);
    if (!copy)
        return fail_memory(error);
    for (char *rest = copy; rest;) {
        reader.line++;
        TRY(parse_line(&reader, strsep(&rest, line_end)));
    }
    VEC_EACH (layout, layouts)
        TRY(die_check(&layout->die, name, error));
    return layouts->count ? 0 : fail(error, EINVAL, "%s holds no grid", name);
}
