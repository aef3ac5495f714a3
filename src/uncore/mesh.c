/* Finds a machine's CHAs, and counts on them. */
#include "uncore/mesh.h"

#include "base/sized.h"

#include <math.h>

static int add_machine_die(struct stallmap_mesh *mesh, int cpu, const struct resolved_event *clock,
                           struct stallmap_error *error)
{
    if (mesh->dies.count == MOST_DIES || clock->parts.count > MOST_CHAS)
        return fail(error, E2BIG, "the machine has over %d dies or %d CHAs", MOST_DIES, MOST_CHAS);
    if (!vec_push(&mesh->dies, (struct die){.socket = socket_of_cpu(mesh->machine, cpu), .cpu = cpu}))
        return fail_memory(error);
    tile_list *tiles = &mesh->dies.items[mesh->dies.count - 1].tiles;
    VEC_EACH (part, &clock->parts)
        if (!vec_push(tiles, tile_new(STALLMAP_TILE_CHA, UNKNOWN, UNKNOWN, box_number(part->pmu))))
            return fail_memory(error);
    return 0;
}

/* A CHA's PMU serves that CHA on every die, and lists a CPU for each. */
static int find_machine_dies(struct stallmap_mesh *mesh, const char *const *catalogs,
                             struct stallmap_error *error)
{
    TRY(boxes_open(&mesh->boxes, mesh->machine, catalogs, error));
    mesh->cpu = *events_cpu(mesh->boxes.names);
    int status = boxes_try(&mesh->boxes, "uncore_cha/config=0/", error);
    if (status <= 0)
        return status;
    const struct resolved_event *clock = mesh->boxes.events.items;
    VEC_EACH (cpu, clock->parts.items[0].cpus)
        TRY(add_machine_die(mesh, *cpu, clock, error));
    event_list_truncate(&mesh->boxes.events, 0);
    mesh->on_machine = true;
    return 0;
}

static int fail_without_counters(const struct stallmap_mesh *mesh, struct stallmap_error *error)
{
    return fail(error, ENODEV,
                "this machine (%s) shows no CHA counters: they take an Intel Xeon from Skylake-SP on, "
                "outside a virtual machine; `mesh --latency`, `mesh --load` and "
                "`mesh --layout --cpu ID --capid6 HEX` work without them",
                mesh->cpu.id);
}

static int load(struct stallmap_mesh *mesh, const struct stallmap_mesh_options *options,
                struct stallmap_error *error)
{
    AUTO_FREE char *text = NULL;
    TRY(read_text_file(options->saved_file, &text, error));
    TRY(mesh_parse_saved(mesh, text, options->saved_file, error));
    if (!options->capid6 && !options->layout_file)
        return 0;
    /* Those about a missing layout no longer hold. */
    size_t kept = 0;
    VEC_EACH (note, &mesh->notes)
        if (!strstr(*note, "layout") && !strstr(*note, "CAPID6"))
            mesh->notes.items[kept++] = *note;
    mesh->notes.count = kept;
    return mesh_arrange(mesh, options->capid6, options->layout_file, error);
}

static int prepare(struct stallmap_mesh *mesh, const struct stallmap_mesh_options *options,
                   struct stallmap_error *error)
{
    mesh->machine = options->machine;
    mesh->no_heat = options->no_heat;
    mesh->rings = options->rings ? options->rings : 1 << STALLMAP_RING_BL;
    if (options->events && !(mesh->more_events = arena_string(&mesh->strings, options->events)))
        return fail_memory(error);
    if (options->saved_file)
        return load(mesh, options, error);
    TRY(options->cpu ? cpu_identity_parse(options->cpu, &mesh->cpu, error)
                     : find_machine_dies(mesh, options->catalogs, error));
    if (!mesh->on_machine && !options->cpu && !options->capid6 && !options->layout_file)
        return fail_without_counters(mesh, error);
    return mesh_arrange(mesh, options->capid6, options->layout_file, error);
}

int stallmap_mesh_open(const struct stallmap_mesh_options *options, struct stallmap_mesh **result,
                       struct stallmap_error *error)
{
    struct stallmap_mesh_options chosen;
    TRY(sized_read(&chosen, sizeof chosen, options, error));
    struct stallmap_mesh *mesh = calloc(1, sizeof *mesh);
    int status = mesh ? prepare(mesh, &chosen, error) : fail_memory(error);
    if (status < 0)
        stallmap_mesh_close(mesh);
    else
        *result = mesh;
    return status;
}

void stallmap_mesh_close(struct stallmap_mesh *mesh)
{
    if (!mesh)
        return;
    boxes_free(&mesh->boxes);
    dies_free(&mesh->dies);
    vec_free(&mesh->notes);
    arena_free(&mesh->strings);
    free(mesh);
}

static int assign_measures(struct stallmap_mesh *mesh, struct stallmap_error *error)
{
    if (mesh->boxes.events.count > MOST_MEASURES)
        return fail(error, E2BIG, "the mesh takes %d events at most", MOST_MEASURES);
    for (size_t i = 0; i < mesh->boxes.events.count; i++) {
        const struct resolved_event *event = &mesh->boxes.events.items[i];
        if (event->missing)
            return fail(error, ENODEV, "'%s': %s", event->name, event->missing);
        if (!event->parts.count || !starts_with(event->parts.items[0].pmu, "uncore_cha"))
            return fail(error, EINVAL, "'%s' is not an event of the CHAs; `stallmap list mesh` shows those",
                        event->name);
        int measure = mesh_measure(mesh, event->name, error);
        TRY(measure);
        mesh->measure_of_event[i] = (size_t)measure;
        if (event->note)
            TRY(mesh_note(mesh, error, "%s: %s.", measure < LLC_LOOKUPS ? "Traffic" : event->name,
                          event->note));
    }
    return 0;
}

