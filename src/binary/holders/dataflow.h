/* What registers and memory hold at a call, whichever way the function came there. */
#ifndef BINARY_HOLDERS_DATAFLOW_H
#define BINARY_HOLDERS_DATAFLOW_H

#include "binary/holders/function_code.h"

/* Sets `tracer` to the state before the instruction `index`, in terms of the function's entry. Where that
 * cannot be worked out, nothing is known. The caller frees its stores. */
void state_before(struct function_code *code, uint32_t index, struct tracer *tracer);

#endif
