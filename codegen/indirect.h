/* Reads and writes at offsets that a formula computes. */
#ifndef TW_CODEGEN_INDIRECT_H
#define TW_CODEGEN_INDIRECT_H

#include "codegen/frame.h"
#include "codegen/ir/arithmetic.h"

/* The elements at `offsets` of a buffer, in the lanes of `mask`. Unless `active` is TW_NONE, the
 * offsets are valid only where that condition holds, which it does in some lane. */
tw_number tw_indirect_read(tw_ir *ir, const tw_group *group, int buffer, tw_id offsets,
                           uint32_t mask, tw_id active);

/* Stores or adds `value` in the lanes of `mask` where `wanted`, an i64, is not 0. Lanes go in
 * order. Offsets count from the site's base; its layout gives only the type. */
void tw_indirect_write(tw_ir *ir, const tw_site *site, bool adds, tw_number value, tw_id offsets,
                       tw_id wanted, uint32_t mask);

/* How far a task's copy of the output lies from the first, in reals. */
tw_id tw_copy_offset(tw_ir *ir, const tw_group *group, tw_id copy);

#endif
