#include "binary/holders/finder.h"

struct holder_finder *holder_finder_new(void)
{
    return calloc(1, sizeof(struct holder_finder));
}

void finder_drop_code(struct holder_finder *finder)
{
    arena_free(&finder->code_arena);
    table_free(&finder->functions);
    table_free(&finder->terms);
    finder->code_bytes = 0;
}

void holder_finder_free(struct holder_finder *finder)
{
    if (!finder)
        return;
    finder_drop_code(finder);
    table_free(&finder->layouts);
    table_free(&finder->roots);
    arena_free(&finder->arena);
    intern_pool_free(&finder->texts);
    free(finder);
}
