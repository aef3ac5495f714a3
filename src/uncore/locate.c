/* Finds each core's tile, by John McCalpin's method. While one core reads memory, data flows to it from both
 * memory controllers. A tile on the way has one busy input, and only the core's own has two. */
#include "events/platform.h"
#include "machine/tasks.h"
#include "machine/topology.h"
#include "uncore/mesh.h"

#include <math.h>
#include <pthread.h>
#include <sys/mman.h>

enum { LINE = 64, BYTES_PER_COUNT = 32, CONTROLLERS = 2, ATTEMPTS = 3 };

struct core_search {
    struct stallmap_mesh *mesh;
    struct topology topology;
    size_t probe_size;
    size_t cores, found;
    int status;
    struct stallmap_error *error;
};

/* So much larger than the caches that all but a few percent comes from DRAM. */
static size_t probe_size(const struct stallmap_machine *machine)
{
    const uint64_t largest = UINT64_C(2) << 30;
    struct cache_sizes caches = topology_caches(machine);
    uint64_t cached = caches.level[1] + caches.level[2];
    return caches.level[2] ? MIN(32 * cached, largest) : largest;
}

static void read_lines(const volatile char *array, size_t size)
{
    for (size_t offset = 0; offset < size; offset += LINE)
        (void)array[offset];
}

/* NULL unless exactly one tile has two busy inputs and none has more. */
static struct tile *meeting_point(const struct die *die, size_t probe_size)
{
    /* Evictions from the core's L2 add lesser traffic all over the die. */
    double busy = (double)probe_size / CONTROLLERS / BYTES_PER_COUNT * 8 / 9;
    struct tile *found = NULL;
    VEC_EACH (tile, &die->tiles) {
        int inputs = 0;
        for (size_t direction = 0; direction < DIRECTIONS; direction++)
            inputs += tile->counts[(size_t)STALLMAP_RING_BL * DIRECTIONS + direction] >= busy;
        if (inputs > CONTROLLERS || (inputs == CONTROLLERS && found))
            return NULL;
        found = inputs == CONTROLLERS ? tile : found;
    }
    return found;
}

static int locate_core(struct core_search *search, const struct die *die, int cpu, const char *array,
                       bool *disputed)
{
    struct tile *tile = NULL;
    for (int attempt = 0; !tile && attempt < ATTEMPTS; attempt++) {
        TRY(stallmap_mesh_read(search->mesh, false, search->error));
        read_lines(array, search->probe_size);
        TRY(stallmap_mesh_read(search->mesh, false, search->error));
        tile = meeting_point(die, search->probe_size);
    }
    if (!tile)
        return 0;
    /* A tile has one core, so a second claim shows that one of the two is wrong. */
    bool *in_doubt = &disputed[tile - die->tiles.items];
    *in_doubt |= tile->cpu != UNKNOWN;
    tile->cpu = *in_doubt ? UNKNOWN : cpu;
    return 0;
}

static bool leads_core_on(const struct topology *topology, const struct topology_cpu *cpu,
                          const struct die *die)
{
    const struct topology_cpu *counting = topology_cpu(topology, die->cpu);
    if (!counting || cpu->socket != counting->socket || cpu->die != counting->die)
        return false;
    for (const struct topology_cpu *earlier = topology->cpus.items; earlier < cpu; earlier++)
        if (earlier->socket == cpu->socket && earlier->die == cpu->die && earlier->core == cpu->core &&
            cpu->core >= 0)
            return false;
    return true;
}

static int map_array(struct core_search *search, char **array)
{
    void *mapping =
        mmap(NULL, search->probe_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return fail_errno(search->error, errno, "cannot get %zu MiB to read from", search->probe_size >> 20);
    madvise(mapping, search->probe_size, MADV_HUGEPAGE);
    *array = memset(mapping, 1, search->probe_size); /* the first touch makes it local */
    return 0;
}

static int locate_on_die(struct core_search *search, struct die *die)
{
    bool disputed[MOST_CHAS] = {0};
    char *array = NULL;
    int status = 0;
    VEC_EACH (tile, &die->tiles)
        tile->cpu = UNKNOWN;
    VEC_EACH (cpu, &search->topology.cpus) {
        if (status < 0 || !leads_core_on(&search->topology, cpu, die))
            continue;
        search->cores++;
        if (!pin_to_cpu(cpu->id))
            continue;
        status = array ? 0 : map_array(search, &array);
        if (status == 0)
            status = locate_core(search, die, cpu->id, array, disputed);
    }
    if (array)
        munmap(array, search->probe_size);
    VEC_EACH (tile, &die->tiles)
        search->found += tile->cpu != UNKNOWN;
    return status;
}

/* In a thread of its own, so that the caller's affinity stays as it is. */
static void *locate_all(void *argument)
{
    struct core_search *search = argument;
    VEC_EACH (die, &search->mesh->dies)
        if (search->status == 0)
            search->status = locate_on_die(search, die);
    return NULL;
}

static int check_machine(const struct core_search *search)
{
    const struct stallmap_mesh *mesh = search->mesh;
    size_t nodes = 0;
    VEC_EACH (node, &search->topology.nodes)
        nodes += node->cpus.count > 0;
    if (platform_uncore(&mesh->cpu) != UNCORE_SKX)
        return fail(
            search->error, ENODEV,
            "locating cores takes a die with two memory controllers, Skylake-SP or Cascade Lake, and not %s; "
            "a layout file can name each tile's CPU",
            mesh->cpu.id);
    if (nodes != mesh->dies.count)
        return fail(search->error, ENODEV,
                    "locating cores takes one NUMA node for each die, and there are %zu for %zu: "
                    "turn off %s in the firmware",
                    nodes, mesh->dies.count,
                    nodes > mesh->dies.count ? "sub-NUMA clustering" : "node interleaving");
    return 0;
}

static int run_search(struct core_search *search)
{
    struct stallmap_mesh *mesh = search->mesh;
    TRY(check_machine(search));
    TRY(mesh_plan(mesh, true, search->error));
    TRY(boxes_start(&mesh->boxes, search->error));
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, locate_all, search);
    if (cause)
        return fail_errno(search->error, cause, "cannot start a thread");
    pthread_join(thread, NULL);
    TRY(search->status);
    if (search->found == search->cores)
        return 0;
    return mesh_note(mesh, search->error,
                     "%zu of %zu cores were not found: their traffic was unclear, as on a busy "
                     "machine, or this process may not run on them.",
                     search->cores - search->found, search->cores);
}

int stallmap_mesh_locate(struct stallmap_mesh *mesh, struct stallmap_error *error)
{
    struct core_search search = {.mesh = mesh, .probe_size = probe_size(mesh->machine), .error = error};
    TRY(mesh_check_countable(mesh, error));
    TRY(topology_read(mesh->machine, &search.topology, error));
    int status = run_search(&search);
    topology_free(&search.topology);
    /* The last probe's counts would pass for the machine's own traffic. */
    boxes_stop(&mesh->boxes);
    mesh->seconds = 0;
    mesh->estimated = false;
    memset(mesh->measures, 0, sizeof mesh->measures);
    mesh->measure_count = 0;
    VEC_EACH (die, &mesh->dies)
        VEC_EACH (tile, &die->tiles)
            for (size_t i = 0; i < MOST_MEASURES; i++)
                tile->counts[i] = NAN;
    return status;
}
