/* The least and the most that a scalar can be on a GPU, and what follows from that. */
#ifndef TW_CODEGEN_IR_BOUNDS_H
#define TW_CODEGEN_IR_BOUNDS_H

#include "codegen/ir/ir.h"

/* These also give the node the narrowest type that computes it. */
void tw_bounds_set(tw_ir_node *node, int64_t least, int64_t most);
void tw_bounds_find(const tw_ir *ir, tw_ir_node *node);

/* A simpler form of a scalar operation, or TW_NONE. Constants end up outside divisions, so that
 * the addresses of a thread's elements differ by constants wherever they can. */
tw_id tw_bounds_simplify(tw_ir *ir, tw_ir_op code, tw_id a, tw_id b);

/* Puts together the digits of a linear form that belong to one number: x % n + n * (x / n) is x. */
tw_id tw_digits_join(tw_ir *ir, tw_id id);

#endif
