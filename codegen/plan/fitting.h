/* Fits a whole statement to the memory cap, whatever it stores between its kernels. */
#ifndef TW_CODEGEN_PLAN_FITTING_H
#define TW_CODEGEN_PLAN_FITTING_H

#include "codegen/plan/steps.h"

/* Appends the kernels of an instance in loops over slices. False, with nothing appended, if it fits
 * as it is or slices do not help. */
bool tw_fitting_add(tw_arena *arena, tw_steps *steps, const tw_instance *instance);

#endif
