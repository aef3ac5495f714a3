/* Gives each rank of a parallel job a file of its own. */
#include "base/util.h"
#include "record/live/recorder.h"

#include <limits.h>
#include <stallmap/record.h>

static const char *number_in(const char *variable)
{
    const char *text = variable ? getenv(variable) : NULL;
    return text && *text && !text[strspn(text, "0123456789")] ? text : NULL;
}

/* `size` is 0 if the launcher does not tell it. */
static const char *find_rank(uint32_t *size)
{
    static const struct {
        const char *rank, *size;
    } launchers[] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
        {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
        {"PALS_RANKID", NULL},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
        {"PMIX_RANK", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const char *rank = number_in(launchers[i].rank), *count = number_in(launchers[i].size);
        if (!rank)
            continue;
        *size = count ? (uint32_t)strtoul(count, NULL, 10) : 0;
        return *size == 1 ? NULL : rank;
    }
    return NULL;
}

const char *stallmap_job_rank(void)
{
    return find_rank(&(uint32_t){0});
}

uint32_t job_size_for(const char *rank)
{
    uint32_t size;
    const char *own = find_rank(&size);
    return own && strcmp(own, rank) == 0 ? size : 0;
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
