#include "preload/state.h"

__thread struct tracked_thread self;
_Atomic enum thread_mode resting_mode;
