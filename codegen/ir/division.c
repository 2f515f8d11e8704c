/* Rounding down and repeated squaring, made of operations that never trap. Floats are worked out
 * in double precision. */
#include "codegen/ir/division.h"

static const tw_number absent = {TW_NONE, TW_NONE};

static tw_id like(tw_ir *ir, tw_id id, double value)
{
    return tw_ir_constant(
        ir, tw_value_cast((tw_value){.type = TW_F64, .real = value}, ir->nodes[id]->type));
}

static tw_id against(tw_ir *ir, tw_op op, tw_id a, double value)
{
    return tw_ir_apply(ir, op, a, like(ir, a, value));
}

static tw_id negated(tw_ir *ir, tw_id a)
{
    return tw_ir_apply(ir, TW_OP_NEG, a, TW_NONE);
}

/* Whether a division towards zero, which left `rest`, went up. */
static tw_id went_up(tw_ir *ir, tw_id rest, tw_id divisor)
{
    tw_id differ = tw_ir_apply(ir, TW_OP_XOR, against(ir, TW_OP_LT, rest, 0),
                               against(ir, TW_OP_LT, divisor, 0));
    return tw_ir_apply(ir, TW_OP_BIT_AND, against(ir, TW_OP_NE, rest, 0), differ);
}

static tw_id divide_integers(tw_ir *ir, tw_op op, tw_id a, tw_id b)
{
    const tw_ir_node *divisor = ir->nodes[b];
    bool is_signed = divisor->type == TW_I64, is_positive = false;
    if (divisor->code == TW_IR_CONSTANT && divisor->number > 0) {
        is_positive = true;
        if (__builtin_popcountll((uint64_t)divisor->number) == 1)
            return op == TW_OP_MOD ? tw_ir_apply(ir, TW_OP_BIT_AND, a, against(ir, TW_OP_SUB, b, 1))
                                   : against(ir, TW_OP_SHIFT_RIGHT, a,
                                             __builtin_ctzll((uint64_t)divisor->number));
    }
    if (!is_positive && is_signed) { /* the least integer over -1 would trap */
        tw_id flips = against(ir, TW_OP_EQ, b, -1);
        a = tw_ir_select(ir, flips, negated(ir, a), a);
        b = tw_ir_select(ir, flips, like(ir, b, 1), b);
    }
    if (!is_positive)
        b = tw_ir_select(ir, against(ir, TW_OP_EQ, b, 0), like(ir, b, 1), b);
    tw_id quotient = tw_ir_apply(ir, TW_OP_DIV, a, b);
    tw_id rest = tw_ir_apply(ir, TW_OP_SUB, a, tw_ir_apply(ir, TW_OP_MUL, quotient, b));
    if (!is_signed)
        return op == TW_OP_MOD ? rest : quotient;
    tw_id up = is_positive ? against(ir, TW_OP_LT, rest, 0) : went_up(ir, rest, b);
    return op == TW_OP_MOD ? tw_ir_select(ir, up, tw_ir_apply(ir, TW_OP_ADD, rest, b), rest)
                           : tw_ir_select(ir, up, against(ir, TW_OP_SUB, quotient, 1), quotient);
}

/* The quotient comes from the exact remainder, since floor(a / b) may be one too many. */
static tw_id divide_reals(tw_ir *ir, tw_op op, tw_id a, tw_id b, uint32_t mask)
{
    tw_id rest = tw_arithmetic_call(ir, TW_OP_MOD, a, b, mask), up = went_up(ir, rest, b);
    if (op == TW_OP_MOD) {
        tw_id zero =
            tw_ir_select(ir, against(ir, TW_OP_LT, b, 0), like(ir, b, -0.0), like(ir, b, 0));
        return tw_ir_select(ir, against(ir, TW_OP_EQ, rest, 0), zero,
                            tw_ir_select(ir, up, tw_ir_apply(ir, TW_OP_ADD, rest, b), rest));
    }
    tw_id ratio = tw_ir_apply(ir, TW_OP_DIV, a, b);
    tw_id whole = tw_ir_apply(ir, TW_OP_DIV, tw_ir_apply(ir, TW_OP_SUB, a, rest), b);
    whole = tw_ir_apply(ir, TW_OP_ROUND, whole, TW_NONE);
    whole = tw_ir_select(ir, up, against(ir, TW_OP_SUB, whole, 1), whole);
    whole =
        tw_ir_select(ir, against(ir, TW_OP_EQ, whole, 0), against(ir, TW_OP_MUL, ratio, 0), whole);
    return tw_ir_select(ir, against(ir, TW_OP_EQ, b, 0), ratio, whole);
}

