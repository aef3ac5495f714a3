/* Which experiments a profile calls for, on made-up recordings of a machine with two nodes. */
#include "unit.h"

#include "analyze/proposals.h"
#include "format/writer.h"

struct made_up_object {
    const char *name;
    uint64_t size;
    uint32_t home, readers; /* the node that holds it, and a bit for each that reads it */
    bool lacks_origin;
};

static void add(struct writer *writer, enum entry_kind kind, const void *body)
{
    assert_int_equal(writer_add(writer, kind, body, NULL), 0);
}

static void add_object(struct writer *writer, uint32_t id, const struct made_up_object *object)
{
    add(writer, ENTRY_OBJECT,
        &(struct object_entry){
            .id = id, .kind = STALLMAP_OBJECT_GLOBAL, .name = object->name, .named = true});
    if (!object->lacks_origin)
        add(writer, ENTRY_ORIGIN, &(struct origin_entry){id, &(struct linked_place){"m", id << 24}, 1});
    uint64_t seed = id;
    for (uint32_t i = 0; i < 400; i++) {
        uint32_t node = object->readers == 3 ? i % 2 : object->readers / 2;
        uint64_t offset = random_below(&seed, object->size / 8) * 8;
        add(writer, ENTRY_SAMPLE,
            &(struct sample_entry){.time = id * SECOND + i * MILLISECOND,
                                   .thread = 1 + node,
                                   .cpu = node,
                                   .code = 1,
                                   .finding = FINDING_EXACT,
                                   .size = 8,
                                   .flags = STALLMAP_SAMPLE_READ,
                                   .place = {.address = (id << 28) + offset,
                                             .offset = offset,
                                             .extent = object->size,
                                             .object = id,
                                             .node = object->home + 1}});
    }
}

/* `expected` is such as "bind a to 0; huge-pages a b; ". `others` more samples have only the `finding`. */
static void assert_proposed_among(const struct made_up_object *objects, uint32_t others, enum finding finding,
                                  const char *expected)
{
    char path[] = "/tmp/stallmap-XXXXXX", text[256] = "";
    close(mkstemp(path));
    struct writer *writer;
    assert_int_equal(writer_open(path, false, &writer, NULL), 0);
    add(writer, ENTRY_RUN,
        &(struct run_entry){.method = STALLMAP_METHOD_TIMER,
                            .frequency = 1000,
                            .nodes = (struct node_entry[]){{0, "0"}, {1, "1"}},
                            .node_count = 2});
    add(writer, ENTRY_CODE,
        &(struct code_entry){
            .id = 1, .module = "m", .frames = &(struct frame){.function = "f"}, .frame_count = 1});
    for (uint32_t id = 1; id <= 2; id++)
        add(writer, ENTRY_THREAD, &(struct thread_entry){id, 1, id, "t"});
    for (uint32_t i = 0; objects[i].name; i++)
        add_object(writer, i + 1, &objects[i]);
    for (uint32_t i = 0; i < others; i++)
        add(writer, ENTRY_SAMPLE,
            &(struct sample_entry){
                .time = 10 * SECOND + i * MILLISECOND, .thread = 1, .code = 1, .finding = finding});
    assert_int_equal(writer_flush(writer, NULL), 0);
    writer_close(writer);
    struct stallmap_profile *profile;
    assert_int_equal(stallmap_profile_new(NULL, &profile, NULL), 0);
    assert_int_equal(stallmap_profile_add_file(profile, path, NULL), 0);
    unlink(path);
    assert_int_equal(stallmap_profile_finish(profile, NULL), 0);
    struct proposals proposals;
    propose_experiments(profile, &proposals);
    FILE *out = fmemopen(text, sizeof text, "w");
    for (const struct proposal *each = proposals.items; each < proposals.items + proposals.count; each++) {
        fputs(stallmap_remedy_name(each->remedy), out);
        for (size_t i = 0; i < each->object_count; i++)
            fprintf(out, " %s", each->objects[i]->name);
        if (each->remedy == STALLMAP_REMEDY_BIND)
            fprintf(out, " to %u", reading_node(profile, each->objects[0]));
        fputs("; ", out);
    }
    fclose(out);
    stallmap_profile_free(profile);
    assert_string_equal(text, expected);
}

static void assert_proposed(const struct made_up_object *objects, const char *expected)
{
    assert_proposed_among(objects, 0, FINDING_NO_ACCESS, expected);
}

static void remote_data_is_bound_to_its_reader_or_interleaved(void **state)
{
    (void)state;
    assert_proposed((struct made_up_object[]){{"far", 1 << 20, 0, 2, false},
                                              {"near", 1 << 20, 0, 1, false},
                                              {"both", 1 << 20, 1, 3, false},
                                              {0}},
                    "bind far to 1; interleave both; ");
}

/* The remote objects have 3% and 1.5% of the time, which is too little if the rest is known to be computing.
 */
static void remote_data_is_tried_when_most_samples_lack_an_address(void **state)
{
    (void)state;
    struct made_up_object objects[] = {{"far", 1 << 20, 1, 1, false}, {"both", 1 << 20, 1, 3, false}, {0}};
    assert_proposed_among(objects, 12000, FINDING_IN_DOUBT, "bind far to 0; interleave both; ");
    assert_proposed_among(objects, 12000, FINDING_NO_ACCESS, "");
}

static void huge_pages_are_tried_on_all_large_objects_and_on_each(void **state)
{
    (void)state;
    assert_proposed((struct made_up_object[]){{"a", 8 << 20, 0, 1, false},
                                              {"b", 8 << 20, 0, 1, false},
                                              {"small", 1 << 20, 0, 1, false},
                                              {"imported", 8 << 20, 0, 1, true},
                                              {0}},
                    "huge-pages a b; huge-pages a; huge-pages b; ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(remote_data_is_bound_to_its_reader_or_interleaved),
        cmocka_unit_test(remote_data_is_tried_when_most_samples_lack_an_address),
        cmocka_unit_test(huge_pages_are_tried_on_all_large_objects_and_on_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
