/* Constructors of IR values. Scalars are kept as linear forms, so that addresses fold. */
#include <assert.h>

#include "base/numbers.h"
#include "codegen/ir/bounds.h"

tw_ir_node tw_ir_as_linear(const tw_ir *ir, tw_id id, tw_ir_term *own)
{
    if (ir->nodes[id]->code == TW_IR_LINEAR)
        return *ir->nodes[id];
    *own = (tw_ir_term){id, 1};
    return (tw_ir_node){.count = 1, .terms = own};
}

tw_id tw_ir_linear(tw_ir *ir, int64_t constant, const tw_ir_term *terms, int count)
{
    if (count == 1 && constant == 0 && terms[0].factor == 1)
        return terms[0].atom;
    tw_ir_node node = tw_ir_blank(TW_IR_LINEAR, TW_I64);
    node.number = constant;
    node.terms = count ? terms : NULL;
    node.count = count;
    return tw_ir_value(ir, node);
}

tw_id tw_ir_int(tw_ir *ir, int64_t value)
{
    return tw_ir_linear(ir, value, NULL, 0);
}

bool tw_ir_is_int(const tw_ir *ir, tw_id id, int64_t *value)
{
    *value = ir->nodes[id]->number;
    return ir->nodes[id]->code == TW_IR_LINEAR && ir->nodes[id]->count == 0;
}

tw_id tw_ir_leaf(tw_ir *ir, tw_ir_op code, int64_t number)
{
    tw_ir_node node = tw_ir_blank(code, TW_I64);
    node.number = number;
    return tw_ir_value(ir, node);
}

tw_id tw_ir_index(tw_ir *ir, tw_ir_op code, int64_t count)
{
    return count == 1 ? tw_ir_int(ir, 0) : tw_ir_leaf(ir, code, count);
}

tw_id tw_ir_add_scaled(tw_ir *ir, tw_id a, tw_id b, int64_t factor)
{
    if (factor == 0)
        return a;
    tw_ir_term own[2];
    tw_ir_node x = tw_ir_as_linear(ir, a, &own[0]), y = tw_ir_as_linear(ir, b, &own[1]);
    tw_ir_term terms[x.count + y.count + 1];
    int count = 0;
    for (int i = 0, j = 0; i < x.count || j < y.count;) {
        bool from_x = j == y.count || (i < x.count && x.terms[i].atom <= y.terms[j].atom);
        tw_ir_term term = from_x ? x.terms[i++] : (tw_ir_term){y.terms[j].atom, 0};
        if (j < y.count && y.terms[j].atom == term.atom)
            term.factor += factor * y.terms[j++].factor;
        if (term.factor)
            terms[count++] = term;
    }
    return tw_ir_linear(ir, x.number + factor * y.number, terms, count);
}

tw_id tw_ir_offset(tw_ir *ir, tw_id a, int64_t constant)
{
    if (constant == 0)
        return a;
    tw_ir_term own;
    tw_ir_node x = tw_ir_as_linear(ir, a, &own);
    return tw_ir_linear(ir, x.number + constant, x.terms, x.count);
}

tw_id tw_ir_split(tw_ir *ir, tw_id id, int64_t *constant, int64_t *step)
{
    tw_ir_term own;
    tw_ir_node x = tw_ir_as_linear(ir, id, &own);
    *constant = x.number;
    *step = 0;
    for (int i = 0; i < x.count; i++)
        *step = tw_common_divisor(*step, x.terms[i].factor);
    return x.number ? tw_ir_linear(ir, 0, x.terms, x.count) : id;
}

/* Division by a constant that every factor is a multiple of. */
static tw_id divide_exactly(tw_ir *ir, tw_ir_op code, tw_id a, int64_t divisor)
{
    tw_ir_term own;
    tw_ir_node x = tw_ir_as_linear(ir, a, &own);
    int64_t rest = (x.number % divisor + divisor) % divisor;
    tw_ir_term terms[x.count + 1];
    for (int i = 0; i < x.count; i++) {
        if (x.terms[i].factor % divisor)
            return TW_NONE;
        terms[i] = (tw_ir_term){x.terms[i].atom, x.terms[i].factor / divisor};
    }
    if (code == TW_IR_REMAINDER)
        return tw_ir_int(ir, rest);
    return tw_ir_linear(ir, (x.number - rest) / divisor, terms, x.count);
}

