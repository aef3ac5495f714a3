/* gfortran gives an allocatable array no location once it has taken its descriptor apart. The text of the
 * `allocate` statement still says which arrays it makes, and in which order. */
#ifndef BINARY_HOLDERS_ALLOCATE_STATEMENT_H
#define BINARY_HOLDERS_ALLOCATE_STATEMENT_H

#include "binary/holders/candidates.h"
#include "binary/holders/function_code.h"

/* For the call to malloc at `index`. False unless the source is at hand, and older than the binary. */
bool named_in_allocate(const struct allocating_frame *frame, struct function_code *code, uint32_t index,
                       struct holder *holder);

#endif
