/* scatter FILE COUNT: writes a recording of that many samples, drawn at random from 16 threads, 2,000
 * instructions and 200 arrays of 256 MiB, so that hardly any cache line comes twice. */
#include "binary/type.h"
#include "format/writer.h"

#include <stdlib.h>

enum { THREADS = 16, INSTRUCTIONS = 2000, OBJECTS = 200, FIELDS = 8, EXTENT = 256 << 20 };

static struct writer *writer;
static struct stallmap_error error;

static void check(int status)
{
    if (status < 0) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static void add(enum entry_kind kind, const void *body)
{
    check(writer_add(writer, kind, body, &error));
}

static uint32_t below(uint32_t limit)
{
    static uint64_t state;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((state >> 32) * limit >> 32);
}

static void define_all(void)
{
    add(ENTRY_RUN, &(struct run_entry){.method = STALLMAP_METHOD_TIMER, .frequency = 1000});
    for (uint32_t id = 1; id <= THREADS; id++)
        add(ENTRY_THREAD, &(struct thread_entry){id, 1, id, "worker"});
    for (uint32_t id = 1; id <= INSTRUCTIONS; id++) {
        struct frame frame = {.function = "work", .file = "work.c", .line = id};
        add(ENTRY_CODE, &(struct code_entry){
                            .id = id, .module = "work", .offset = id, .frames = &frame, .frame_count = 1});
    }
    static const char *const names[FIELDS] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    struct member_entry members[FIELDS];
    for (size_t i = 0; i < FIELDS; i++)
        members[i] = (struct member_entry){.name = names[i], .type = 1, .offset = 8 * i};
    add(ENTRY_TYPE, &(struct type_entry){.id = 1, .name = "long", .size = 8});
    add(ENTRY_TYPE,
        &(struct type_entry){2, TYPE_STRUCT, "struct row", 64, .members = members, .member_count = FIELDS});
    add(ENTRY_VARIABLE, &(struct variable_entry){.id = 1, .type = 2});
    for (uint32_t id = 1; id <= OBJECTS; id++) {
        struct frame frame = {.function = "load", .file = "load.c", .line = id};
        add(ENTRY_OBJECT,
            &(struct object_entry){
                .id = id, .kind = STALLMAP_OBJECT_HEAP, .named = true, .site = &frame, .site_count = 1});
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    check(writer_open(argv[1], false, &writer, &error));
    define_all();
    for (uint64_t n = 1, count = strtoull(argv[2], NULL, 10); n <= count; n++) {
        uint32_t code = below(INSTRUCTIONS), object = code % OBJECTS + 1, thread = below(THREADS);
        uint64_t offset = below(EXTENT / 64) * 64 + code / OBJECTS % FIELDS * 8;
        add(ENTRY_SAMPLE, &(struct sample_entry){
                              .time = n * 1000000 / THREADS + below(10000),
                              .thread = thread + 1,
                              .cpu = thread,
                              .code = code + 1,
                              .finding = FINDING_EXACT,
                              .flags = code % 4 ? STALLMAP_SAMPLE_READ : STALLMAP_SAMPLE_WRITE,
                              .size = 8,
                              .place = {.address = 0x7f0000000000 + (uint64_t)object * EXTENT + offset,
                                        .offset = offset,
                                        .extent = EXTENT,
                                        .object = object,
                                        .variable = 1},
                          });
    }
    add(ENTRY_TOTALS, &(struct totals_entry){.final = true});
    check(writer_flush(writer, &error));
    writer_close(writer);
    return 0;
}
