/* The time levels of a field can exchange memory only if they lie alike. */
#ifndef TW_CODEGEN_PLAN_LEVELS_H
#define TW_CODEGEN_PLAN_LEVELS_H

#include "codegen/plan/steps.h"

/* Whether a second copy with these strides would be hardly larger than the elements are. */
bool tw_home_is_compact(const tw_home *home, int rank);

/* Whether each stride passes all the faster ones, so that nothing is reversed or broadcast. */
bool tw_home_rises(const tw_home *home, int rank);

bool tw_homes_lie_alike(const tw_home *a, const tw_home *b, int rank);

/* Gives scratch tensors that a loop copies to or from an argument the strides of that argument. */
void tw_levels_align(tw_block block, tw_home *tensors, tw_steps *steps);

#endif
