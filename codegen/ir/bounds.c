/* Interval arithmetic on scalars. They are offsets and counts of things that fit in memory, so none
 * comes near the end of 64 bits. */
#include "codegen/ir/bounds.h"

#include <assert.h>
#include <stdlib.h>

#include "base/numbers.h"

void tw_bounds_set(tw_ir_node *node, int64_t least, int64_t most)
{
    node->least = least;
    node->most = most;
    node->type = least > INT32_MIN && most < INT32_MAX ? TW_I32 : TW_I64;
}

static void bound_linear(const tw_ir *ir, tw_ir_node *node)
{
    int64_t least = node->number, most = node->number, reach = llabs(node->number);
    for (int i = 0; i < node->count; i++) {
        const tw_ir_node *atom = ir->nodes[node->terms[i].atom];
        int64_t low = atom->least * node->terms[i].factor,
                high = atom->most * node->terms[i].factor;
        least += tw_min(low, high);
        most += tw_max(low, high);
        reach += tw_max(llabs(low), llabs(high));
    }
    tw_bounds_set(node, least, most);
    node->type = reach < INT32_MAX ? TW_I32 : TW_I64; /* the partial sums must fit too */
}

void tw_bounds_find(const tw_ir *ir, tw_ir_node *node)
{
    if (node->code == TW_IR_LINEAR) {
        bound_linear(ir, node);
        return;
    }
    if (node->code == TW_IR_THREAD || node->code == TW_IR_BLOCK) {
        tw_bounds_set(node, 0, node->number - 1);
        return;
    }
    if (node->code == TW_IR_CELL) {
        tw_bounds_set(node, node->least, node->most);
        return;
    }
    if (node->code == TW_IR_GREATEST || node->code == TW_IR_ANY) {
        tw_bounds_set(node, 0, node->code == TW_IR_ANY ? 1 : node->number);
        return;
    }
    const tw_ir_node *a = ir->nodes[node->args[0]], *b = ir->nodes[node->args[1]];
    switch (node->code) {
    case TW_IR_TIMES:
        assert(b->least >= 0); /* the bounds of `a` may not show that of a truth, such as x - y */
        tw_bounds_set(node, a->least * (a->least < 0 ? b->most : b->least), a->most * b->most);
        break;
    case TW_IR_DIVIDE:
        tw_bounds_set(node, tw_max(a->least, 0) / b->most, a->most / b->least);
        break;
    case TW_IR_REMAINDER:
        tw_bounds_set(node, 0, b->most - 1);
        break;
    case TW_IR_LEAST:
        tw_bounds_set(node, tw_min(a->least, b->least), tw_min(a->most, b->most));
        break;
    default:
        tw_bounds_set(node, 0, 1);
    }
}

/* Writes `id` as unit * *units + the result, which has the terms that `unit` does not divide. */
static tw_id take_units(tw_ir *ir, tw_id id, int64_t unit, tw_id *units)
{
    tw_ir_term own;
    tw_ir_node x = tw_ir_as_linear(ir, id, &own);
    tw_ir_term terms[x.count + 1];
    int count = 0;
    for (int i = 0; i < x.count; i++)
        if (x.terms[i].factor % unit == 0)
            terms[count++] = (tw_ir_term){x.terms[i].atom, x.terms[i].factor / unit};
    *units = tw_ir_linear(ir, tw_divide_down(x.number, unit), terms, count);
    return tw_ir_add_scaled(ir, id, *units, -unit);
}

static bool is_below(const tw_ir *ir, tw_id id, int64_t limit)
{
    return ir->nodes[id]->least >= 0 && ir->nodes[id]->most < limit;
}

/* The largest factor of `divisor` below which the low part of `a` cannot carry; or 1. */
static int64_t find_unit(tw_ir *ir, tw_id a, int64_t divisor)
{
    tw_ir_term own;
    tw_ir_node x = tw_ir_as_linear(ir, a, &own);
    int64_t best = 1;
    tw_id units;
    for (int i = 0; i < x.count; i++) {
        int64_t unit = tw_common_divisor(divisor, x.terms[i].factor);
        if (unit > best && is_below(ir, take_units(ir, a, unit, &units), unit))
            best = unit;
    }
    return best;
}

static tw_id simplify_division(tw_ir *ir, tw_ir_op code, tw_id a, int64_t divisor)
{
    tw_id units, rest = take_units(ir, a, divisor, &units);
    if (is_below(ir, rest, divisor))
        return code == TW_IR_DIVIDE ? units : rest;
    if (ir->nodes[rest]->least < 0)
        return TW_NONE;
    if (rest != a) {
        rest = tw_ir_scalar_by(ir, code, rest, divisor);
        return code == TW_IR_DIVIDE ? tw_ir_add_scaled(ir, rest, units, 1) : rest;
    }
    int64_t unit = find_unit(ir, a, divisor);
    if (unit == 1)
        return TW_NONE;
    rest = take_units(ir, a, unit, &units);
    units = tw_ir_scalar_by(ir, code, units, divisor / unit);
    return code == TW_IR_DIVIDE ? units : tw_ir_add_scaled(ir, rest, units, unit);
}

/* Every `less` becomes x < constant, with no factor common to x: so neighbours share a test. */
static tw_id simplify_less(tw_ir *ir, tw_id a, tw_id b, tw_id difference)
{
    int64_t constant, step;
    tw_id varying = tw_ir_split(ir, difference, &constant, &step);
    varying = tw_ir_scalar_by(ir, TW_IR_DIVIDE, varying, step);
    tw_id limit = tw_ir_int(ir, -tw_divide_down(constant, step));
    return varying == a && limit == b ? TW_NONE : tw_ir_scalar(ir, TW_IR_LESS, varying, limit);
}

tw_id tw_bounds_simplify(tw_ir *ir, tw_ir_op code, tw_id a, tw_id b)
{
    int64_t divisor;
    if (code == TW_IR_DIVIDE || code == TW_IR_REMAINDER)
        return tw_ir_is_int(ir, b, &divisor) ? simplify_division(ir, code, a, divisor) : TW_NONE;
    if (code != TW_IR_LESS && code != TW_IR_LEAST)
        return TW_NONE;
    tw_id difference = tw_ir_add_scaled(ir, a, b, -1);
    int64_t least = ir->nodes[difference]->least, most = ir->nodes[difference]->most;
    if (code == TW_IR_LEAST)
        return most <= 0 ? a : least >= 0 ? b : TW_NONE;
    return most < 0 || least >= 0 ? tw_ir_int(ir, most < 0) : simplify_less(ir, a, b, difference);
}

tw_id tw_digits_join(tw_ir *ir, tw_id id)
{
    tw_ir_term own;
    tw_ir_node x = tw_ir_as_linear(ir, id, &own);
    for (int n = 0; n < x.count * x.count; n++) {
        tw_ir_term low = x.terms[n / x.count], high = x.terms[n % x.count];
        const tw_ir_node *rest = ir->nodes[low.atom], *units = ir->nodes[high.atom];
        int64_t divisor;
        if (rest->code != TW_IR_REMAINDER || units->code != TW_IR_DIVIDE ||
            rest->args[0] != units->args[0] || rest->args[1] != units->args[1] ||
            !tw_ir_is_int(ir, rest->args[1], &divisor) || high.factor != low.factor * divisor)
            continue;
        id = tw_ir_add_scaled(ir, id, low.atom, -low.factor);
        id = tw_ir_add_scaled(ir, id, high.atom, -high.factor);
        return tw_digits_join(ir, tw_ir_add_scaled(ir, id, rest->args[0], low.factor));
    }
    return id;
}
