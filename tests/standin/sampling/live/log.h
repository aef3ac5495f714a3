/* How a running program tells the stand-in kernel of its operations: a shared file that it appends to. */
#ifndef STANDIN_SAMPLING_LIVE_LOG_H
#define STANDIN_SAMPLING_LIVE_LOG_H

#include "../act.h"

#include <stdatomic.h>

#define STANDIN_LOG "STANDIN_LOG" /* the variable that holds its path */

enum { LOG_CAPACITY = 1 << 20 };

struct operation_log {
    _Atomic uint64_t claimed;
    struct logged_act {
        struct act act;
        _Atomic bool ready;
    } items[LOG_CAPACITY];
};

#endif