static tw_id fold(tw_ir *ir, tw_ir_op code, tw_id a, tw_id b)
{
    int64_t x, y;
    if (code == TW_IR_TIMES && tw_ir_is_int(ir, a, &x))
        return tw_ir_add_scaled(ir, tw_ir_int(ir, 0), b, x);
    if (code == TW_IR_TIMES)
        return tw_ir_is_int(ir, b, &y) ? tw_ir_add_scaled(ir, tw_ir_int(ir, 0), a, y) : TW_NONE;
    if (code == TW_IR_DIVIDE || code == TW_IR_REMAINDER)
        return tw_ir_is_int(ir, b, &y) ? divide_exactly(ir, code, a, y) : TW_NONE;
    if (!tw_ir_is_int(ir, tw_ir_add_scaled(ir, a, b, -1), &x))
        return TW_NONE;
    if (code == TW_IR_LEAST)
        return x < 0 ? a : b;
    return tw_ir_int(ir, code == TW_IR_LESS ? x < 0 : x == 0);
}

tw_id tw_ir_scalar(tw_ir *ir, tw_ir_op code, tw_id a, tw_id b)
{
    assert(code >= TW_IR_TIMES && code <= TW_IR_EQUAL);
    tw_id folded = fold(ir, code, a, b);
    if (folded == TW_NONE && ir->threads)
        folded = tw_bounds_simplify(ir, code, a, b);
    if (folded != TW_NONE)
        return folded;
    tw_ir_node node = tw_ir_blank(code, TW_I64);
    node.args[0] = a;
    node.args[1] = b;
    return tw_ir_value(ir, node);
}

tw_id tw_ir_scalar_by(tw_ir *ir, tw_ir_op code, tw_id a, int64_t b)
{
    return tw_ir_scalar(ir, code, a, tw_ir_int(ir, b));
}

tw_id tw_ir_take_digit(tw_ir *ir, tw_id *number, int64_t count)
{
    tw_id digit = tw_ir_scalar_by(ir, TW_IR_REMAINDER, *number, count);
    *number = tw_ir_scalar_by(ir, TW_IR_DIVIDE, *number, count);
    return digit;
}

tw_id tw_ir_greatest(tw_ir *ir, tw_id vector, uint32_t mask, int64_t most)
{
    tw_ir_node node = tw_ir_blank(TW_IR_GREATEST, TW_I64);
    node.args[0] = vector;
    node.mask = mask;
    node.number = most;
    return tw_ir_value(ir, node);
}

tw_id tw_ir_constant(tw_ir *ir, tw_value value)
{
    tw_ir_node node = tw_ir_blank(TW_IR_CONSTANT, tw_types[value.type].part);
    node.number = value.integer;
    node.real = value.real;
    return tw_ir_value(ir, node);
}

static bool is_negation(const tw_ir *ir, tw_id id)
{
    return ir->nodes[id]->code == TW_IR_APPLY && ir->nodes[id]->op == TW_OP_NEG;
}

/* The plainer value that `id` is the negative of, but for the sign of a zero; or TW_NONE. Opposite
 * directions of a lattice share their work through it. */
static tw_id find_opposite(tw_ir *ir, tw_id id)
{
    const tw_ir_node *node = ir->nodes[id];
    if (is_negation(ir, id))
        return node->args[0];
    if (node->code != TW_IR_APPLY || (node->op != TW_OP_ADD && node->op != TW_OP_SUB))
        return TW_NONE;
    tw_id first = find_opposite(ir, node->args[0]);
    return first == TW_NONE ? TW_NONE
                            : tw_ir_apply(ir, node->op == TW_OP_ADD ? TW_OP_SUB : TW_OP_ADD, first,
                                          node->args[1]);
}

tw_id tw_ir_apply(tw_ir *ir, tw_op op, tw_id a, tw_id b)
{
    tw_id opposite = op == TW_OP_MUL && a == b ? find_opposite(ir, a) : TW_NONE;
    if (opposite != TW_NONE)
        return tw_ir_apply(ir, op, opposite, opposite);
    if (op == TW_OP_NEG && is_negation(ir, a))
        return ir->nodes[a]->args[0];
    if (op == TW_OP_ADD && is_negation(ir, b))
        return tw_ir_apply(ir, TW_OP_SUB, a, ir->nodes[b]->args[0]);
    tw_ir_node node = tw_ir_blank(TW_IR_APPLY, ir->nodes[a]->type);
    node.op = op;
    node.form = op >= TW_OP_LT && op <= TW_OP_NE ? TW_IR_CONDITION : ir->nodes[a]->form;
    node.args[0] = a;
    node.args[1] = b == TW_NONE ? b : tw_ir_convert(ir, b, node.type);
    return tw_ir_value(ir, node);
}

tw_id tw_ir_convert(tw_ir *ir, tw_id a, tw_type type)
{
    if (ir->nodes[a]->type == type)
        return a;
    const tw_ir_node *from = ir->nodes[a];
    tw_type before = from->code == TW_IR_CONVERT ? ir->nodes[from->args[0]]->type : from->type;
    if ((before == TW_I32 && from->type == TW_I64) ||
        (before == TW_F32 && from->type == TW_F64 && type == TW_F32)) /* no value was changed */
        return tw_ir_convert(ir, from->args[0], type);
    tw_ir_node node = tw_ir_blank(TW_IR_CONVERT, type);
    node.form = ir->nodes[a]->form;
    node.args[0] = a;
    return tw_ir_value(ir, node);
}

