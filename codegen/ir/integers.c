/* Walks the IR that made a vector. Integers wrap, so sums may be regrouped and cut to 32 bits. */
#include "codegen/ir/integers.h"

#include "base/numbers.h"

enum {
    MOST_VISITS = 1000, /* of one walk, since nodes may be much shared */
    DEEPEST = 6,
    MODEST = 1 << 26 /* a walk's products of two such numbers can be added without overflow */
};

typedef struct {
    tw_ir *ir;
    uint32_t mask;
    int visits;
} walk;

static bool is_modest(int64_t number)
{
    return number / MODEST == 0;
}

static bool has_modest_terms(const tw_ir *ir, tw_id scalar)
{
    tw_ir_term own;
    tw_ir_node form = tw_ir_as_linear(ir, scalar, &own);
    bool has = is_modest(form.number);
    for (int i = 0; i < form.count; i++)
        has &= is_modest(form.terms[i].factor);
    return has;
}

static tw_id make_scalar(tw_ir *ir, tw_ir_op code, tw_id a, tw_id b, tw_id c, uint32_t mask)
{
    tw_ir_node node = tw_ir_blank(code, TW_I64);
    node.args[0] = a;
    node.args[1] = b;
    node.args[2] = c;
    node.mask = mask;
    return tw_ir_value(ir, node);
}

tw_id tw_integers_either(tw_ir *ir, tw_id truth, tw_id yes, tw_id no)
{
    int64_t known;
    if (tw_ir_is_int(ir, truth, &known) || yes == no)
        return known ? yes : no;
    return make_scalar(ir, TW_IR_EITHER, truth, yes, no, 0);
}

tw_id tw_integers_any(tw_ir *ir, tw_id condition, uint32_t mask)
{
    if (ir->nodes[condition]->code == TW_IR_TRUTH)
        return ir->nodes[condition]->args[0];
    return make_scalar(ir, TW_IR_ANY, condition, TW_NONE, TW_NONE, mask);
}

static tw_id positions(tw_ir *ir, tw_id scalar, const int64_t *list, tw_type type)
{
    tw_ir_node node = tw_ir_blank(TW_IR_POSITIONS, type);
    node.args[0] = scalar;
    node.list = list;
    node.count = ir->lanes;
    return tw_ir_value(ir, node);
}

tw_id tw_integers_spread(tw_ir *ir, tw_id scalar, tw_type type)
{
    return positions(ir, scalar, (const int64_t[TW_WIDEST_LANES]){0}, type);
}

static bool is_level(const int64_t *list, uint32_t mask)
{
    bool is = true;
    for (uint32_t left = mask; left; left &= left - 1)
        is &= list[__builtin_ctz(left)] == list[__builtin_ctz(mask)];
    return is;
}

static tw_id find_scalar(walk *w, tw_id id);
static bool take_apart(walk *w, tw_id vector, tw_split *split);

static tw_id negate(tw_ir *ir, tw_id truth)
{
    return tw_ir_scalar_by(ir, TW_IR_EQUAL, truth, 0);
}

static tw_id compare(tw_ir *ir, tw_op op, tw_id a, tw_id b)
{
    int64_t gap, known;
    if (tw_ir_is_int(ir, tw_ir_add_scaled(ir, a, b, -1), &gap) && gap &&
        !tw_ir_is_int(ir, a, &known))
        return TW_NONE; /* scalars would fold this as if nothing wrapped */
    tw_id truth = op == TW_OP_EQ || op == TW_OP_NE   ? tw_ir_scalar(ir, TW_IR_EQUAL, a, b)
                  : op == TW_OP_LT || op == TW_OP_GE ? tw_ir_scalar(ir, TW_IR_LESS, a, b)
                                                     : tw_ir_scalar(ir, TW_IR_LESS, b, a);
    return op == TW_OP_NE || op == TW_OP_GE || op == TW_OP_LE ? negate(ir, truth) : truth;
}

