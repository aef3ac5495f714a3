/* A sysroot that a test writes file by file. */
#ifndef TESTS_FAKE_ROOT_H
#define TESTS_FAKE_ROOT_H

#include "unit.h"

#include <ftw.h>
#include <stallmap/machine.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct fake_root {
    char path[32];
    struct stallmap_machine *machine;
};

static inline void fake_root_write(const struct fake_root *root, const char *file, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s%s", root->path, file);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *out = fopen(path, "w");
    assert_non_null(out);
    fputs(text, out);
    fclose(out);
}

/* A cmocka set-up function, which leaves a struct fake_root in the state. */
static inline int fake_root_create(void **state)
{
    struct fake_root *root = *state = calloc(1, sizeof *root);
    if (!root)
        return -1;
    snprintf(root->path, sizeof root->path, "/tmp/stallmap-root-XXXXXX");
    assert_non_null(mkdtemp(root->path));
    fake_root_write(root, "/proc/version", "");
    return stallmap_machine_open(root->path, &root->machine, NULL);
}

static inline int fake_root_remove_entry(const char *path, const struct stat *status, int kind,
                                         struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static inline int fake_root_remove(void **state)
{
    struct fake_root *root = *state;
    stallmap_machine_close(root->machine);
    int status = nftw(root->path, fake_root_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(root);
    return status;
}

#define FAKE_ROOT_TEST(test) cmocka_unit_test_setup_teardown(test, fake_root_create, fake_root_remove)

#endif
