/* Tiles and dies. */
#include "uncore/mesh.h"

#include <math.h>

const char *const ring_names[] = {"bl", "ad", "ak", "iv"};
const char *const direction_names[] = {"up", "down", "left", "right"};
const char *const tile_kind_names[] = {"cha", "imc", "disabled"};
const char *const mirrored_names[] = {"odd", "even", "none"};
const char *const certainty_names[] = {"assumed", "measured", "given"};

struct tile tile_new(enum stallmap_tile_kind kind, int row, int column, int cha)
{
    struct tile tile = {.kind = kind, .row = row, .column = column, .cha = cha, .cpu = UNKNOWN};
    for (size_t i = 0; i < MOST_MEASURES; i++)
        tile.counts[i] = NAN;
    return tile;
}

struct tile *die_cha(const struct die *die, int cha)
{
    VEC_EACH (tile, &die->tiles)
        if (tile->kind == STALLMAP_TILE_CHA && tile->cha == cha)
            return tile;
    return NULL;
}

const struct tile *die_at(const struct die *die, int row, int column)
{
    VEC_EACH (tile, &die->tiles)
        if (tile->row == row && tile->column == column)
            return tile;
    return NULL;
}

size_t die_cha_count(const struct die *die)
{
    size_t count = 0;
    VEC_EACH (tile, &die->tiles)
        count += tile->kind == STALLMAP_TILE_CHA;
    return count;
}

void dies_free(die_list *dies)
{
    VEC_EACH (die, dies)
        vec_free(&die->tiles);
    vec_free(dies);
}

int die_check(const struct die *die, const char *name, struct stallmap_error *error)
{
    if (!die_cha_count(die))
        return fail(error, EINVAL, "%s: socket %d has no CHA", name, die->socket);
    VEC_EACH (tile, &die->tiles) {
        for (const struct tile *earlier = die->tiles.items; earlier < tile; earlier++) {
            if (tile->row != UNKNOWN && earlier->row == tile->row && earlier->column == tile->column)
                return fail(error, EINVAL, "%s: two tiles are at row %d, column %d", name, tile->row,
                            tile->column);
            if (tile->cha != UNKNOWN && earlier->cha == tile->cha)
                return fail(error, EINVAL, "%s: tile %d comes twice in one die", name, tile->cha);
            if (tile->cpu != UNKNOWN && earlier->cpu == tile->cpu)
                return fail(error, EINVAL, "%s: CPU %d is on two tiles", name, tile->cpu);
        }
    }
    return 0;
}

static bool is_mirrored(enum mirrored mirrored, int column)
{
    return mirrored != MIRRORED_NONE && column % 2 == (mirrored == MIRRORED_ODD);
}

double tile_traffic(const struct die *die, const struct tile *tile, enum stallmap_ring ring,
                    enum direction direction)
{
    if (direction >= LEFT && !die->rows)
        return NAN;
    if (direction >= LEFT && is_mirrored(die->mirrored, tile->column))
        direction = direction == LEFT ? RIGHT : LEFT;
    return tile->counts[ring * DIRECTIONS + direction];
}

/* What enters the first column can only be moving left, and what enters the last, right. */
void die_calibrate(struct die *die)
{
    enum { ENOUGH = 1000, CLEARLY = 8 };
    if (die->mirroring == GIVEN || die->columns < 2)
        return;
    double votes[2] = {0};
    VEC_EACH (tile, &die->tiles) {
        if (tile->column != 0 && tile->column != die->columns - 1)
            continue;
        enum direction possible = tile->column ? RIGHT : LEFT, opposite = tile->column ? LEFT : RIGHT;
        for (size_t ring = 0; ring < RINGS; ring++) {
            for (enum mirrored guess = MIRRORED_ODD; guess <= MIRRORED_EVEN; guess++) {
                double count = tile->counts[ring * DIRECTIONS +
                                            (is_mirrored(guess, tile->column) ? opposite : possible)];
                votes[guess] += isnan(count) ? 0 : count;
            }
        }
    }
    enum mirrored winner = votes[MIRRORED_EVEN] > votes[MIRRORED_ODD] ? MIRRORED_EVEN : MIRRORED_ODD;
    if (votes[winner] >= ENOUGH && votes[winner] >= CLEARLY * votes[!winner]) {
        die->mirrored = winner;
        die->mirroring = MEASURED;
    }
}