/* `type` is that of the operands. TW_NONE for what scalars cannot do. */
static tw_id apply_scalars(tw_ir *ir, const tw_ir_node *node, tw_type type, tw_id a, tw_id b)
{
    tw_id zero = tw_ir_int(ir, 0);
    tw_op op = node->op;
    int64_t known;
    if (node->form == TW_IR_CONDITION && (op < TW_OP_LT || op > TW_OP_NE))
        return op == TW_OP_BIT_NOT   ? negate(ir, a)
               : op == TW_OP_BIT_AND ? tw_integers_either(ir, a, b, zero)
               : op == TW_OP_BIT_OR  ? tw_integers_either(ir, a, tw_ir_int(ir, 1), b)
                                     : TW_NONE;
    if (b == TW_NONE || !has_modest_terms(ir, a))
        return TW_NONE;
    if (type == TW_U64 && op == TW_OP_MIN && tw_ir_is_int(ir, b, &known) && known >= 0)
        return tw_integers_either(ir, tw_ir_scalar(ir, TW_IR_LESS, a, zero), b,
                                  tw_ir_scalar(ir, TW_IR_LEAST, a, b));
    if (type == TW_U64 || (!has_modest_terms(ir, b) && (op < TW_OP_LT || op > TW_OP_NE)))
        return TW_NONE;
    if (op >= TW_OP_LT && op <= TW_OP_NE)
        return compare(ir, op, a, b);
    if (op == TW_OP_MIN || op == TW_OP_MAX) {
        tw_id keeps = compare(ir, op == TW_OP_MIN ? TW_OP_LT : TW_OP_GT, a, b);
        return keeps == TW_NONE ? TW_NONE : tw_integers_either(ir, keeps, a, b);
    }
    return type == TW_I64 && op == TW_OP_MUL ? tw_ir_scalar(ir, TW_IR_TIMES, a, b) : TW_NONE;
}

/* A value that is the same in all lanes, but that only vectors can work out. */
static tw_id take_lane(const walk *w, tw_id id)
{
    if (w->ir->nodes[id]->form == TW_IR_CONDITION)
        return tw_integers_any(w->ir, id, w->mask);
    return make_scalar(w->ir, TW_IR_LANE, id, TW_NONE, TW_NONE, w->mask);
}

static tw_id operate(walk *w, tw_id id)
{
    tw_ir *ir = w->ir;
    const tw_ir_node *node = ir->nodes[id];
    tw_id of[3] = {TW_NONE, TW_NONE, TW_NONE};
    for (int i = 0; i < 3 && node->args[i] != TW_NONE; i++)
        if ((of[i] = find_scalar(w, node->args[i])) == TW_NONE)
            return TW_NONE;
    const tw_ir_node *first = ir->nodes[node->args[0]];
    bool is_whole = first->form == TW_IR_CONDITION || tw_type_is_integer(first->type);
    if (node->form == TW_IR_VECTOR && !tw_type_is_integer(node->type))
        return of[0]; /* says only that the lanes are alike */
    tw_id scalar = TW_NONE;
    if (node->code == TW_IR_SELECT)
        scalar = tw_integers_either(ir, of[0], of[1], of[2]);
    else if (node->code == TW_IR_APPLY && is_whole)
        scalar = apply_scalars(ir, node, first->type, of[0], of[1]);
    else if (node->code == TW_IR_CONVERT && is_whole)
        scalar = node->form == TW_IR_CONDITION || tw_types[node->type].size == 8 ? of[0]
                 : node->type == TW_I32 ? make_scalar(ir, TW_IR_LOW, of[0], TW_NONE, TW_NONE, 0)
                                        : TW_NONE;
    return scalar != TW_NONE ? scalar : take_lane(w, id);
}

/* What differs between the lanes of a sum's terms may cancel. */
static tw_id find_sum(walk *w, tw_id id)
{
    tw_split split;
    if (!take_apart(w, id, &split) || split.count)
        return TW_NONE;
    return is_level(split.by_lane, w->mask)
               ? tw_ir_offset(w->ir, split.common, split.by_lane[__builtin_ctz(w->mask)])
               : TW_NONE;
}

