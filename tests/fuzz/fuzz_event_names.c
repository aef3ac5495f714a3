/* Event strings, for a CPU that has every kind of built-in name. */
#include "fuzz.h"

#include <stallmap/events.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct stallmap_events_options options = {.struct_size = sizeof options, .cpu = "GenuineIntel-6-55-4"};
    struct stallmap_events *events;
    struct stallmap_encodings *encodings = NULL;
    struct stallmap_error error = {0};
    char *text = fuzz_text(data, size);
    FILE *sink = fopen("/dev/null", "we");
    setenv("STALLMAP_CATALOG", "", 1);
    FUZZ_CHECK(text && sink && stallmap_events_open(&options, &events, NULL) == 0);
    bool explained = size % 128 == 15; /* suggestions are slow */
    int status = stallmap_events_encode(events, text, &encodings, explained ? &error : NULL);
    FUZZ_CHECK((status == 0) == (encodings != NULL));
    FUZZ_CHECK(status == 0 || !explained || (status == -error.code && *error.message));
    for (enum stallmap_format format = 0; format <= STALLMAP_FORMAT_CSV; format++)
        FUZZ_CHECK(stallmap_encodings_write(encodings, format, sink, NULL) == 0);
    stallmap_encodings_free(encodings);
    stallmap_events_close(events);
    fclose(sink);
    free(text);
    return 0;
}
