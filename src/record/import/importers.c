#include "record/import.h"

static const struct importer *const importers[] = {NULL};

const struct importer *importer_for(const void *head, size_t size)
{
    for (const struct importer *const *importer = importers; *importer; importer++)
        if ((*importer)->recognises(head, size))
            return *importer;
    return NULL;
}
