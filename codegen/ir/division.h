/* `//`, `%` and integer powers as IR. Where the language fails a run, these give some value. */
#ifndef TW_CODEGEN_IR_DIVISION_H
#define TW_CODEGEN_IR_DIVISION_H

#include "codegen/ir/arithmetic.h"

/* `op` is TW_OP_FLOOR_DIV or TW_OP_MOD. */
tw_id tw_divide_down(tw_ir *ir, tw_op op, tw_id a, tw_id b, uint32_t mask);

/* A number of `type` to the power of an i64 or u64. */
tw_number tw_raise(tw_ir *ir, tw_type type, tw_number base, tw_id exponent, uint32_t mask);

#endif
