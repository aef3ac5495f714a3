#include "base/sized.h"

#include "base/error.h"

const char *stallmap_version(void)
{
    return STALLMAP_VERSION;
}

int sized_read(void *ours, size_t our_size, const void *theirs, struct stallmap_error *error)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return 0;
    size_t their_size = *(const size_t *)theirs;
    if (their_size < sizeof(size_t))
        return fail(error, EINVAL, "set struct_size to the size of the options");
    for (size_t i = our_size; i < their_size; i++)
        if (((const char *)theirs)[i])
            return fail(error, E2BIG, "an option is newer than this library, version " STALLMAP_VERSION);
    memcpy(ours, theirs, MIN(our_size, their_size));
    return 0;
}

void sized_write(void *theirs, const void *ours, size_t our_size)
{
    size_t their_size = *(const size_t *)theirs;
    memset(theirs, 0, their_size);
    memcpy(theirs, ours, MIN(our_size, their_size));
    *(size_t *)theirs = their_size;
}
