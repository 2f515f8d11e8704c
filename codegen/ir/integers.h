/* What can be seen of a vector of integers from the way it was made: that its lanes are all alike,
 * that they differ by constants, or that 32 bits are enough. Only the lanes in `mask` count. */
#ifndef TW_CODEGEN_IR_INTEGERS_H
#define TW_CODEGEN_IR_INTEGERS_H

#include "codegen/ir/ir.h"

enum { TW_MAX_PARTS = 12, TW_WIDEST_LANES = 16 };

/* In each lane: `common`, a scalar, + by_lane[lane] + the sum of the parts, which are vectors. */
typedef struct {
    tw_id common;
    int64_t by_lane[TW_WIDEST_LANES];
    int count;
    tw_ir_term parts[TW_MAX_PARTS];
} tw_split;

/* The scalar that every lane of an integer or a condition equals; TW_NONE if they may differ. */
tw_id tw_integers_scalar(tw_ir *ir, tw_id vector, uint32_t mask);

/* Takes an i64 vector apart. */
tw_split tw_integers_split(tw_ir *ir, tw_id vector, uint32_t mask);

/* The low 32 bits of an integer vector or of a split, as an i32 vector. */
tw_id tw_integers_low(tw_ir *ir, tw_id vector);
tw_id tw_split_low(tw_ir *ir, const tw_split *split);

/* The same condition, with its comparisons made in 32 bits wherever those give the same answer. */
tw_id tw_integers_narrow_test(tw_ir *ir, tw_id condition);

/* A vector of `type` with a scalar in every lane. */
tw_id tw_integers_spread(tw_ir *ir, tw_id scalar, tw_type type);

/* The scalar that is 1 if a condition holds in some lane, and otherwise 0. */
tw_id tw_integers_any(tw_ir *ir, tw_id condition, uint32_t mask);

/* Of scalars: `yes` if `truth` is not 0. */
tw_id tw_integers_either(tw_ir *ir, tw_id truth, tw_id yes, tw_id no);

#endif
