/* Finds lower bounds for the arguments of rsqrt. A NaN counts as above any bound. */
#include "codegen/gpu/roots.h"

#include <float.h>

#include "codegen/graph.h"
#include "codegen/sums.h"

static bool is_never_negative(const tw_node *node, const bool *known)
{
    if (node->kind == TW_NODE_CONSTANT)
        return node->constant.real >= 0;
    if (node->kind == TW_NODE_STAGE || (node->kind == TW_NODE_REDUCE && node->op == TW_OP_ADD))
        return known[node->args[0]];
    if (tw_node_applies(node, TW_OP_MUL) && node->args[0] == node->args[1])
        return true;
    if (tw_node_applies(node, TW_OP_MUL) || tw_node_applies(node, TW_OP_ADD))
        return known[node->args[0]] && known[node->args[1]];
    return tw_node_applies(node, TW_OP_ABS) || tw_node_applies(node, TW_OP_ABS2);
}

/* A node without axes that node `n` is no less than, or TW_NONE. */
static int find_floor(const tw_group *g, int n, const bool *is_nonnegative, const int *floors)
{
    const tw_node *node = &g->nodes[n];
    if (!node->uses)
        return n;
    for (int i = 0; tw_node_applies(node, TW_OP_ADD) && i < 2; i++)
        if (is_nonnegative[node->args[i]] && floors[node->args[!i]] != TW_NONE)
            return floors[node->args[!i]];
    return node->kind == TW_NODE_STAGE ? floors[node->args[0]] : TW_NONE;
}

/* The margin is for a floor that is a product, which its sum does not round. */
static tw_id is_normal(const tw_formulas *formulas, const tw_frame *frame, int floor)
{
    tw_ir *ir = formulas->ir;
    tw_id value = tw_formula_evaluate(formulas, frame, floor, (tw_bundle){0}).real[0];
    tw_id least = tw_ir_constant(ir, (tw_value){.type = TW_F32, .real = 2 * FLT_MIN});
    tw_id holds = tw_arithmetic_value(ir, tw_ir_apply(ir, TW_OP_GE, value, least), TW_I64);
    return tw_ir_greatest(ir, holds, 1, 1);
}

tw_id tw_roots_are_normal(const tw_formulas *formulas, const tw_frame *frame)
{
    const tw_group *g = formulas->group;
    tw_ir *ir = formulas->ir;
    bool *live = TW_NEW(ir->arena, bool, g->node_count);
    bool *is_nonnegative = TW_NEW(ir->arena, bool, g->node_count);
    int *floors = TW_NEW(ir->arena, int, g->node_count);
    tw_graph_mark(g, g->term, live);
    tw_id all = tw_ir_int(ir, 1);
    for (int n = 0; n <= g->term; n++) {
        const tw_node *node = &g->nodes[n];
        is_nonnegative[n] = node->type == TW_F32 && is_never_negative(node, is_nonnegative);
        floors[n] = find_floor(g, n, is_nonnegative, floors);
        if (!live[n] || node->type != TW_F32 || !tw_node_applies(node, TW_OP_RSQRT))
            continue;
        if (floors[node->args[0]] == TW_NONE)
            return TW_NONE;
        all = tw_ir_scalar(ir, TW_IR_TIMES, all, is_normal(formulas, frame, floors[node->args[0]]));
    }
    return all;
}

void tw_roots_take_as_normal(tw_ir *ir, int first)
{
    for (int n = 0; n < ir->node_count; n++) {
        tw_ir_node *node = ir->nodes[n];
        if (node->code == TW_IR_EACH && node->op == TW_OP_RSQRT && node->type == TW_F32 &&
            node->home >= first)
            node->number = TW_NORMAL_ROOT;
    }
}
