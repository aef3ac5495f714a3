#include "importing.h"

#include <stallmap/ibs.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static FILE *nowhere;
    nowhere = nowhere ? nowhere : fopen("/dev/null", "we");
    struct fuzz_file file = fuzz_file(data, size);
    check_import(data, size, file);
    /* An odd size stands for a user who overrides the checks. */
    struct stallmap_ibs_dump_options options = {sizeof options, .record_size = size % 2 ? 104 : 0};
    struct stallmap_ibs_dump *dump = NULL;
    if (stallmap_ibs_dump_open(file.path, &options, &dump, NULL) == 0)
        stallmap_ibs_dump_write_csv(dump, nowhere, NULL, NULL);
    stallmap_ibs_dump_close(dump);
    return 0;
}
