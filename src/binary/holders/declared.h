/* An optimiser may leave a variable without any location. Its declaration can still be the allocating line.
 */
#ifndef BINARY_HOLDERS_DECLARED_H
#define BINARY_HOLDERS_DECLARED_H

#include "binary/holders/candidates.h"

/* `returned` says that the frame's call gave the block itself as its result. */
bool declared_at_call(const struct allocating_frame *frame, bool returned, struct holder *holder);

#endif
