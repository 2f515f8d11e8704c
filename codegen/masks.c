/* A comparison of two sides that are linear in the positions is decided, over a box, by two of the
 * box's corners. */
#include "codegen/masks.h"

#include <string.h>

#include "codegen/graph.h"
#include "codegen/ir/integers.h"
#include "codegen/loops.h"
#include "codegen/sums.h"

enum { DEEPEST = 12, STEEPEST = 1 << 20 };

/* Whether a node is cheap, and has its final value before anything is summed or written. */
static TW_OWN_FRAME bool is_at_hand(const tw_group *g, int root)
{
    bool live[root + 1];
    memset(live, 0, sizeof live);
    tw_graph_mark(g, root, live);
    for (int n = 0; n <= root; n++)
        if (live[n] && (g->nodes[n].kind == TW_NODE_REDUCE || g->nodes[n].kind == TW_NODE_TOTAL ||
                        tw_node_buffer(g, &g->nodes[n]) == 0))
            return false;
    return true;
}

/* Adds `factor` times the node's slope along each axis. */
static bool add_slopes(const tw_group *g, int n, int64_t factor, int depth, int64_t *slopes)
{
    const tw_node *node = &g->nodes[n];
    if (!node->uses)
        return is_at_hand(g, n);
    if (depth > DEEPEST || factor / STEEPEST != 0)
        return false;
    if (node->kind == TW_NODE_POSITION) {
        slopes[node->which] += factor;
        return true;
    }
    if (tw_node_applies(node, TW_OP_CAST) && node->which == TW_LOSSLESS)
        return add_slopes(g, node->args[0], factor, depth + 1, slopes);
    if (node->kind != TW_NODE_APPLY || node->type != TW_I64)
        return false;
    if (node->op == TW_OP_ADD || node->op == TW_OP_SUB)
        return add_slopes(g, node->args[0], factor, depth + 1, slopes) &&
               add_slopes(g, node->args[1], node->op == TW_OP_ADD ? factor : -factor, depth + 1,
                          slopes);
    for (int i = 0; node->op == TW_OP_MUL && i < 2; i++) {
        const tw_node *scale = &g->nodes[node->args[i]];
        if (scale->kind == TW_NODE_CONSTANT && scale->constant.integer / STEEPEST == 0)
            return add_slopes(g, node->args[!i], factor * scale->constant.integer, depth + 1,
                              slopes);
    }
    return false;
}

/* Whether node `n`, with `op` for its own, is such a comparison. It is likelier to hold where the
 * slopes lead up. */
static bool find_slopes(const tw_group *g, int n, tw_op op, int64_t *slopes)
{
    const tw_node *node = &g->nodes[n];
    if (node->kind != TW_NODE_APPLY || op < TW_OP_LT || op > TW_OP_GE ||
        !tw_type_is_integer(g->nodes[node->args[0]].type))
        return false;
    int64_t sign = op <= TW_OP_LE ? -1 : 1;
    return add_slopes(g, node->args[0], sign, 0, slopes) &&
           add_slopes(g, node->args[1], -sign, 0, slopes);
}

/* Whether it is two such sides being unequal, which they are everywhere if one is always less. */
static bool leaves_out_a_plane(const tw_group *g, int n)
{
    return tw_node_applies(&g->nodes[n], TW_OP_NE) &&
           find_slopes(g, n, TW_OP_LT, (int64_t[TW_MAX_AXES]){0});
}

static bool is_decidable(const tw_group *g, int n, int depth)
{
    const tw_node *node = &g->nodes[n];
    if (tw_node_applies(node, TW_OP_AND) && depth < DEEPEST)
        return is_decidable(g, node->args[0], depth + 1) ||
               is_decidable(g, node->args[1], depth + 1);
    return find_slopes(g, n, node->op, (int64_t[TW_MAX_AXES]){0});
}

