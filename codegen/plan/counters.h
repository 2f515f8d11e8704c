/* The values that a loop's counter can take. */
#ifndef TW_CODEGEN_PLAN_COUNTERS_H
#define TW_CODEGEN_PLAN_COUNTERS_H

#include "codegen/instance/instance.h"

/* A range that holds them all, given those of the loops around it, as in tw_homes. If it is true,
 * the bounds cannot fail. False, with an extent of 0, if there is no such range. */
bool tw_counter_range(const tw_home *counters, const tw_index *counter, int64_t *first,
                      int64_t *extent);

#endif
