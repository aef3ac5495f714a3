/* Puts each die's CHAs in their places: from CAPID6 on the die that is built in, or from a file. */
#include "events/platform.h"
#include "uncore/mesh.h"

#include <ctype.h>
#include <inttypes.h>

#define PCI_DEVICES "/sys/bus/pci/devices"

enum { LARGEST_SMALLER_DIE = 18, CAPID6_OFFSET = 0x9c };

static const char skylake_xcc[] = "b0   b4  b9 b14 b19 b24\n"
                                  "IMC  b5 b10 b15 b20 IMC\n"
                                  "b1   b6 b11 b16 b21 b25\n"
                                  "b2   b7 b12 b17 b22 b26\n"
                                  "b3   b8 b13 b18 b23 b27\n";

struct layout_search {
    struct stallmap_mesh *mesh;
    layout_list layouts;
    const char *name; /* of the file; NULL for the die that is built in */
    bool capid_given;
    bool unreadable; /* the machine has the register, but only root may read it */
    struct stallmap_error *error;
};

static int add_empty_die(struct stallmap_mesh *mesh, int socket, struct stallmap_error *error)
{
    if (mesh->dies.count == MOST_DIES)
        return fail(error, EINVAL, "there can be %d sockets at most", MOST_DIES);
    return vec_push(&mesh->dies, (struct die){.socket = socket, .cpu = UNKNOWN}) ? 0 : fail_memory(error);
}

static int take_capids(struct stallmap_mesh *mesh, const char *list, struct stallmap_error *error)
{
    bool make_dies = !mesh->dies.count;
    size_t count = 0;
    for (const char *text = list;; count++) {
        char *end;
        errno = 0;
        uint64_t value = strtoull(text, &end, 16);
        if (!isxdigit((unsigned char)*text) || !value || errno || (*end && *end != ','))
            return fail(error, EINVAL,
                        "'%s' is no CAPID6: write the enabled tiles in hexadecimal, such as 0x0ffddfff",
                        list);
        if (make_dies)
            TRY(add_empty_die(mesh, (int)count, error));
        if (count < mesh->dies.count)
            mesh->dies.items[count].capid6 = value;
        if (!*end)
            break;
        text = end + 1;
    }
    if (count + 1 != mesh->dies.count)
        return fail(error, EINVAL, "there are %zu dies and each has its own CAPID6, but %zu %s given",
                    mesh->dies.count, count + 1, count ? "are" : "is");
    return 0;
}

/* A package with two dies has two such devices, in the order of the dies. */
static struct die *next_die_of(struct stallmap_mesh *mesh, const char *device)
{
    AUTO_VEC id_list cpus = {0};
    machine_read_ids(mesh->machine, &cpus, PCI_DEVICES "/%s/local_cpulist", device);
    int socket = cpus.count ? socket_of_cpu(mesh->machine, cpus.items[0]) : UNKNOWN;
    bool one_socket = cpus.count;
    VEC_EACH (cpu, &cpus)
        one_socket = one_socket && socket_of_cpu(mesh->machine, *cpu) == socket;
    VEC_EACH (die, &mesh->dies)
        if (one_socket && die->socket == socket && !die->capid6)
            return die;
    return NULL;
}

static void read_capids(struct layout_search *search)
{
    struct stallmap_mesh *mesh = search->mesh;
    enum uncore_design design = platform_uncore(&mesh->cpu);
    int64_t wanted = design == UNCORE_SKX   ? 0x2083
                     : design == UNCORE_ICX ? 0x345b
                     : design == UNCORE_SPR ? 0x325b
                                            : -1;
    AUTO_NAMES name_list devices = {0};
    machine_list(mesh->machine, &devices, PCI_DEVICES);
    VEC_EACH (device, &devices) {
        if (machine_read_number(mesh->machine, 0, PCI_DEVICES "/%s/device", *device) != wanted ||
            machine_read_number(mesh->machine, 0, PCI_DEVICES "/%s/vendor", *device) != 0x8086)
            continue;
        AUTO_CLOSE int fd = machine_open_file(mesh->machine, PCI_DEVICES "/%s/config", *device);
        uint64_t value = 0;
        size_t size = design == UNCORE_SKX ? 4 : 8; /* later dies go on in CAPID7 */
        struct die *die = next_die_of(mesh, *device);
        if (fd < 0 || pread(fd, &value, size, CAPID6_OFFSET) != (ssize_t)size)
            search->unreadable = true;
        else if (die)
            die->capid6 = design == UNCORE_SKX ? value & 0x0fffffff : value;
    }
}

