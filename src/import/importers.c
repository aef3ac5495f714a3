#include "import/importers.h"

const struct importer *importer_for(const void *head, size_t size)
{
    static const struct importer *const importers[] = {&perf_data_importer, &ibs_dump_importer};
    for (size_t i = 0; i < COUNT_OF(importers); i++)
        if (importers[i]->recognises(head, size))
            return importers[i];
    return NULL;
}
