/* Any bytes decode to the same samples whether they come whole or in pieces. */
#include "base/table.h"
#include "base/util.h"
#include "fuzz.h"
#include "sample/formats/spe.h"

static uint64_t digest(const uint8_t *data, size_t size, size_t piece_size)
{
    static const uint64_t cores[] = {0, 0x410fd0c0, 0xc00fac40};
    struct spe_decoder decoder = {0};
    uint64_t sum = 0;
    for (size_t at = 0; at < size; at += piece_size) {
        struct cursor piece = cursor_over(data + at, MIN(piece_size, size - at));
        for (const struct spe_record *record; (record = spe_next(&decoder, &piece));) {
            struct stallmap_sample sample = {.time = sum, .period = record->present};
            spe_apply(record, cores[size % COUNT_OF(cores)], &sample);
            FUZZ_CHECK(stallmap_level_name(sample.level) && stallmap_tlb_name(sample.tlb));
            sum = hash_bytes(&sample, sizeof sample);
        }
        FUZZ_CHECK(!piece.left && !piece.overrun);
    }
    return sum + decoder.damaged;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FUZZ_CHECK(digest(data, size, size) == digest(data, size, 1 + size % 11));
    return 0;
}