/* CHA k is the k-th enabled tile. */
static int number_tiles(tile_list *tiles, uint64_t capid6, struct stallmap_error *error)
{
    uint64_t drawn = 0;
    VEC_EACH (tile, tiles) {
        if (tile->kind != STALLMAP_TILE_CHA)
            continue;
        uint64_t bit = UINT64_C(1) << tile->cha;
        drawn |= bit;
        tile->kind = capid6 & bit ? STALLMAP_TILE_CHA : STALLMAP_TILE_DISABLED;
        tile->cha = capid6 & bit ? __builtin_popcountll(capid6 & (bit - 1)) : UNKNOWN;
    }
    if (capid6 & ~drawn)
        return fail(error, EINVAL, "CAPID6 0x%08" PRIx64 " has bit %d set, and the die has no such tile",
                    capid6, __builtin_ctzll(capid6 & ~drawn));
    return 0;
}

/* The counts and CPUs that the die already has move to the new tiles. */
static int carry_over(const struct die *die, struct die *placed, struct stallmap_error *error)
{
    if (die->tiles.count && die_cha_count(die) != die_cha_count(placed))
        return fail(error, EINVAL, "the layout has %zu CHAs, but socket %d has %zu", die_cha_count(placed),
                    die->socket, die_cha_count(die));
    VEC_EACH (old, &die->tiles) {
        struct tile *tile = old->kind == STALLMAP_TILE_CHA ? die_cha(placed, old->cha) : NULL;
        if (old->kind == STALLMAP_TILE_CHA && !tile)
            return fail(error, EINVAL, "the layout has no place for CHA %d of socket %d", old->cha,
                        die->socket);
        if (tile) {
            memcpy(tile->counts, old->counts, sizeof tile->counts);
            tile->cpu = old->cpu == UNKNOWN ? tile->cpu : old->cpu;
        }
    }
    return 0;
}

static int place(struct die *die, const struct mesh_layout *layout, struct stallmap_error *error)
{
    if (layout->by_capid && !die->capid6)
        return fail(error, EINVAL, "the grid has CAPID bits, so give --capid6, or run as root");
    AUTO_VEC tile_list tiles = {0};
    VEC_EACH (tile, &layout->die.tiles) {
        struct tile fresh = tile_new(tile->kind, tile->row, tile->column, tile->cha);
        fresh.cpu = tile->cpu;
        if (!vec_push(&tiles, fresh))
            return fail_memory(error);
    }
    if (layout->by_capid)
        TRY(number_tiles(&tiles, die->capid6, error));
    struct die placed = layout->die;
    placed.socket = die->socket;
    placed.cpu = die->cpu;
    placed.capid6 = die->capid6 ? die->capid6 : placed.capid6;
    placed.tiles = tiles;
    TRY(carry_over(die, &placed, error));
    tiles = die->tiles; /* to be freed in place of the new ones */
    *die = placed;
    die_calibrate(die);
    return 0;
}

static int place_from_file(struct layout_search *search, struct die *die)
{
    struct stallmap_mesh *mesh = search->mesh;
    size_t earlier = 0; /* dies of the same package */
    for (const struct die *other = mesh->dies.items; other < die; other++)
        earlier += other->socket == die->socket;
    VEC_EACH (layout, &search->layouts) {
        if (!layout->for_any_socket && (layout->die.socket != die->socket || earlier--))
            continue;
        /* Each socket has its own disabled tiles, so numbered tiles describe just one. */
        if (layout->for_any_socket && !layout->by_capid && die != mesh->dies.items)
            break;
        struct stallmap_error cause;
        int status = place(die, layout, &cause);
        return status ? fail(search->error, -status, "%s: %s", search->name, cause.message) : 0;
    }
    if (!die->tiles.count)
        return fail(search->error, EINVAL, "%s has no grid for socket %d: begin one with \"socket %d\"",
                    search->name, die->socket, die->socket);
    return mesh_note(mesh, search->error,
                     "The layout file has no grid for socket %d: begin one with \"socket %d\".", die->socket,
                     die->socket);
}

