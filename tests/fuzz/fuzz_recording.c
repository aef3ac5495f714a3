/* Checksums would stop nearly every mutation, so an input that lacks the magic is taken as the entries of one
 * block and wrapped. Whatever is accepted goes through every view. */
#include "fuzz.h"

#include "format/codec.h"

#include <zstd.h>

static struct fuzz_file as_recording(const uint8_t *data, size_t size)
{
    if (size >= strlen(RECORDING_MAGIC) && memcmp(data, RECORDING_MAGIC, strlen(RECORDING_MAGIC)) == 0)
        return fuzz_file(data, size);
    uint32_t packed;
    size_t head = RECORDING_HEADER_SIZE + sizeof packed, room = ZSTD_compressBound(size);
    AUTO_FREE uint8_t *bytes = calloc(1, head + room);
    FUZZ_CHECK(bytes);
    memcpy(bytes, RECORDING_MAGIC "\1", sizeof RECORDING_MAGIC "\1");
    packed = (uint32_t)ZSTD_compress(bytes + head, room, data, size, -5);
    memcpy(bytes + RECORDING_HEADER_SIZE, &packed, sizeof packed);
    return fuzz_file(bytes, head + packed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static FILE *nowhere;
    nowhere = nowhere ? nowhere : fopen("/dev/null", "w");
    struct stallmap_profile_options options = {.struct_size = sizeof options, .view = STALLMAP_VIEW_LINE};
    struct stallmap_profile *profile;
    FUZZ_CHECK(stallmap_profile_new(&options, &profile, NULL) == 0);
    if (stallmap_profile_add_file(profile, as_recording(data, size).path, NULL) == 0) {
        FUZZ_CHECK(stallmap_profile_finish(profile, NULL) == 0);
        struct stallmap_report_options report = {.struct_size = sizeof report, .columns = size % 2 ? 60 : 0};
        for (; stallmap_view_name(report.view); report.view++) {
            report.format = size % 3;
            FUZZ_CHECK(stallmap_profile_write(profile, &report, nowhere, NULL) == 0);
        }
        report.view = STALLMAP_VIEW_OBJECT;
        for (report.format = STALLMAP_FORMAT_HTML; report.format <= STALLMAP_FORMAT_FOLDED; report.format++)
            FUZZ_CHECK(stallmap_profile_write(profile, &report, nowhere, NULL) == 0);
    }
    stallmap_profile_free(profile);
    return 0;
}
