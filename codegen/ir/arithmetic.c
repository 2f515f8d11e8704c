/* Lowers operations. Complex arithmetic becomes real here. */
#include "codegen/ir/arithmetic.h"

#include <math.h>

#include "codegen/ir/division.h"
#include "codegen/ir/leaders.h"

static tw_number real(tw_id id)
{
    return (tw_number){id, TW_NONE};
}

static tw_id constant(tw_ir *ir, tw_type type, double value)
{
    return tw_ir_constant(ir, tw_value_cast((tw_value){.type = TW_F64, .real = value}, type));
}

static tw_id constant_like(tw_ir *ir, tw_id id, double value)
{
    return constant(ir, ir->nodes[id]->type, value);
}

static tw_id imag_or_zero(tw_ir *ir, tw_number z)
{
    return z.imag != TW_NONE ? z.imag : constant_like(ir, z.real, 0);
}

static tw_id unary(tw_ir *ir, tw_op op, tw_id a)
{
    return a == TW_NONE ? a : tw_ir_apply(ir, op, a, TW_NONE);
}

tw_id tw_arithmetic_value(tw_ir *ir, tw_id id, tw_type type)
{
    if (ir->nodes[id]->form != TW_IR_CONDITION)
        return id;
    return tw_ir_select(ir, id, constant(ir, type, 1), constant(ir, type, 0));
}

static tw_id truth(tw_ir *ir, tw_id id)
{
    if (ir->nodes[id]->form == TW_IR_CONDITION)
        return id;
    return tw_ir_apply(ir, TW_OP_NE, id, constant_like(ir, id, 0));
}

/* c + a * b, where any of them may be an absent zero. */
static tw_id product_sum(tw_ir *ir, bool negated, tw_id a, tw_id b, tw_id c)
{
    if (a == TW_NONE || b == TW_NONE)
        return c;
    if (c != TW_NONE)
        return tw_ir_fma(ir, negated, a, b, c);
    tw_id product = tw_ir_apply(ir, TW_OP_MUL, a, b);
    return negated ? unary(ir, TW_OP_NEG, product) : product;
}

tw_number tw_arithmetic_multiply_add(tw_ir *ir, bool negated, tw_number a, tw_number b, tw_number c)
{
    c.real = product_sum(ir, negated, a.real, b.real, c.real);
    c.imag = product_sum(ir, negated, a.imag, b.real, c.imag);
    c.real = product_sum(ir, !negated, a.imag, b.imag, c.real);
    c.imag = product_sum(ir, negated, a.real, b.imag, c.imag);
    return c;
}

static tw_number add(tw_ir *ir, tw_op op, tw_number a, tw_number b)
{
    return (tw_number){tw_ir_apply(ir, op, a.real, b.real),
                       a.imag == TW_NONE ? TW_NONE : tw_ir_apply(ir, op, a.imag, b.imag)};
}

/* Complex divisors go by Smith's method, which does not overflow on the way. */
static tw_number divide(tw_ir *ir, tw_number a, tw_number b)
{
    if (b.imag == TW_NONE)
        return real(tw_ir_apply(ir, TW_OP_DIV, a.real, b.real));
    a.imag = imag_or_zero(ir, a);
    tw_id wide =
        tw_ir_apply(ir, TW_OP_GE, unary(ir, TW_OP_ABS, b.real), unary(ir, TW_OP_ABS, b.imag));
    tw_id large = tw_ir_select(ir, wide, b.real, b.imag),
          small = tw_ir_select(ir, wide, b.imag, b.real);
    tw_id first = tw_ir_select(ir, wide, a.real, a.imag),
          second = tw_ir_select(ir, wide, a.imag, a.real);
    tw_id is_zero = tw_ir_apply(ir, TW_OP_EQ, large, constant_like(ir, large, 0));
    tw_id ratio = tw_ir_select(ir, is_zero, large, tw_ir_apply(ir, TW_OP_DIV, small, large));
    tw_id scale = tw_ir_fma(ir, false, small, ratio, large);
    tw_id imag = tw_ir_apply(ir, TW_OP_DIV, tw_ir_fma(ir, true, first, ratio, second), scale);
    return (tw_number){
        tw_ir_apply(ir, TW_OP_DIV, tw_ir_fma(ir, false, second, ratio, first), scale),
        tw_ir_select(ir, wide, imag, unary(ir, TW_OP_NEG, imag))};
}

tw_id tw_arithmetic_call(tw_ir *ir, tw_op op, tw_id a, tw_id b, uint32_t mask)
{
    tw_ir_node node = tw_ir_blank(TW_IR_EACH, ir->nodes[a]->type);
    node.op = op;
    node.mask = mask;
    node.args[0] = a;
    node.args[1] = b;
    return tw_ir_value(ir, node);
}

tw_id tw_arithmetic_rsqrt(tw_ir *ir, tw_id a, int power)
{
    tw_ir_node node = tw_ir_blank(TW_IR_EACH, ir->nodes[a]->type);
    node.op = TW_OP_RSQRT;
    node.number = power;
    node.args[0] = a;
    return tw_ir_value(ir, node);
}