/* The smaller dies have the same model number, and their layouts are not known for certain. */
static int place_built_in(struct layout_search *search, struct die *die)
{
    struct stallmap_mesh *mesh = search->mesh;
    bool may_be_smaller = __builtin_popcountll(die->capid6) <= LARGEST_SMALLER_DIE;
    if (!die->capid6)
        return mesh_note(mesh, search->error, "%s, so the layout is unknown. Give --capid6 or --layout-file.",
                         search->unreadable ? "Only root may read CAPID6" : "CAPID6 was not found");
    if (may_be_smaller && !search->capid_given)
        return mesh_note(
            mesh, search->error,
            "With 18 CHAs or fewer, socket %d may be a smaller die than the one that is built in. "
            "If you know that it has 28 tiles, give its CAPID6, 0x%08" PRIx64 ", to --capid6.",
            die->socket, die->capid6);
    struct stallmap_error cause;
    int status = place(die, search->layouts.items, &cause);
    if (status < 0 && search->capid_given)
        return fail(search->error, -status, "%s", cause.message);
    if (status < 0)
        return mesh_note(mesh, search->error, "CAPID6 0x%08" PRIx64 " is not used: %s.", die->capid6,
                         cause.message);
    return may_be_smaller
               ? mesh_note(mesh, search->error,
                           "This is the 28-tile die; a part with 18 CHAs or fewer may have a smaller one.")
               : 0;
}

static int layouts_from_saved(const char *text, const char *path, layout_list *layouts,
                              struct stallmap_error *error)
{
    struct stallmap_mesh saved = {0};
    int status = mesh_parse_saved(&saved, text, path, error);
    VEC_EACH (die, &saved.dies) {
        if (status == 0 && !vec_push(layouts, (struct mesh_layout){.die = *die}))
            status = fail_memory(error);
        if (status == 0)
            die->tiles = (tile_list){0};
    }
    dies_free(&saved.dies);
    vec_free(&saved.notes);
    arena_free(&saved.strings);
    return status;
}

static int read_layouts(struct layout_search *search)
{
    if (!search->name)
        return layouts_parse(skylake_xcc, "", &search->layouts, search->error);
    AUTO_FREE char *text = NULL;
    TRY(read_text_file(search->name, &text, search->error));
    return text[strspn(text, " \t\r\n")] == '{'
               ? layouts_from_saved(text, search->name, &search->layouts, search->error)
               : layouts_parse(text, search->name, &search->layouts, search->error);
}

static int arrange(struct layout_search *search, const char *capid6)
{
    struct stallmap_mesh *mesh = search->mesh;
    struct stallmap_error *error = search->error;
    bool built_in = platform_uncore(&mesh->cpu) == UNCORE_SKX;
    if (!built_in && !search->name && (capid6 || !mesh->dies.count))
        return fail(error, ENODEV,
                    "only the die of Skylake-SP and Cascade Lake (--cpu GenuineIntel-6-55-4) is built in; "
                    "for %s give --layout-file",
                    mesh->cpu.id);
    if (!built_in && !search->name)
        return mesh_note(mesh, error, "The layout of this die is not known. Give --layout-file to draw it.");
    TRY(read_layouts(search));
    if (capid6)
        TRY(take_capids(mesh, capid6, error));
    else if (mesh->on_machine)
        read_capids(search);
    if (!mesh->dies.count && !search->name)
        return fail(
            error, EINVAL,
            "each part has its own disabled tiles: give --capid6, which is 0x0fffffff for a full die");
    if (!mesh->dies.count)
        VEC_EACH (layout, &search->layouts)
            TRY(add_empty_die(mesh, layout->die.socket, error));
    VEC_EACH (die, &mesh->dies)
        TRY(search->name ? place_from_file(search, die) : place_built_in(search, die));
    return 0;
}

int mesh_arrange(struct stallmap_mesh *mesh, const char *capid6, const char *layout_file,
                 struct stallmap_error *error)
{
    struct layout_search search = {.mesh = mesh, .name = layout_file, .capid_given = capid6, .error = error};
    int status = arrange(&search, capid6);
    layouts_free(&search.layouts);
    return status;
}
