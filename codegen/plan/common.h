/* Common factors of contractions that are added. */
#ifndef TW_CODEGEN_PLAN_COMMON_H
#define TW_CODEGEN_PLAN_COMMON_H

#include "codegen/plan/steps.h"

/* Rewrites A*B + A*C as A*(B + C) wherever that is estimated to be faster. */
void tw_common_factor(tw_arena *arena, tw_steps *steps, tw_instance *instance);

#endif
