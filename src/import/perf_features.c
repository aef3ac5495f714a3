/* The optional descriptions of a perf.data file, which perf calls features. */
#include "import/perf_header.h"

#include <limits.h>

#define MOST_CPUS 65536

/* Each reader leaves `body` overrun if it makes no sense, and returns false only when out of memory. */
typedef bool feature_reader(struct perf_header *header, struct cursor *body);

static const char *read_string(struct cursor *body)
{
    struct cursor padded = cursor_part(body, cursor_u32(body));
    return cursor_string(&padded);
}

static uint64_t hash_path(const char *path)
{
    return hash_bytes(path, strlen(path));
}

static bool read_build_ids(struct perf_header *header, struct cursor *body)
{
    enum { SIZE_IS_GIVEN = 1 << 15 };
    while (body->left) {
        uint16_t misc = (uint16_t)(cursor_number(body, 6) >> 32);
        struct cursor record = cursor_part(body, cursor_u16(body) - sizeof(struct perf_event_header));
        cursor_bytes(&record, 4); /* the pid of a virtual machine */
        const uint8_t *id = cursor_bytes(&record, BUILD_ID_MAX + 4);
        const char *path = cursor_string(&record);
        body->overrun |= record.overrun;
        if (!record.overrun && strcmp(path, KERNEL_PATH) == 0) {
            memcpy(header->kernel.build_id, id, KERNEL_ID_SIZE);
            header->kernel.has_build_id = true;
        }
        if (record.overrun || (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
            continue;
        size_t size = misc & SIZE_IS_GIVEN ? MIN(id[BUILD_ID_MAX], BUILD_ID_MAX) : BUILD_ID_MAX;
        /* Before perf 5.11 a shorter id was padded with zeros. */
        while (!(misc & SIZE_IS_GIVEN) && size && memcmp(id + size - 4, "\0\0\0", 4) == 0)
            size -= 4;
        struct perf_build_id *row = table_get(&header->build_ids, &(uint64_t){hash_path(path)}, NULL);
        if (!row || !(row->path = intern(&header->strings, path)))
            return false;
        row->size = (uint8_t)size;
        memcpy(row->bytes, id, size);
    }
    return true;
}

void perf_header_identify(const struct perf_header *header, struct mapping_event *map)
{
    const struct perf_build_id *row = table_find(&header->build_ids, &(uint64_t){hash_path(map->path)});
    if (map->file.build_id_size || !row || strcmp(row->path, map->path) != 0)
        return;
    map->file.build_id_size = row->size;
    memcpy(map->file.build_id, row->bytes, row->size);
}

static bool read_host(struct perf_header *header, struct cursor *body)
{
    header->host = intern(&header->strings, read_string(body));
    char own[HOST_NAME_MAX + 1] = "";
    gethostname(own, sizeof own - 1);
    header->kernel.same_host = header->host && strcmp(header->host, own) == 0;
    return header->host;
}

static bool read_architecture(struct perf_header *header, struct cursor *body)
{
    const char *name = read_string(body);
    if (*name)
        header->architecture = strcmp(name, "x86_64") == 0    ? ARCHITECTURE_X86_64
                               : strcmp(name, "aarch64") == 0 ? ARCHITECTURE_ARM64
                                                              : ARCHITECTURE_OTHER;
    return true;
}

/* x86 has "GenuineIntel,6,85,4", all in decimal; Arm has the MIDR. */
static bool read_cpu_id(struct perf_header *header, struct cursor *body)
{
    const char *text = read_string(body), *rest = strchr(text, ',');
    char id[sizeof header->cpu.id];
    if (rest) {
        unsigned long numbers[3] = {0};
        int vendor_length = (int)(rest - text);
        for (size_t i = 0; i < COUNT_OF(numbers) && rest; i++, rest = strchr(rest + 1, ','))
            numbers[i] = strtoul(rest + 1, NULL, 10);
        snprintf(id, sizeof id, "%.*s-%lu-%lx-%lx", vendor_length, text, numbers[0], numbers[1], numbers[2]);
        text = id;
    }
    cpu_identity_parse(text, &header->cpu, NULL);
    return true;
}

/* Keeps what follows "--", or else all of perf's own command line. */
static bool read_command(struct perf_header *header, struct cursor *body)
{
    char command[1024] = "";
    bool separated = false;
    for (uint32_t count = cursor_u32(body); count && !body->overrun; count--) {
        const char *word = read_string(body);
        size_t used = strlen(command);
        if (!separated && strcmp(word, "--") == 0) {
            separated = true;
            command[0] = '\0';
        } else {
            snprintf(command + used, sizeof command - used, "%s%s", used ? " " : "", word);
        }
    }
    header->command = intern(&header->strings, command);
    return header->command;
}

static bool read_event_names(struct perf_header *header, struct cursor *body)
{
    uint32_t count = cursor_u32(body), attr_size = cursor_u32(body);
    for (size_t i = 0; i < MIN(count, header->events.count) && !body->overrun; i++) {
        cursor_bytes(body, attr_size);
        uint64_t id_count = cursor_u32(body);
        header->events.items[i].name = intern(&header->strings, read_string(body));
        cursor_bytes(body, 8 * id_count);
        if (!header->events.items[i].name)
            return false;
    }
    return true;
}

static bool place_cpus(id_list *cpu_nodes, const id_list *cpus, int node)
{
    VEC_EACH (cpu, cpus) {
        while (cpu_nodes->count <= (size_t)*cpu)
            if (!vec_push(cpu_nodes, -1))
                return false;
        cpu_nodes->items[*cpu] = node;
    }
    return true;
}

static bool read_nodes(struct perf_header *header, struct cursor *body)
{
    bool enough_memory = true;
    body->overrun |= header->cpus_placed > MOST_CPUS;
    for (uint32_t count = cursor_u32(body); count && !body->overrun && enough_memory; count--) {
        uint32_t node = cursor_u32(body);
        cursor_bytes(body, 16); /* its total and free memory */
        id_list cpus = {0};
        body->overrun |= id_list_parse(read_string(body), &cpus) < 0 || node >= MOST_CPUS;
        header->cpus_placed += cpus.count;
        body->overrun |= header->cpus_placed > MOST_CPUS;
        if (!body->overrun)
            enough_memory = place_cpus(&header->cpu_nodes, &cpus, (int)node);
        vec_free(&cpus);
    }
    return enough_memory;
}

static bool read_pmus(struct perf_header *header, struct cursor *body)
{
    for (uint32_t count = cursor_u32(body); count && !body->overrun; count--) {
        uint32_t type = cursor_u32(body);
        const char *name = read_string(body);
        if (strcmp(name, "ibs_op") == 0)
            header->ibs_op_type = type;
        if (strcmp(name, "ibs_fetch") == 0)
            header->ibs_fetch_type = type;
    }
    return true;
}

static bool read_caches(struct perf_header *header, struct cursor *body)
{
    struct cache_sizes *caches = &header->caches;
    uint32_t version = cursor_u32(body);
    for (uint32_t count = cursor_u32(body); version == 1 && count && !body->overrun; count--) {
        uint32_t index = cursor_u32(body) - 1, line = cursor_u32(body);
        cursor_bytes(body, 8); /* sets and ways */
        bool holds_data = strcmp(read_string(body), "Instruction") != 0;
        uint64_t kibibytes = strtoull(read_string(body), NULL, 10);
        read_string(body); /* the CPUs that share it */
        if (!holds_data || index >= COUNT_OF(caches->level) || caches->level[index] || body->overrun)
            continue;
        caches->level[index] = kibibytes << 10;
        if (index == 0 && line >= 16 && line <= 256 && powerof2(line))
            caches->line = line;
    }
    return true;
}

static feature_reader *const readers[] = {
    [FEATURE_BUILD_IDS] = read_build_ids,
    [3] = read_host,
    [6] = read_architecture,
    [9] = read_cpu_id,
    [11] = read_command,
    [12] = read_event_names,
    [14] = read_nodes,
    [16] = read_pmus,
    [20] = read_caches,
};

bool perf_feature_wanted(uint64_t feature)
{
    return feature < COUNT_OF(readers) && readers[feature];
}

int perf_feature_read(struct perf_header *header, uint64_t feature, struct cursor body, uint64_t offset,
                      struct stallmap_error *error)
{
    if (!perf_feature_wanted(feature) || !body.left)
        return 0;
    if (!readers[feature](header, &body))
        return fail_memory(error);
    if (body.overrun)
        header->bad_feature = offset;
    return 0;
}