static tw_id find_scalar(walk *w, tw_id id)
{
    tw_ir *ir = w->ir;
    const tw_ir_node *node = ir->nodes[id];
    if (++w->visits > MOST_VISITS)
        return TW_NONE;
    switch (node->code) {
    case TW_IR_CONSTANT:
        return node->number / MODEST / MODEST ? take_lane(w, id) : tw_ir_int(ir, node->number);
    case TW_IR_TRUTH:
        return node->args[0];
    case TW_IR_BROADCAST:
        return tw_type_is_integer(node->type) ? take_lane(w, id) : tw_ir_int(ir, 0);
    case TW_IR_POSITIONS:
        if (!is_level(node->list, w->mask))
            return TW_NONE;
        return node->type == TW_I64
                   ? tw_ir_offset(ir, node->args[0], node->list[__builtin_ctz(w->mask)])
                   : take_lane(w, id);
    case TW_IR_APPLY:
        if (node->type == TW_I64 && (node->op == TW_OP_ADD || node->op == TW_OP_SUB))
            return find_sum(w, id);
        return operate(w, id);
    case TW_IR_CONVERT:
    case TW_IR_SELECT:
    case TW_IR_FMA:
    case TW_IR_FNMA:
        return operate(w, id);
    default:
        return TW_NONE;
    }
}

tw_id tw_integers_scalar(tw_ir *ir, tw_id vector, uint32_t mask)
{
    return find_scalar(&(walk){ir, mask, 0}, vector);
}

static bool add_part(tw_split *split, tw_id atom, int64_t factor)
{
    int k = 0;
    while (k < split->count && split->parts[k].atom != atom)
        k++;
    if (k == TW_MAX_PARTS)
        return false;
    split->count += k == split->count;
    split->parts[k] = (tw_ir_term){atom, split->parts[k].factor + factor};
    return true;
}

static bool is_modest_constant(const tw_ir *ir, tw_id id)
{
    return ir->nodes[id]->code == TW_IR_CONSTANT && is_modest(ir->nodes[id]->number);
}

static bool add_scaled(walk *w, tw_split *split, tw_id id, int64_t factor)
{
    const tw_ir_node *node = w->ir->nodes[id];
    if (++w->visits > MOST_VISITS || !is_modest(factor))
        return false;
    if (node->code == TW_IR_POSITIONS && has_modest_terms(w->ir, node->args[0])) {
        for (int l = 0; l < w->ir->lanes; l++)
            split->by_lane[l] += factor * node->list[l];
        split->common = tw_ir_add_scaled(w->ir, split->common, node->args[0], factor);
        return true;
    }
    if (node->code == TW_IR_APPLY && (node->op == TW_OP_ADD || node->op == TW_OP_SUB))
        return add_scaled(w, split, node->args[0], factor) &&
               add_scaled(w, split, node->args[1], node->op == TW_OP_ADD ? factor : -factor);
    for (int i = 0; node->code == TW_IR_APPLY && node->op == TW_OP_MUL && i < 2; i++)
        if (is_modest_constant(w->ir, node->args[i]))
            return add_scaled(w, split, node->args[!i],
                              factor * w->ir->nodes[node->args[i]]->number);
    return add_part(split, id, factor);
}

static bool take_apart(walk *w, tw_id vector, tw_split *split)
{
    *split = (tw_split){.common = tw_ir_int(w->ir, 0)};
    if (!add_scaled(w, split, vector, 1))
        return false;
    int kept = 0;
    for (int k = 0; k < split->count; k++) {
        tw_ir_term part = split->parts[k];
        tw_id scalar = part.factor ? find_scalar(w, part.atom) : TW_NONE;
        if (scalar != TW_NONE && has_modest_terms(w->ir, scalar))
            split->common = tw_ir_add_scaled(w->ir, split->common, scalar, part.factor);
        else if (part.factor)
            split->parts[kept++] = part;
    }
    split->count = kept;
    return true;
}

tw_split tw_integers_split(tw_ir *ir, tw_id vector, uint32_t mask)
{
    tw_split split;
    return take_apart(&(walk){ir, mask, 0}, vector, &split)
               ? split
               : (tw_split){tw_ir_int(ir, 0), .count = 1, .parts = {{vector, 1}}};
}

static tw_id low_constant(tw_ir *ir, int64_t number)
{
    return tw_ir_constant(ir, (tw_value){.type = TW_I32, .integer = (int32_t)number});
}

