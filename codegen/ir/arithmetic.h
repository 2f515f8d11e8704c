/* The language's operations on one vector of reals, integers or complex numbers, as real IR. */
#ifndef TW_CODEGEN_IR_ARITHMETIC_H
#define TW_CODEGEN_IR_ARITHMETIC_H

#include "codegen/ir/ir.h"

/* `imag` is TW_NONE for a real. A truth value
 * may be held as a condition. */
typedef struct {
    tw_id real, imag;
} tw_number;

/* The C library's function; `b` may be TW_NONE. */
tw_id tw_arithmetic_call(tw_ir *ir, tw_op op, tw_id a, tw_id b, uint32_t mask);

/* rsqrt(a) to the power 1, or on a processor 3. */
tw_id tw_arithmetic_rsqrt(tw_ir *ir, tw_id a, int power);

/* `operand` is the type of args[0]. Library functions are called on the lanes in `mask` alone. */
tw_number tw_arithmetic_apply(tw_ir *ir, tw_op op, tw_type operand, tw_type result,
                              const tw_number *args, uint32_t mask);

/* c + a * b, or c - a * b, with fused multiply-adds. A factor whose `imag` is TW_NONE just scales.
 */
tw_number tw_arithmetic_multiply_add(tw_ir *ir, bool negated, tw_number a, tw_number b,
                                     tw_number c);

/* The number itself, as 0 or 1 of `type` if it is held as a condition. */
tw_id tw_arithmetic_value(tw_ir *ir, tw_id id, tw_type type);

#endif
