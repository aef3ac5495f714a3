#include "process/heap.h"
#include "unit/unit.h"

#include <stdlib.h>
#include <string.h>

enum { SPACE = 1 << 17, BASE = 0x10000 };

/* The same rules, on an array that has a block's size and chain at its address. */
struct model {
    struct heap *heap;
    struct {
        uint32_t size, chain;
    } starts[SPACE + 4096];
};

enum { LARGEST = 2000 };

static int model_find(const struct model *model, int address)
{
    for (int start = address; start >= 0 && start > address - LARGEST; start--)
        if (model->starts[start].size)
            return address - start < (int)model->starts[start].size ? start : -1;
    return -1;
}

static void model_clear(struct model *model, int address, int size, bool keep_rest)
{
    int last = model_find(model, address + size - 1), first = model_find(model, address);
    int rest = last < 0 ? 0 : last + (int)model->starts[last].size - (address + size);
    if (keep_rest && rest) {
        model->starts[address + size].size = (uint32_t)rest;
        model->starts[address + size].chain = model->starts[last].chain;
    }
    if (first >= 0)
        model->starts[first].size = (uint32_t)(address - first);
    memset(&model->starts[address], 0, (size_t)size * sizeof model->starts[0]);
}

static void check_address(const struct model *model, int address)
{
    struct heap_block block;
    int start = model_find(model, address);
    assert_int_equal(heap_find(model->heap, BASE + (uint64_t)address, &block), start >= 0);
    if (start >= 0) {
        assert_int_equal(block.address, BASE + start);
        assert_int_equal(block.size, model->starts[start].size);
        assert_int_equal(block.chain, model->starts[start].chain);
    }
}

static void change_at_random(struct model *model, uint64_t *seed, bool shrinking)
{
    static int address;
    address = (random_below(seed, 3) ? address + (int)random_below(seed, 60) + SPACE - 25
                                     : (int)random_below(seed, SPACE)) %
              SPACE;
    int size = 1 + (int)random_below(seed, random_below(seed, shrinking ? 5 : 2000) ? 8 : LARGEST - 1);
    uint64_t action = random_below(seed, shrinking ? 3 : 20);
    if (action == 0) {
        assert_true(heap_clear_range(model->heap, BASE + (uint64_t)address, (uint64_t)size));
        model_clear(model, address, size, true);
    } else if (action == 1) {
        assert_true(heap_remove(model->heap, BASE + (uint64_t)address, &(struct heap_block){0}));
        model->starts[address].size = 0;
    } else {
        uint32_t chain = (uint32_t)random_below(seed, 1 << 22);
        assert_true(
            heap_add(model->heap, (struct heap_block){BASE + (uint64_t)address, (uint64_t)size, chain, 0}));
        model_clear(model, address, size, false);
        model->starts[address].size = (uint32_t)size;
        model->starts[address].chain = chain;
    }
}

static void heaps_and_their_copies_follow_the_model(void **unused)
{
    (void)unused;
    static struct model models[2];
    uint64_t seed = 1;
    models[0].heap = heap_new();
    models[1].heap = heap_new();
    for (int round = 0; round < 8; round++) {
        for (int step = 0; step < 30000; step++) {
            struct model *model = &models[random_below(&seed, 2)];
            change_at_random(model, &seed, round % 4 == 3 && step < 6000);
            check_address(model, (int)random_below(&seed, SPACE));
        }
        for (int address = 0; address < SPACE; address += 3)
            check_address(&models[round % 2], address);
        heap_free(models[round % 2].heap);
        models[round % 2] = models[1 - round % 2];
        models[round % 2].heap = heap_copy(models[1 - round % 2].heap);
    }
    heap_free(models[0].heap);
    heap_free(models[1].heap);
}

static void a_heap_can_grow_either_way_and_be_emptied(void **unused)
{
    (void)unused;
    struct heap *heap = heap_new();
    struct heap_block block;
    const uint64_t middle = UINT64_C(1) << 40, count = 150000;
    for (uint64_t i = 1; i <= count; i++) {
        assert_true(heap_add(heap, (struct heap_block){middle + 32 * i, 24, (uint32_t)i, 0}));
        assert_true(heap_add(heap, (struct heap_block){middle - 32 * i, 24, (uint32_t)i, 0}));
    }
    for (uint64_t i = 1; i <= count; i++) {
        assert_true(heap_find(heap, middle - 32 * i + 23, &block) && block.chain == i);
        assert_false(heap_find(heap, middle + 32 * i + 24, &block));
    }
    assert_true(heap_clear_range(heap, 0, UINT64_MAX));
    assert_false(heap_find(heap, middle + 32, &block));
    assert_true(heap_add(heap, (struct heap_block){middle, UINT64_C(300) << 30, 7, 0}));
    assert_true(heap_find(heap, middle + (UINT64_C(299) << 30), &block));
    assert_int_equal(block.size, UINT64_C(300) << 30);
    heap_free(heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heaps_and_their_copies_follow_the_model),
        cmocka_unit_test(a_heap_can_grow_either_way_and_be_emptied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