static tw_id find_low(tw_ir *ir, tw_id id, int depth)
{
    const tw_ir_node *node = ir->nodes[id];
    const tw_id *args = node->args;
    if (tw_types[node->type].size < 8 || depth == DEEPEST)
        return tw_ir_convert(ir, id, TW_I32);
    if (node->code == TW_IR_CONSTANT)
        return low_constant(ir, node->number);
    if (node->code == TW_IR_POSITIONS)
        return positions(ir, args[0], node->list, TW_I32);
    if (node->code == TW_IR_CONVERT && tw_type_is_integer(ir->nodes[args[0]]->type))
        return find_low(ir, args[0], depth + 1);
    bool selects = node->code == TW_IR_SELECT;
    if (!selects && !(node->code == TW_IR_APPLY &&
                      (node->op == TW_OP_ADD || node->op == TW_OP_SUB || node->op == TW_OP_MUL)))
        return tw_ir_convert(ir, id, TW_I32);
    tw_id a = find_low(ir, args[selects], depth + 1),
          b = find_low(ir, args[selects + 1], depth + 1);
    return selects ? tw_ir_select(ir, tw_integers_narrow_test(ir, args[0]), a, b)
                   : tw_ir_apply(ir, node->op, a, b);
}

tw_id tw_integers_low(tw_ir *ir, tw_id vector)
{
    return find_low(ir, vector, 0);
}

tw_id tw_split_low(tw_ir *ir, const tw_split *split)
{
    int64_t list[TW_WIDEST_LANES];
    for (int l = 0; l < ir->lanes; l++)
        list[l] = (int32_t)split->by_lane[l];
    tw_id sum = positions(ir, split->common, list, TW_I32);
    for (int k = 0; k < split->count; k++) {
        tw_id part = tw_integers_low(ir, split->parts[k].atom);
        if (split->parts[k].factor != 1)
            part = tw_ir_apply(ir, TW_OP_MUL, part, low_constant(ir, split->parts[k].factor));
        sum = tw_ir_apply(ir, TW_OP_ADD, part, sum);
    }
    return sum;
}

/* An i64 vector as an i32 one, or none, plus a constant; false if it is not that. */
static bool find_widened(const tw_ir *ir, tw_id id, tw_id *narrow, int64_t *constant, int depth)
{
    const tw_ir_node *node = ir->nodes[id];
    if (node->code == TW_IR_CONSTANT && node->number / INT32_MAX == 0) {
        *constant += node->number;
        return true;
    }
    if (node->code == TW_IR_CONVERT && ir->nodes[node->args[0]]->type == TW_I32 &&
        *narrow == TW_NONE) {
        *narrow = node->args[0];
        return true;
    }
    return node->code == TW_IR_APPLY && node->op == TW_OP_ADD && depth < DEEPEST &&
           find_widened(ir, node->args[0], narrow, constant, depth + 1) &&
           find_widened(ir, node->args[1], narrow, constant, depth + 1);
}

static tw_id narrow_comparison(tw_ir *ir, tw_id id)
{
    const tw_ir_node *node = ir->nodes[id];
    tw_id sides[2] = {TW_NONE, TW_NONE};
    int64_t constants[2] = {0, 0};
    for (int i = 0; i < 2; i++)
        if (node->type != TW_I64 || !find_widened(ir, node->args[i], &sides[i], &constants[i], 0))
            return id;
    int fixed = sides[1] == TW_NONE;
    int64_t rest = constants[fixed] - constants[!fixed];
    if (rest / INT32_MAX || sides[!fixed] == TW_NONE || (rest && sides[fixed] != TW_NONE))
        return id;
    if (sides[fixed] == TW_NONE)
        sides[fixed] = low_constant(ir, rest);
    return tw_ir_apply(ir, node->op, sides[0], sides[1]);
}

static tw_id narrow_test(tw_ir *ir, tw_id id, int depth)
{
    const tw_ir_node *node = ir->nodes[id];
    if (node->code == TW_IR_CONVERT)
        return narrow_test(ir, node->args[0], depth);
    if (node->code != TW_IR_APPLY || depth == DEEPEST)
        return id;
    if (node->op >= TW_OP_LT && node->op <= TW_OP_NE)
        return narrow_comparison(ir, id);
    tw_id a = narrow_test(ir, node->args[0], depth + 1);
    if (node->args[1] == TW_NONE)
        return tw_ir_apply(ir, node->op, a, TW_NONE);
    tw_id b = narrow_test(ir, node->args[1], depth + 1);
    bool is_wider = tw_types[ir->nodes[a]->type].size > tw_types[ir->nodes[b]->type].size;
    return tw_ir_apply(ir, node->op, is_wider ? b : a, is_wider ? a : b);
}

tw_id tw_integers_narrow_test(tw_ir *ir, tw_id condition)
{
    return narrow_test(ir, condition, 0);
}
