/* Arithmetic on the entries that unrolling makes known. A value is kept as a power of i times a
 * node, so values that differ only by such a factor share that node and all that is made of it:
 * this is how the four rows of a spin projector come down to two. */
#include "codegen/instance/builder.h"
#include "codegen/sums.h"

/* i^turns * node. A real has an even number of turns. */
typedef struct {
    int node, turns;
} turned;

static bool is_constant(const tw_builder *b, int n)
{
    return tw_node_at(b, n)->kind == TW_NODE_CONSTANT;
}

static bool is_number(const tw_builder *b, int n, double real, double imag)
{
    const tw_node *node = tw_node_at(b, n);
    return is_constant(b, n) && node->constant.real == real && node->constant.imag == imag;
}

/* The turns of a constant that is 1, i, -1 or -i; or TW_NONE. */
static int unit_turns(const tw_builder *b, int n)
{
    static const double units[4][2] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
    for (int turns = 0; turns < 4; turns++)
        if (is_number(b, n, units[turns][0], units[turns][1]))
            return turns;
    return TW_NONE;
}

/* The z of a node that is complex(-imag(z), real(z)), or TW_NONE. */
static int turned_once(const tw_builder *b, const tw_node *node)
{
    if (!tw_node_applies(node, TW_OP_COMPLEX))
        return TW_NONE;
    const tw_node *first = tw_node_at(b, node->args[0]), *second = tw_node_at(b, node->args[1]);
    if (!tw_node_applies(first, TW_OP_NEG) || !tw_node_applies(second, TW_OP_REAL))
        return TW_NONE;
    first = tw_node_at(b, first->args[0]);
    bool is_turn = tw_node_applies(first, TW_OP_IMAG) && first->args[0] == second->args[0] &&
                   tw_node_at(b, second->args[0])->type == node->type;
    return is_turn ? second->args[0] : TW_NONE;
}

static turned split(tw_builder *b, int n)
{
    tw_node node = *tw_node_at(b, n);
    bool negates = tw_node_applies(&node, TW_OP_NEG), is_stage = node.kind == TW_NODE_STAGE;
    int inner = negates || is_stage ? node.args[0] : turned_once(b, &node);
    if (inner == TW_NONE)
        return (turned){n, 0};
    turned value = split(b, inner);
    if (!is_stage)
        return (turned){value.node, (value.turns + 1 + negates) % 4};
    node.args[0] = value.node;
    return (turned){tw_graph_node(b->graph, node), value.turns};
}

static int join(tw_builder *b, int n, int turns)
{
    tw_type type = tw_node_at(b, n)->type, part = tw_types[type].part;
    if (turns & 1) {
        int first = tw_make(b, TW_OP_NEG, part, tw_make(b, TW_OP_IMAG, part, n, TW_NONE), TW_NONE);
        n = tw_make(b, TW_OP_COMPLEX, type, first, tw_make(b, TW_OP_REAL, part, n, TW_NONE));
    }
    return turns & 2 ? tw_make(b, TW_OP_NEG, type, n, TW_NONE) : n;
}

static int turn(tw_builder *b, int n, int turns)
{
    turned value = split(b, n);
    return join(b, value.node, value.turns + turns);
}

/* `op` is TW_OP_MUL or TW_OP_DIV. */
static int scale(tw_builder *b, tw_op op, int x, int y)
{
    bool multiplies = op == TW_OP_MUL;
    if (is_number(b, x, 0, 0) || (multiplies && is_number(b, y, 0, 0)))
        return tw_make_real(b, tw_node_at(b, x)->type, 0);
    if (multiplies && unit_turns(b, x) != TW_NONE)
        return turn(b, y, unit_turns(b, x));
    if (unit_turns(b, y) != TW_NONE)
        return turn(b, x, multiplies ? unit_turns(b, y) : 4 - unit_turns(b, y));
    turned left = split(b, x), right = split(b, y);
    return join(b, tw_graph_apply(b->graph, op, left.node, right.node),
                left.turns + (multiplies ? right.turns : 4 - right.turns));
}

static bool is_operation(const tw_builder *b, int n)
{
    return tw_node_at(b, n)->kind == TW_NODE_APPLY;
}

/* x + i^turns * y. */
static int add(tw_builder *b, int x, int y, int turns)
{
    if (is_number(b, y, 0, 0))
        return x;
    if (is_number(b, x, 0, 0))
        return is_constant(b, y) && turns == 2
                   ? tw_fold(b, TW_OP_NEG, tw_node_at(b, y)->type, y, TW_NONE, true)
                   : turn(b, y, turns);
    turned left = split(b, x), right = split(b, y);
    right.turns += turns;
    if (!tw_type_is_complex(tw_node_at(b, x)->type)) {
        left = (turned){x, 0}; /* which keeps the sign of a sum that is zero */
    } else if (right.node < left.node && !is_operation(b, left.node) &&
               !is_operation(b, right.node)) {
        turned first = right;
        right = left;
        left = first;
    }
    int gap = (right.turns - left.turns) & 3;
    int sum = tw_graph_apply(b->graph, gap & 2 ? TW_OP_SUB : TW_OP_ADD, left.node,
                             join(b, right.node, gap & 1));
    return join(b, sum, left.turns);
}