tw_id tw_ir_fma(tw_ir *ir, bool negated, tw_id a, tw_id b, tw_id c)
{
    if (is_negation(ir, a))
        return tw_ir_fma(ir, !negated, ir->nodes[a]->args[0], b, c);
    if (is_negation(ir, b))
        return tw_ir_fma(ir, !negated, a, ir->nodes[b]->args[0], c);
    bool hides_zeros = ir->nodes[c]->code == TW_IR_CONSTANT && ir->nodes[c]->real != 0;
    tw_id opposite = hides_zeros ? find_opposite(ir, b) : TW_NONE;
    if (opposite != TW_NONE)
        return tw_ir_fma(ir, !negated, a, opposite, c);
    tw_ir_node node = tw_ir_blank(negated ? TW_IR_FNMA : TW_IR_FMA, ir->nodes[a]->type);
    node.args[0] = a;
    node.args[1] = b;
    node.args[2] = c;
    return tw_ir_value(ir, node);
}

/* The vector whose lanes alone make up a value; otherwise the value itself. */
static tw_id find_unshuffled(const tw_ir *ir, tw_id id)
{
    const tw_ir_node *node = ir->nodes[id];
    bool is_shuffled = node->code == TW_IR_PERMUTE ||
                       (node->code == TW_IR_SHUFFLE && node->args[0] == node->args[1]);
    return is_shuffled ? node->args[0] : id;
}

/* Which lane of that vector each of the value's lanes is. */
static tw_id find_picks(tw_ir *ir, tw_id id)
{
    const tw_ir_node *node = ir->nodes[id];
    if (node->code == TW_IR_PERMUTE)
        return node->args[1];
    int64_t list[ir->lanes];
    for (int l = 0; l < ir->lanes; l++)
        list[l] = find_unshuffled(ir, id) == id ? l : node->list[l] % ir->lanes;
    tw_ir_node picks =
        tw_ir_blank(TW_IR_POSITIONS, tw_types[node->type].size == 8 ? TW_I64 : TW_I32);
    picks.args[0] = tw_ir_int(ir, 0);
    picks.list = list;
    picks.count = ir->lanes;
    return tw_ir_value(ir, picks);
}

/* Many vectors make the same choice between two orders of their lanes, so it is made on the picks.
 */
static tw_id choose_order(tw_ir *ir, tw_id truth, tw_id a, tw_id b)
{
    tw_ir_node node = tw_ir_blank(TW_IR_PERMUTE, ir->nodes[a]->type);
    tw_id yes = find_picks(ir, a), no = find_picks(ir, b);
    tw_ir_node own = tw_ir_blank(TW_IR_TRUTH, ir->nodes[yes]->type);
    own.form = TW_IR_CONDITION;
    own.args[0] = ir->nodes[truth]->args[0];
    node.args[0] = find_unshuffled(ir, a);
    node.args[1] = tw_ir_select(ir, tw_ir_value(ir, own), yes, no);
    return tw_ir_value(ir, node);
}

tw_id tw_ir_select(tw_ir *ir, tw_id condition, tw_id a, tw_id b)
{
    if (a != b && ir->nodes[condition]->code == TW_IR_TRUTH && ir->nodes[a]->form == TW_IR_VECTOR &&
        find_unshuffled(ir, a) == find_unshuffled(ir, b) && tw_types[ir->nodes[a]->type].size >= 4)
        return choose_order(ir, condition, a, b);
    tw_ir_node node = tw_ir_blank(TW_IR_SELECT, ir->nodes[a]->type);
    node.args[0] = tw_ir_convert(ir, condition, node.type);
    node.args[1] = a;
    node.args[2] = b;
    return tw_ir_value(ir, node);
}

tw_id tw_ir_shuffle(tw_ir *ir, tw_id a, tw_id b, const int64_t *picks)
{
    tw_ir_node node = tw_ir_blank(TW_IR_SHUFFLE, ir->nodes[a]->type);
    node.args[0] = a;
    node.args[1] = b;
    node.list = picks;
    node.count = ir->lanes;
    return tw_ir_value(ir, node);
}

tw_ir_node tw_ir_memory(tw_ir *ir, tw_ir_op code, int pointer, tw_id offset)
{
    tw_ir_node node = tw_ir_blank(code, ir->pointers[pointer].type);
    int64_t step;
    node.pointer = pointer;
    offset = ir->threads ? tw_digits_join(ir, offset) : offset;
    node.args[0] = tw_ir_split(ir, offset, &node.number, &step);
    return node;
}
