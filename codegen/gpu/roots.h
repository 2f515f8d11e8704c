/* The hardware's rsqrt of an f32 is one instruction, and three more to scale a denormal. Those can
 * go where the argument is a sum of squares plus a scalar that turns out to be a normal number. */
#ifndef TW_CODEGEN_GPU_ROOTS_H
#define TW_CODEGEN_GPU_ROOTS_H

#include "codegen/formula.h"

enum { TW_NORMAL_ROOT = -1 }; /* as the `number` of such a TW_IR_EACH */

/* A scalar that is 1 only if no rsqrt of the term meets a denormal; TW_NONE if it cannot be told.
 */
tw_id tw_roots_are_normal(const tw_formulas *formulas, const tw_frame *frame);

/* Relies on that in the blocks from `first` on, which are closed. */
void tw_roots_take_as_normal(tw_ir *ir, int first);

#endif