static int work_out(tw_builder *b, tw_op op, tw_type type, int x, int y)
{
    if (!is_constant(b, x) || (y != TW_NONE && !is_constant(b, y)))
        return TW_NONE;
    tw_value args[2] = {tw_node_at(b, x)->constant, tw_node_at(b, y == TW_NONE ? x : y)->constant};
    tw_value result;
    return tw_value_apply(op, type, args, &result) ? TW_NONE : tw_graph_constant(b->graph, result);
}

int tw_fold(tw_builder *b, tw_op op, tw_type type, int x, int y, bool is_free)
{
    bool is_exact = tw_type_is_integer(type) || op == TW_OP_CAST;
    int known = is_exact || is_free ? work_out(b, op, type, x, y) : TW_NONE;
    if (known != TW_NONE || is_exact || !is_free)
        return known;
    if (op == TW_OP_MUL || op == TW_OP_DIV)
        return scale(b, op, x, y);
    if (op == TW_OP_ADD || op == TW_OP_SUB)
        return add(b, x, y, op == TW_OP_SUB ? 2 : 0);
    return op == TW_OP_NEG ? turn(b, x, 2) : TW_NONE;
}

/* Whether the terms are reals, and none is a constant or would make a multiply-add. */
static bool are_plain(tw_builder *b, const turned *terms, int count)
{
    bool are = !tw_type_is_complex(tw_node_at(b, terms[0].node)->type);
    for (int k = 0; are && k < count; k++) {
        int n = split(b, terms[k].node).node;
        are = !is_constant(b, n) && !tw_node_applies(tw_node_at(b, n), TW_OP_MUL);
    }
    return are;
}

/* Adds neighbours, down to two terms. A tree is done sooner than a chain, and sums that differ in
 * the signs of whole pairs, as the moments of a lattice do, share those. */
static int pair_up(tw_builder *b, turned *terms, int count)
{
    for (; count > 2; count = (count + 1) / 2) {
        for (int k = 0; k < count; k += 2) {
            turned sum = split(b, terms[k].node);
            sum.turns += terms[k].turns;
            if (k + 1 < count)
                sum.node =
                    add(b, sum.node, terms[k + 1].node, (terms[k + 1].turns - sum.turns) & 3);
            terms[k / 2] = sum;
        }
    }
    return count;
}

static int add_all(tw_builder *b, turned *terms, int count)
{
    count = are_plain(b, terms, count) ? pair_up(b, terms, count) : count;
    int sum = terms[0].turns ? turn(b, terms[0].node, terms[0].turns) : terms[0].node;
    for (int k = 1; k < count; k++) {
        int known = terms[k].turns
                        ? TW_NONE
                        : work_out(b, TW_OP_ADD, tw_node_at(b, sum)->type, sum, terms[k].node);
        sum = known != TW_NONE ? known : add(b, sum, terms[k].node, terms[k].turns);
    }
    return sum;
}

/* Joins to term `first` the later ones that have its divisor, or one of its complex factors: for
 * reals, a multiply-add is as cheap as an addition. Those become zeros. */
static void collect(tw_builder *b, int *terms, int first, int count, int side)
{
    turned own = split(b, terms[first]);
    tw_node node = *tw_node_at(b, own.node);
    if (!(tw_node_applies(&node, TW_OP_DIV) && side == 1) &&
        !(tw_node_applies(&node, TW_OP_MUL) && tw_type_is_complex(node.type)))
        return;
    turned *rests = TW_NEW(b->arena, turned, count);
    int found = 0;
    rests[found++] = (turned){node.args[!side], own.turns};
    for (int k = first + 1; k < count; k++) {
        turned term = split(b, terms[k]);
        tw_node other = *tw_node_at(b, term.node);
        if (!tw_node_applies(&other, node.op) || other.args[side] != node.args[side])
            continue;
        rests[found++] = (turned){other.args[!side], term.turns};
        terms[k] = tw_make_real(b, node.type, 0);
    }
    if (found == 1)
        return;
    int rest = add_all(b, rests, found);
    terms[first] = scale(b, node.op, side ? rest : node.args[0], side ? node.args[1] : rest);
}

int tw_fold_sum(tw_builder *b, int *terms, int count)
{
    turned *kept = TW_NEW(b->arena, turned, count);
    int found = 0;
    for (int k = 0; k < count; k++) {
        for (int side = 0; side < 2; side++)
            collect(b, terms, k, count, side);
        if (!is_number(b, terms[k], 0, 0))
            kept[found++] = (turned){terms[k], 0};
    }
    return found ? add_all(b, kept, found) : terms[0];
}

bool tw_truth_may_hold(const tw_builder *b, int *truth)
{
    if (!b->unrolling || *truth == TW_NONE || !is_constant(b, *truth))
        return true;
    bool holds = tw_node_at(b, *truth)->constant.integer != 0;
    *truth = TW_NONE;
    return holds;
}
