/* Gives each rank of a parallel job a file of its own. */
#include "base/util.h"

#include <limits.h>
#include <stallmap/record.h>

const char *stallmap_job_rank(void)
{
    static const char *const variables[][2] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
        {"PMIX_RANK", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *rank = getenv(variables[i][0]), *size = variables[i][1] ? getenv(variables[i][1]) : NULL;
        if (rank && *rank && !rank[strspn(rank, "0123456789")])
            return size && strcmp(size, "1") == 0 ? NULL : rank;
    }
    return NULL;
}

char *stallmap_output_name(const char *pattern, const char *rank)
{
    char *name = NULL, host[HOST_NAME_MAX + 1] = "";
    size_t size;
    FILE *out = open_memstream(&name, &size);
    if (!out)
        return NULL;
    gethostname(host, sizeof host - 1);
    bool needs_rank =
        rank && !strstr(pattern, "%r") && !strstr(pattern, "%p") && strcmp(pattern, "/dev/null") != 0;
    const char *extension = strrchr(file_name_of(pattern), '.');
    for (const char *at = pattern;; at++) {
        if (needs_rank && (extension ? at == extension : !*at))
            fprintf(out, ".%s", rank);
        if (!*at)
            break;
        if (*at != '%' || !at[1] || !strchr("rhp%", at[1]))
            putc(*at, out);
        else if (*++at == 'p')
            fprintf(out, "%d", getpid());
        else
            fputs(*at == 'h' ? host : *at == '%' ? "%" : rank ? rank : "0", out);
    }
    if (fclose(out) == 0)
        return name;
    free(name);
    return NULL;
}