/* A ring's four directions fill a CHA, and must be counted at the same time to be compared. */
static int plan_ring(struct stallmap_mesh *mesh, size_t ring, struct stallmap_error *error)
{
    char group[128];
    const char *const *names = fixed_measures + ring * DIRECTIONS;
    snprintf(group, sizeof group, "{%s,%s,%s,%s}", names[UP], names[DOWN], names[LEFT], names[RIGHT]);
    int status = boxes_try(&mesh->boxes, group, error);
    return status
               ? status
               : mesh_note(mesh, error, "No events are known for the %.2s ring of this CPU.", names[UP] + 3);
}

/* In one group, the rest take as few turns as their filters allow. */
static int plan_slices(struct stallmap_mesh *mesh, struct stallmap_error *error)
{
    const char *members = "";
    for (size_t measure = LLC_LOOKUPS; members && !mesh->no_heat && measure < FIXED_MEASURES; measure++) {
        size_t before = mesh->boxes.events.count;
        int status = boxes_try(&mesh->boxes, fixed_measures[measure], error);
        event_list_truncate(&mesh->boxes.events, before);
        TRY(status ? status
                   : mesh_note(mesh, error, "%s is not known for this CPU.", fixed_measures[measure]));
        if (status)
            members = arena_format(&mesh->strings, "%s,%s", members, fixed_measures[measure]);
    }
    bool join = mesh->more_events && !strchr(mesh->more_events, '{');
    if (members && join)
        members = arena_format(&mesh->strings, "%s,%s", members, mesh->more_events);
    const char *group = members && *members ? arena_format(&mesh->strings, "{%s}", members + 1) : members;
    if (!group)
        return fail_memory(error);
    if (*group)
        TRY(events_resolve(mesh->boxes.names, group, &mesh->boxes.events, error));
    return mesh->more_events && !join
               ? events_resolve(mesh->boxes.names, mesh->more_events, &mesh->boxes.events, error)
               : 0;
}

int mesh_check_countable(const struct stallmap_mesh *mesh, struct stallmap_error *error)
{
    if (!mesh->on_machine)
        return mesh->boxes.names
                   ? fail_without_counters(mesh, error)
                   : fail(error, ENODEV, "a die that is only described or saved cannot be counted");
    return mesh->boxes.started ? fail(error, EBUSY, "the counters are already open") : 0;
}

int mesh_plan(struct stallmap_mesh *mesh, bool data_ring_only, struct stallmap_error *error)
{
    TRY(mesh_check_countable(mesh, error));
    event_list_truncate(&mesh->boxes.events, 0);
    for (size_t ring = 0; ring < RINGS; ring++)
        if (data_ring_only ? ring == STALLMAP_RING_BL : mesh->rings >> ring & 1)
            TRY(plan_ring(mesh, ring, error));
    if (!data_ring_only)
        TRY(plan_slices(mesh, error));
    if (!mesh->boxes.events.count)
        return fail(error, ENODEV, "no CHA events are known for the CPU %s; name some with -e", mesh->cpu.id);
    return assign_measures(mesh, error);
}

int stallmap_mesh_start(struct stallmap_mesh *mesh, struct stallmap_error *error)
{
    TRY(mesh_plan(mesh, false, error));
    return boxes_start(&mesh->boxes, error);
}

int stallmap_mesh_write_plan(struct stallmap_mesh *mesh, enum stallmap_format format, FILE *out,
                             struct stallmap_error *error)
{
    TRY(mesh_plan(mesh, false, error));
    return boxes_write_plan(&mesh->boxes, format, out, error);
}

int stallmap_mesh_read(struct stallmap_mesh *mesh, bool since_start, struct stallmap_error *error)
{
    TRY(boxes_read(&mesh->boxes, since_start, error));
    mesh->seconds = mesh->boxes.seconds;
    mesh->estimated = false;
    VEC_EACH (die, &mesh->dies) {
        VEC_EACH (count, &mesh->boxes.counts) {
            struct tile *tile = count->cpu == die->cpu ? die_cha(die, box_number(count->pmu)) : NULL;
            if (tile)
                tile->counts[mesh->measure_of_event[count->event]] = count->value;
            mesh->estimated |= count->estimated;
        }
        die_calibrate(die);
    }
    return 0;
}

bool stallmap_mesh_tile(const struct stallmap_mesh *mesh, size_t index, struct stallmap_tile *result)
{
    const struct die *die = mesh->dies.items;
    for (; die < mesh->dies.items + mesh->dies.count && index >= die->tiles.count; die++)
        index -= die->tiles.count;
    if (die == mesh->dies.items + mesh->dies.count)
        return false;
    const struct tile *tile = &die->tiles.items[index];
    struct stallmap_tile ours = {.die = (size_t)(die - mesh->dies.items),
                                 .socket = die->socket,
                                 .row = tile->row,
                                 .column = tile->column,
                                 .kind = tile->kind,
                                 .cha = tile->cha,
                                 .cpu = tile->cpu,
                                 .seconds = mesh->seconds > 0 ? mesh->seconds : NAN,
                                 .llc_lookups = tile->counts[LLC_LOOKUPS],
                                 .snoop_filter_evictions = tile->counts[SF_EVICTIONS]};
    for (unsigned ring = 0; ring < RINGS; ring++)
        for (enum direction direction = UP; direction < DIRECTIONS; direction++)
            ours.traffic[ring][direction] = tile_traffic(die, tile, ring, direction);
    sized_write(result, &ours, sizeof ours);
    return true;
}