int tw_group_write_mask(const tw_group *g)
{
    const tw_node *node = &g->nodes[g->result];
    if (!tw_node_applies(node, TW_OP_IF))
        return TW_NONE;
    const tw_node *otherwise = &g->nodes[node->args[2]];
    bool keeps = otherwise->kind == TW_NODE_READ && otherwise->which == 0;
    return keeps && is_decidable(g, node->args[0], 0) ? node->args[0] : TW_NONE;
}

int tw_term_mask(const tw_group *g, tw_op reducer, int term)
{
    if (term == TW_NONE || !tw_node_applies(&g->nodes[term], TW_OP_IF))
        return TW_NONE;
    const tw_node *node = &g->nodes[term], *otherwise = &g->nodes[node->args[2]];
    tw_value identity = tw_reducer_identity(reducer, node->type), value = otherwise->constant;
    bool skips = otherwise->kind == TW_NODE_CONSTANT && value.integer == identity.integer &&
                 value.real == identity.real && value.imag == identity.imag;
    return skips ? node->args[0] : TW_NONE;
}

int tw_group_term_mask(const tw_group *g)
{
    int mask = tw_term_mask(g, g->reducer, g->term);
    return mask != TW_NONE && (is_decidable(g, mask, 0) || leaves_out_a_plane(g, mask)) ? mask
                                                                                        : TW_NONE;
}

typedef struct {
    const tw_formulas *formulas;
    const tw_id *ends[2];
    bool everywhere;
} question;

static TW_OWN_FRAME tw_id test_corner(const question *q, int n, tw_op op)
{
    tw_ir *ir = q->formulas->ir;
    const tw_group *g = q->formulas->group;
    int64_t slopes[TW_MAX_AXES] = {0};
    if (!find_slopes(g, n, op, slopes))
        return tw_ir_int(ir, !q->everywhere);
    tw_grid grid;
    tw_grid_make(ir, g->axis_count, NULL, 0, &grid);
    tw_frame corner = tw_frame_start(&grid);
    tw_frame_arrange(&corner, NULL, 0, 0);
    TW_EACH_AXIS (axis, g->nodes[n].uses)
        corner.origin[axis] = q->ends[(slopes[axis] > 0) != q->everywhere][axis];
    tw_id sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] =
            tw_formula_evaluate(q->formulas, &corner, g->nodes[n].args[i], (tw_bundle){0}).real[0];
    tw_id holds = tw_ir_apply(ir, op, sides[0], sides[1]);
    tw_id scalar = ir->threads ? TW_NONE : tw_integers_scalar(ir, holds, 1);
    return scalar != TW_NONE ? scalar
                             : tw_ir_greatest(ir, tw_arithmetic_value(ir, holds, TW_I64), 1, 1);
}

static tw_id test(const question *q, int n, int depth)
{
    const tw_node *node = &q->formulas->group->nodes[n];
    if (q->everywhere && leaves_out_a_plane(q->formulas->group, n)) {
        tw_id is_less = test_corner(q, n, TW_OP_LT);
        return tw_ir_add_scaled(q->formulas->ir, is_less, test_corner(q, n, TW_OP_GT), 1);
    }
    if (!tw_node_applies(node, TW_OP_AND) || depth == DEEPEST)
        return test_corner(q, n, node->op);
    tw_id first = test(q, node->args[0], depth + 1);
    return tw_ir_scalar(q->formulas->ir, TW_IR_TIMES, first, test(q, node->args[1], depth + 1));
}

tw_id tw_mask_may_hold(const tw_formulas *formulas, int mask, const tw_id *first, const tw_id *last)
{
    return mask == TW_NONE ? tw_ir_int(formulas->ir, 1)
                           : test(&(question){formulas, {first, last}, false}, mask, 0);
}

tw_id tw_mask_must_hold(const tw_formulas *formulas, int mask, const tw_id *first,
                        const tw_id *last)
{
    return mask == TW_NONE ? tw_ir_int(formulas->ir, 0)
                           : test(&(question){formulas, {first, last}, true}, mask, 0);
}