static tw_number each_complex(tw_ir *ir, tw_op op, const tw_number *args, uint32_t mask)
{
    tw_ir_node node = tw_ir_blank(TW_IR_EACH_COMPLEX, ir->nodes[args[0].real]->type);
    node.op = op;
    node.mask = mask;
    for (int i = 0; i < 2 * tw_ops[op].arity; i++)
        node.args[i] = i % 2 ? args[i / 2].imag : args[i / 2].real;
    tw_id real_part = tw_ir_value(ir, node);
    node.number = 1;
    return (tw_number){real_part, tw_ir_value(ir, node)};
}

static tw_id compare(tw_ir *ir, tw_op op, tw_number a, tw_number b)
{
    tw_id test = tw_ir_apply(ir, op, a.real, b.real);
    if (a.imag == TW_NONE)
        return test;
    tw_id other = tw_ir_apply(ir, op, a.imag, b.imag);
    return tw_ir_apply(ir, op == TW_OP_EQ ? TW_OP_BIT_AND : TW_OP_BIT_OR, test, other);
}

static tw_id sign(tw_ir *ir, tw_id a)
{
    tw_id zero = constant_like(ir, a, 0);
    tw_id rest = tw_ir_select(ir, tw_ir_apply(ir, TW_OP_EQ, a, zero), zero, a);
    rest = tw_ir_select(ir, tw_ir_apply(ir, TW_OP_LT, a, zero), constant_like(ir, a, -1), rest);
    return tw_ir_select(ir, tw_ir_apply(ir, TW_OP_GT, a, zero), constant_like(ir, a, 1), rest);
}

/* Towards zero, saturating, with NaN giving 0. */
static tw_id to_integer(tw_ir *ir, tw_id a, tw_type type)
{
    int bits = 8 * tw_types[type].size - (tw_types[type].kind == TW_KIND_SIGNED);
    double above = ldexp(1, bits), least = tw_types[type].kind == TW_KIND_SIGNED ? -above : 0;
    tw_id too_high = tw_ir_apply(ir, TW_OP_GE, a, constant_like(ir, a, above));
    tw_id too_low = tw_ir_apply(ir, TW_OP_LT, a, constant_like(ir, a, least));
    tw_id unfit = tw_ir_apply(ir, TW_OP_BIT_OR, tw_ir_apply(ir, TW_OP_BIT_OR, too_high, too_low),
                              tw_ir_apply(ir, TW_OP_NE, a, a));
    tw_id value = tw_ir_convert(ir, tw_ir_select(ir, unfit, constant_like(ir, a, 0), a), type);
    value = tw_ir_select(ir, too_low, constant(ir, type, least), value);
    return tw_ir_select(ir, too_high, constant(ir, type, above), value);
}

/* A count that is negative or above 63 shifts everything out. */
static tw_id shift(tw_ir *ir, tw_op op, tw_id a, tw_id count)
{
    count = tw_ir_convert(ir, count, TW_U64);
    tw_id most = constant(ir, TW_U64, 63), is_within = tw_ir_apply(ir, TW_OP_LE, count, most);
    tw_id shifted = tw_ir_apply(ir, op, a, tw_ir_select(ir, is_within, count, most));
    bool keeps_sign = op == TW_OP_SHIFT_RIGHT && ir->nodes[a]->type == TW_I64;
    return keeps_sign ? shifted : tw_ir_select(ir, is_within, shifted, constant_like(ir, a, 0));
}

static tw_id count_bits(tw_ir *ir, tw_id a)
{
    return tw_ir_convert(ir, unary(ir, TW_OP_POPCOUNT, tw_ir_convert(ir, a, TW_U64)), TW_I64);
}

static tw_number cast(tw_ir *ir, tw_number a, tw_type type)
{
    const tw_ir_node *from = ir->nodes[a.real];
    if (tw_type_is_integer(type) && !tw_type_is_integer(from->type) && from->form == TW_IR_VECTOR)
        return real(to_integer(ir, a.real, type));
    tw_type part = tw_types[type].part;
    tw_number result = real(tw_ir_convert(ir, tw_arithmetic_value(ir, a.real, part), part));
    if (tw_type_is_complex(type))
        result.imag = a.imag == TW_NONE ? constant(ir, part, 0) : tw_ir_convert(ir, a.imag, part);
    return result;
}

static tw_number choose(tw_ir *ir, tw_id condition, tw_number a, tw_number b)
{
    tw_number chosen = real(tw_ir_select(ir, condition, a.real, b.real));
    if (a.imag != TW_NONE)
        chosen.imag = tw_ir_select(ir, condition, a.imag, b.imag);
    return chosen;
}

