/* Passes over a plan's finished steps. Both keep intermediates for longer, so they do nothing under
 * a memory cap that could not hold them all at once. */
#ifndef TW_CODEGEN_PLAN_PASSES_H
#define TW_CODEGEN_PLAN_PASSES_H

#include "codegen/plan/steps.h"

/* Computes equal intermediates once, and moves out of each loop what it does not change. */
void tw_steps_improve(tw_arena *arena, const tw_program *program, tw_steps *steps);

/* Whether a storage is among the inputs of a kernel. */
bool tw_step_reads(const tw_step *step, int storage);

#endif
