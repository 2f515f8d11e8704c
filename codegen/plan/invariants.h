/* Takes out of a statement the long sums that the loop around it does not change. */
#ifndef TW_CODEGEN_PLAN_INVARIANTS_H
#define TW_CODEGEN_PLAN_INVARIANTS_H

#include "codegen/plan/steps.h"

/* What the passes of `loop`, which is about to open, leave as it is. */
const tw_invariants *tw_invariants_find(tw_arena *arena, const tw_steps *steps,
                                        const tw_statement *loop);

/* Stores each by kernels of its own, which passes.c then hoists. */
void tw_invariants_store(tw_arena *arena, tw_steps *steps, tw_instance *instance);

#endif
