/* What a perf.data file says about its events and its machine. A file keeps that in sections around the
 * records; a pipe sends it as records. */
#ifndef IMPORT_PERF_HEADER_H
#define IMPORT_PERF_HEADER_H

#include "base/intern.h"
#include "binary/kernel_symbols.h"
#include "import/import.h"
#include "import/perf_stream.h"
#include "machine/cpu.h"

struct perf_file_event {
    struct perf_event_attr attr;
    const char *name;         /* NULL if the file has none */
    const char *sampler_name; /* the same for events whose samples can be added */
    enum stallmap_method method;
    bool fetches; /* IBS */
    uint64_t samples;
};

struct perf_header {
    uint64_t data_start, data_end; /* the end is within the file */
    bool is_directory;
    bool unfinished;      /* perf was killed before it wrote the size of the data */
    bool cut;             /* the file is shorter than its header says */
    uint64_t bad_feature; /* the offset of a description that could not be read, or 0 */
    VEC(struct perf_file_event) events;
    struct table event_ids, build_ids;
    uint64_t last_id; /* the latest look-up, since one event's samples come in long runs */
    size_t last_event;

    enum architecture architecture;
    struct cpu_identity cpu;
    const char *host, *command;
    uint32_t ibs_op_type, ibs_fetch_type, spe_type; /* 0 if the machine had none */
    struct kernel_symbols kernel;
    struct cache_sizes caches;
    id_list cpu_nodes;
    size_t cpus_placed; /* bounds the work that overlapping lists can cause */
    struct intern_pool strings;
};

/* Free the header after a failure too. */
int perf_header_read(const struct input_file *file, struct perf_header *header, struct stallmap_error *error);
void perf_header_free(struct perf_header *header);

/* Takes in a pipe's ATTR, FEATURE or BUILD_ID record. */
int perf_header_add(struct perf_header *header, const struct input_file *file,
                    const struct stream_record *record, struct stallmap_error *error);

/* The event that wrote a kernel record; NULL if its id is unknown. There must be at least one event. */
struct perf_file_event *perf_header_event_of(struct perf_header *header, const struct stream_record *record);

/* Sets each event's method, once the descriptions have been read. The result lasts as long as the header. */
int perf_header_describe(struct perf_header *header, struct import_info *info, struct stallmap_error *error);

/* In perf_features.c. */

enum { FEATURE_BUILD_IDS = 2, FEATURE_DIRECTORY = 24, FEATURE_LIMIT = 256 };

bool perf_feature_wanted(uint64_t feature);
/* A description that makes no sense is noted in `bad_feature`; the result is 0 or -ENOMEM. */
int perf_feature_read(struct perf_header *header, uint64_t feature, struct cursor body, uint64_t offset,
                      struct stallmap_error *error);

struct perf_build_id {
    uint64_t path_hash;
    const char *path;
    uint8_t size, bytes[BUILD_ID_MAX];
};

#define KERNEL_PATH "[kernel.kallsyms]"

/* Gives the mapping its file's build id, if it lacks one and the header has it. */
void perf_header_identify(const struct perf_header *header, struct mapping_event *map);

#endif