tw_id tw_divide_down(tw_ir *ir, tw_op op, tw_id a, tw_id b, uint32_t mask)
{
    tw_type type = ir->nodes[a]->type;
    if (tw_type_is_integer(type))
        return divide_integers(ir, op, a, b);
    a = tw_ir_convert(ir, a, TW_F64);
    return tw_ir_convert(ir, divide_reals(ir, op, a, tw_ir_convert(ir, b, TW_F64), mask), type);
}

static tw_number apply(tw_ir *ir, tw_op op, tw_type type, tw_number a, tw_number b, tw_number c)
{
    return tw_arithmetic_apply(ir, op, type, type, (tw_number[]){a, b, c}, 0);
}

static tw_number each_part(tw_ir *ir, tw_id (*function)(tw_ir *, tw_id), tw_number a)
{
    tw_id real = function(ir, a.real);
    return (tw_number){real, a.imag == TW_NONE ? TW_NONE : function(ir, a.imag)};
}

static void set_parts(tw_ir *ir, tw_number variables, tw_number value)
{
    tw_ir_set(ir, variables.real, value.real);
    if (variables.imag != TW_NONE)
        tw_ir_set(ir, variables.imag, value.imag);
}

/* `bits` is a u64. The loop ends with the highest of them in any lane. */
static tw_number square_and_multiply(tw_ir *ir, tw_type type, tw_number base, tw_id bits,
                                     uint32_t mask)
{
    tw_number one = {like(ir, base.real, 1),
                     base.imag == TW_NONE ? TW_NONE : like(ir, base.real, 0)};
    tw_number power = each_part(ir, tw_ir_variable, one),
              square = each_part(ir, tw_ir_variable, base);
    tw_id left = tw_ir_variable(ir, bits),
          signed_zero = tw_ir_convert(ir, like(ir, bits, 0), TW_I64);
    tw_id steps = tw_ir_select(ir, against(ir, TW_OP_LT, bits, 256), like(ir, signed_zero, 8),
                               like(ir, signed_zero, 64));
    tw_ir_loop(ir, tw_ir_int(ir, 0), tw_ir_greatest(ir, steps, mask, 64));
    tw_number so_far = each_part(ir, tw_ir_get, power), factor = each_part(ir, tw_ir_get, square);
    tw_id rest = tw_ir_get(ir, left);
    tw_number is_odd = {against(ir, TW_OP_BIT_AND, rest, 1), TW_NONE};
    tw_number product = apply(ir, TW_OP_MUL, type, so_far, factor, absent);
    tw_number squared = apply(ir, TW_OP_MUL, type, factor, factor, absent);
    set_parts(ir, power, apply(ir, TW_OP_IF, type, is_odd, product, so_far));
    set_parts(ir, square, squared);
    tw_ir_set(ir, left, against(ir, TW_OP_SHIFT_RIGHT, rest, 1));
    tw_ir_close(ir);
    return each_part(ir, tw_ir_get, power);
}

/* As a double, a huge exponent would lose its parity, so the sign is found apart. */
static tw_id raise_real(tw_ir *ir, tw_id base, tw_id exponent, uint32_t mask)
{
    tw_id size = tw_arithmetic_call(ir, TW_OP_POW, tw_ir_apply(ir, TW_OP_ABS, base, TW_NONE),
                                    tw_ir_convert(ir, exponent, TW_F64), mask);
    tw_id inverse = tw_ir_apply(ir, TW_OP_DIV, like(ir, base, 1), base);
    tw_id is_negative = tw_ir_apply(ir, TW_OP_BIT_OR, against(ir, TW_OP_LT, base, 0),
                                    against(ir, TW_OP_LT, inverse, 0));
    tw_id is_odd = against(ir, TW_OP_NE, against(ir, TW_OP_BIT_AND, exponent, 1), 0);
    return tw_ir_select(ir, tw_ir_apply(ir, TW_OP_BIT_AND, is_negative, is_odd), negated(ir, size),
                        size);
}

tw_number tw_raise(tw_ir *ir, tw_type type, tw_number base, tw_id exponent, uint32_t mask)
{
    if (tw_type_is_integer(type))
        return square_and_multiply(ir, type, base, tw_ir_convert(ir, exponent, TW_U64), mask);
    base = apply(ir, TW_OP_CAST, tw_type_is_complex(type) ? TW_C128 : TW_F64, base, absent, absent);
    tw_number power = absent;
    if (tw_type_is_complex(type)) {
        tw_id size = tw_ir_convert(ir, tw_ir_apply(ir, TW_OP_ABS, exponent, TW_NONE), TW_U64);
        power = square_and_multiply(ir, TW_C128, base, size, mask);
        power =
            apply(ir, TW_OP_IF, TW_C128, (tw_number){against(ir, TW_OP_LT, exponent, 0), TW_NONE},
                  apply(ir, TW_OP_RCP, TW_C128, power, absent, absent), power);
    } else {
        power.real = raise_real(ir, base.real, exponent, mask);
    }
    return apply(ir, TW_OP_CAST, type, power, absent, absent);
}
