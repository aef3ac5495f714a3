/* Recognises the plan's allocation sites and modules in this process. */
#ifndef REMEDY_MATCH_H
#define REMEDY_MATCH_H

#include "preload/walk.h"
#include "remedy/process.h"

/* The site that is allocating, given CALLER; NULL if it is to be left alone. A control run does the same
 * work, and always gets NULL. */
const struct plan_site *match_site(uintptr_t return_address, uintptr_t sp, uintptr_t fp);

/* How far from its linked addresses the module is loaded. False if it is not loaded. */
bool find_load_bias(const struct plan_module *module, uintptr_t *bias);

#endif