static tw_number complex_sign(tw_ir *ir, tw_number a, uint32_t mask)
{
    tw_id size = tw_arithmetic_call(ir, TW_OP_ABS, a.real, a.imag, mask);
    tw_id zero = constant_like(ir, size, 0);
    tw_number unit = {tw_ir_apply(ir, TW_OP_DIV, a.real, size),
                      tw_ir_apply(ir, TW_OP_DIV, a.imag, size)};
    return choose(ir, tw_ir_apply(ir, TW_OP_EQ, size, zero), (tw_number){zero, zero}, unit);
}

static tw_number function(tw_ir *ir, tw_op op, tw_type type, const tw_number *args, uint32_t mask)
{
    tw_number a = args[0], one = real(constant_like(ir, a.real, 1));
    switch (op) {
    case TW_OP_RCP:
        if (ir->threads && type == TW_F32)
            return real(tw_arithmetic_call(ir, op, a.real, TW_NONE, mask));
        return divide(ir, one, a);
    case TW_OP_RSQRT:
        return real(tw_arithmetic_rsqrt(ir, a.real, 1));
    case TW_OP_SHIFT_LEFT:
    case TW_OP_SHIFT_RIGHT:
        return real(shift(ir, op, a.real, args[1].real));
    case TW_OP_POPCOUNT:
        return real(count_bits(ir, a.real));
    case TW_OP_SIGN:
        return a.imag == TW_NONE ? real(sign(ir, a.real)) : complex_sign(ir, a, mask);
    case TW_OP_ABS:
        return real(a.imag == TW_NONE ? unary(ir, op, a.real)
                                      : tw_arithmetic_call(ir, op, a.real, a.imag, mask));
    case TW_OP_ABS2:
        return real(
            product_sum(ir, false, a.imag, a.imag, tw_ir_apply(ir, TW_OP_MUL, a.real, a.real)));
    case TW_OP_FLOOR:
    case TW_OP_CEIL:
    case TW_OP_ROUND:
        return tw_type_is_integer(type) ? a
                                        : (tw_number){unary(ir, op, a.real), unary(ir, op, a.imag)};
    default:
        if (tw_type_is_complex(type))
            return each_complex(ir, op, args, mask);
        if (op == TW_OP_POW || op > TW_OP_SQRT)
            return real(tw_arithmetic_call(ir, op, a.real, args[1].real, mask));
        return real(tw_ir_apply(ir, op, a.real, args[1].real));
    }
}

static tw_number on_values(tw_ir *ir, tw_op op, tw_type type, const tw_number *args, uint32_t mask)
{
    tw_number a = args[0], b = args[1];
    if (op >= TW_OP_LT && op <= TW_OP_NE)
        return real(compare(ir, op, a, b));
    if (op == TW_OP_POW && tw_type_is_integer(ir->nodes[b.real]->type))
        return tw_raise(ir, type, a, b.real, mask);
    switch (op) {
    case TW_OP_NEG:
        return (tw_number){unary(ir, op, a.real), unary(ir, op, a.imag)};
    case TW_OP_ADD:
    case TW_OP_SUB:
        return add(ir, op, a, b);
    case TW_OP_MUL:
        return tw_arithmetic_multiply_add(ir, false, a, b, real(TW_NONE));
    case TW_OP_DIV:
        return divide(ir, a, b);
    case TW_OP_FLOOR_DIV:
    case TW_OP_MOD:
        return real(tw_divide_down(ir, op, a.real, b.real, mask));
    case TW_OP_ISNAN:
        return real(compare(ir, TW_OP_NE, a, a));
    case TW_OP_CONJ:
        return (tw_number){a.real, unary(ir, TW_OP_NEG, a.imag)};
    case TW_OP_REAL:
        return real(a.real);
    case TW_OP_IMAG:
        return real(imag_or_zero(ir, a));
    case TW_OP_LOWER:
        return tw_leaders_lower(ir, a, b);
    case TW_OP_LOG_ADD:
        return tw_leaders_log_add(ir, a, b);
    case TW_OP_COMPLEX:
        return (tw_number){a.real, b.real};
    default:
        return function(ir, op, type, args, mask);
    }
}

tw_number tw_arithmetic_apply(tw_ir *ir, tw_op op, tw_type operand, tw_type result,
                              const tw_number *args, uint32_t mask)
{
    if (op == TW_OP_CAST)
        return cast(ir, args[0], result);
    if (op == TW_OP_NOT)
        return real(unary(ir, TW_OP_BIT_NOT, truth(ir, args[0].real)));
    if (op == TW_OP_AND || op == TW_OP_OR)
        return real(tw_ir_apply(ir, op == TW_OP_AND ? TW_OP_BIT_AND : TW_OP_BIT_OR,
                                truth(ir, args[0].real), truth(ir, args[1].real)));
    tw_number values[3];
    for (int i = 0; i < 3; i++) {
        values[i] = args[i];
        if (args[i].real != TW_NONE)
            values[i].real = tw_arithmetic_value(ir, args[i].real, TW_I64);
    }
    /* No node can fail or leave its buffer, so both branches can be evaluated. */
    if (op == TW_OP_IF)
        return choose(ir, truth(ir, args[0].real), values[1], values[2]);
    return on_values(ir, op, operand, values, mask);
}
