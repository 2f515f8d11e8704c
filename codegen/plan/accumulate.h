/* Several long sums that are added. One kernel tiles only one of them. */
#ifndef TW_CODEGEN_PLAN_ACCUMULATE_H
#define TW_CODEGEN_PLAN_ACCUMULATE_H

#include "codegen/plan/steps.h"

/* Appends kernels that add up all the terms of such a chain but its last sum, in turn: in the
 * output if nothing that follows reads it, and otherwise in one intermediate. */
void tw_accumulate_sums(tw_arena *arena, tw_steps *steps, tw_instance *instance);

/* What to store in place of `sum`: the whole chain that it is a term of, if there is one. */
int tw_accumulate_enclosing(const tw_graph *graph, int sum);

#endif
