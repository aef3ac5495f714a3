#include "importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_import(data, size, fuzz_file(data, size));
    return 0;
}
