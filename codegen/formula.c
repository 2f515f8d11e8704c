/* Walks a formula once for a whole frame. Equal values merge in the IR, which is all that makes a
 * contraction an outer product in registers, and lets a stencil's points share their loads. */
#include "codegen/formula.h"

#include <string.h>

#include "codegen/branches.h"
#include "codegen/components.h"
#include "codegen/edges.h"
#include "codegen/formula_walk.h"
#include "codegen/graph.h"
#include "codegen/indices.h"
#include "codegen/indirect.h"
#include "codegen/ir/integers.h"
#include "codegen/products.h"

/* Values with several uses: those of more, for each vector, would spill. */
enum { FEW_SHARED = 12 };

tw_spot *tw_walk_spot(tw_walk *w, const tw_frame *frame)
{
    size_t bytes = sizeof(tw_id) * (size_t)w->formulas->group->axis_count;
    for (tw_spot *p = w->places; p; p = p->next)
        if (memcmp(p->frame.origin, frame->origin, bytes) == 0)
            return p;
    tw_spot *p = TW_NEW(w->ir->arena, tw_spot, 1);
    *p = (tw_spot){*frame, TW_NEW(w->ir->arena, tw_bundle, w->formulas->group->node_count),
                   .next = w->places};
    return w->places = p;
}

static tw_scalars *scalars_at(const tw_walk *w, tw_spot *at)
{
    if (!at->scalars.frame)
        at->scalars = tw_scalars_start(w->formulas, &at->frame);
    return &at->scalars;
}

static TW_OWN_FRAME tw_id positions(const tw_frame *frame, int v, int axis)
{
    tw_ir *ir = frame->grid->ir;
    int64_t list[ir->lanes];
    for (int l = 0; l < ir->lanes; l++) {
        int point = frame->points[v * ir->lanes + l];
        list[l] = point == TW_NONE ? 0 : tw_grid_coordinate(frame->grid, point, axis);
    }
    tw_ir_node node = tw_ir_blank(TW_IR_POSITIONS, TW_I64);
    node.args[0] = frame->origin[axis];
    node.list = list;
    node.count = ir->lanes;
    return tw_ir_value(ir, node);
}

static const tw_site *staged(const tw_walk *w, int n)
{
    return w->formulas->staged ? w->formulas->staged[n] : NULL;
}

/* A processor makes rsqrt(x)^3 straight from x. */
static int cubed_rsqrt(const tw_walk *w, const tw_node *node)
{
    return w->ir->threads ? TW_NONE : tw_node_cubed_rsqrt(w->formulas->group, node);
}

static bool is_fusable_product(const tw_walk *w, int n)
{
    const tw_node *node = &w->formulas->group->nodes[n];
    return node->kind == TW_NODE_APPLY && node->op == TW_OP_MUL && !staged(w, n) &&
           !tw_type_is_integer(node->type) && !(w->is_common && w->is_common[n]) &&
           cubed_rsqrt(w, node) == TW_NONE;
}

/* A real that was made complex only scales a term of a sum. Elsewhere its zero is multiplied out,
 * since the sign of a zero picks the side of a branch cut. */
static tw_bundle evaluate_factor(tw_walk *w, tw_spot *at, int n, bool is_term)
{
    bool scales = is_term && tw_node_is_widened(w->formulas->group, n);
    tw_bundle factor = tw_walk_evaluate(w, at, n);
    if (at->frame.grid->holds_weights && !factor.imag && at->frame.vector_count > 1 &&
        w->formulas->group->nodes[n].kind == TW_NODE_CONSTANT) {
        tw_ir_node held = tw_ir_blank(TW_IR_HOLD, w->ir->nodes[factor.real[0]]->type);
        held.args[0] = factor.real[0];
        factor = tw_bundle_create(w->ir, at->frame.vector_count, false);
        for (int v = 0; v < at->frame.vector_count; v++)
            factor.real[v] = tw_ir_value(w->ir, held);
    }
    return (tw_bundle){factor.real, scales ? NULL : factor.imag};
}

/* A choice among joined terms, of which each vector takes its own; what none takes is never placed.
 * If `left` has values, the term is combined with them. Gives none if it must be made at run time.
 */
static tw_bundle choose_term(tw_walk *w, tw_spot *at, const tw_node *node, tw_op op, tw_bundle left)
{
    int count = at->frame.vector_count;
    bool is_first[count];
    tw_bundle sides[2] = {{0}}, result = {0};
    if (!tw_node_is_joint(node) || !tw_joint_decide(w->formulas->group, &at->frame, node, is_first))
        return result;
    for (int v = 0; v < count; v++) {
        tw_bundle *side = &sides[is_first[v]];
        int term = node->args[is_first[v] ? 1 : 2];
        if (!side->real)
            *side = left.real ? tw_walk_combine(w, at, op, left, term, true)
                              : tw_bundle_convert(w->ir, tw_walk_evaluate(w, at, term), count,
                                                  node->type);
        tw_bundle_put(w->ir, &result, count, v, tw_bundle_at(*side, v));
    }
    return result;
}

tw_bundle tw_walk_combine(tw_walk *w, tw_spot *at, tw_op op, tw_bundle left, int n, bool is_term)
{
    const tw_node *node = &w->formulas->group->nodes[n];
    tw_bundle chosen = choose_term(w, at, node, op, left);
    if (chosen.real)
        return chosen;
    bool fuses = (op == TW_OP_ADD || op == TW_OP_SUB) && is_fusable_product(w, n);
    tw_bundle a = evaluate_factor(w, at, fuses ? node->args[0] : n, fuses && is_term), result = {0};
    tw_bundle b = fuses ? evaluate_factor(w, at, node->args[1], is_term) : result;
    for (int v = 0, count = at->frame.vector_count; v < count; v++) {
        tw_number args[3] = {tw_bundle_at(left, v), tw_bundle_at(a, v), tw_bundle_at(b, v)};
        tw_bundle_put(
            w->ir, &result, count, v,
            fuses ? tw_arithmetic_multiply_add(w->ir, op == TW_OP_SUB, args[1], args[2], args[0])
                  : tw_arithmetic_apply(w->ir, op, node->type, node->type, args, 0));
    }
    return result;
}

static TW_OWN_FRAME tw_bundle negate(tw_walk *w, tw_spot *at, int n)
{
    tw_type type = w->formulas->group->nodes[n].type;
    tw_bundle values = tw_walk_evaluate(w, at, n), result = {0};
    for (int v = 0, count = at->frame.vector_count; v < count; v++) {
        tw_number args[3] = {tw_bundle_at(values, v), {TW_NONE, TW_NONE}, {TW_NONE, TW_NONE}};
        tw_bundle_put(w->ir, &result, count, v,
                      tw_arithmetic_apply(w->ir, TW_OP_NEG, type, type, args, 0));
    }
    return result;
}

static TW_OWN_FRAME tw_bundle cube_rsqrt(tw_walk *w, tw_spot *at, int n)
{
    tw_bundle x = tw_walk_evaluate(w, at, n);
    tw_bundle result = tw_bundle_create(w->ir, at->frame.vector_count, false);
    for (int v = 0; v < at->frame.vector_count; v++)
        result.real[v] = tw_arithmetic_rsqrt(w->ir, x.real[v], 3);
    return result;
}

static tw_bundle apply(tw_walk *w, tw_spot *at, const tw_node *node)
{
    const int *args = node->args;
    if (cubed_rsqrt(w, node) != TW_NONE)
        return cube_rsqrt(w, at, cubed_rsqrt(w, node));
    if ((node->op == TW_OP_ADD || node->op == TW_OP_SUB) && is_fusable_product(w, args[1]))
        return tw_walk_combine(w, at, node->op, tw_walk_evaluate(w, at, args[0]), args[1], false);
    if (node->op == TW_OP_ADD && is_fusable_product(w, args[0]))
        return tw_walk_combine(w, at, node->op, tw_walk_evaluate(w, at, args[1]), args[0], false);
    if (node->op == TW_OP_SUB && is_fusable_product(w, args[0]))
        return tw_walk_combine(w, at, TW_OP_ADD, negate(w, at, args[1]), args[0], false);
    tw_bundle operands[3] = {{0}}, result = choose_term(w, at, node, node->op, (tw_bundle){0});
    if (result.real)
        return result;
    if (tw_node_chooses_by_index(node)) {
        tw_bundle yes = tw_walk_evaluate(w, at, args[1]), no = tw_walk_evaluate(w, at, args[2]);
        result = tw_edges_choose(scalars_at(w, at), args[0], yes, no);
        if (result.real)
            return result;
    }
    if (node->op == TW_OP_IF && (result = tw_branch_choose(w, at, node)).real)
        return result;
    for (int i = 0; i < 3 && args[i] != TW_NONE; i++)
        operands[i] = tw_walk_evaluate(w, at, args[i]);
    tw_type operand = w->formulas->group->nodes[args[0]].type;
    for (int v = 0, count = at->frame.vector_count; v < count; v++) {
        tw_number numbers[3] = {tw_bundle_at(operands[0], v), tw_bundle_at(operands[1], v),
                                tw_bundle_at(operands[2], v)};
        tw_bundle_put(w->ir, &result, count, v,
                      tw_arithmetic_apply(w->ir, node->op, operand, node->type, numbers,
                                          tw_frame_mask(&at->frame, v)));
    }
    return result;
}

static TW_OWN_FRAME tw_bundle load(tw_walk *w, tw_spot *at, const tw_node *node)
{
    int n = (int)(node - w->formulas->group->nodes);
    /* A joined term reads x[i,0] as a short sum over x[i,c] does, so that their values merge. */
    if (node->which && w->ir->lanes > 1 && !tw_group_joint(w->formulas->group))
        tw_edges_load(scalars_at(w, at), n, at->values);
    return at->values[n].real ? at->values[n]
                              : tw_frame_load(&at->frame, &w->formulas->sites[node->which]);
}

static TW_OWN_FRAME tw_bundle gather(tw_walk *w, tw_spot *at, const tw_node *node)
{
    const tw_group *g = w->formulas->group;
    const tw_node *choice = &g->nodes[node->args[0]];
    bool is_checked = choice->kind == TW_NODE_APPLY && choice->op == TW_OP_IF &&
                      choice->which == TW_OR_ANY && !staged(w, node->args[0]) && !w->ir->threads;
    tw_bundle offsets = tw_walk_evaluate(w, at, is_checked ? choice->args[1] : node->args[0]);
    tw_bundle result = {0}, exists = is_checked ? tw_walk_evaluate(w, at, choice->args[0]) : result;
    for (int v = 0, count = at->frame.vector_count; v < count; v++) {
        tw_offsets at_v = {offsets.real[v], tw_bundle_at(exists, v).real,
                           tw_frame_mask(&at->frame, v), node->uses & w->swept};
        tw_bundle_put(w->ir, &result, count, v, tw_indirect_read(w->ir, g, node->which, at_v));
    }
    return result;
}

/* Gives 1 where it writes. */
static TW_OWN_FRAME tw_bundle scatter(tw_walk *w, tw_spot *at, const tw_node *node)
{
    tw_ir *ir = w->ir;
    int count = at->frame.vector_count;
    tw_bundle values = tw_walk_evaluate(w, at, node->args[0]),
              offsets = tw_walk_evaluate(w, at, node->args[1]);
    tw_bundle wanted = tw_bundle_create(ir, count, false);
    /* A list, which is never added to, has no known end. */
    bool is_near =
        !ir->threads && node->which && tw_buffer_bytes(&w->formulas->group->buffers[0]) < INT32_MAX;
    for (int v = 0; v < count; v++) {
        tw_id truth = node->args[2] == TW_NONE
                          ? tw_ir_constant(ir, (tw_value){.type = TW_I64, .integer = 1})
                          : tw_walk_evaluate(w, at, node->args[2]).real[v];
        wanted.real[v] = tw_arithmetic_value(ir, truth, TW_I64);
        tw_id places = tw_arithmetic_value(ir, offsets.real[v], TW_I64);
        tw_indirect_write(ir, &w->formulas->sites[0], node->which, tw_bundle_at(values, v),
                          is_near ? tw_integers_low(ir, places) : places, truth,
                          tw_frame_mask(&at->frame, v));
        if (w->written.real)
            tw_ir_set(
                ir, w->written.real[v],
                tw_ir_apply(ir, TW_OP_ADD, tw_ir_get(ir, w->written.real[v]), wanted.real[v]));
    }
    return wanted;
}

static TW_OWN_FRAME tw_spot *move_place(tw_walk *w, const tw_spot *at, const tw_node *node)
{
    const tw_shift *shift = &w->formulas->group->shifts[node->which];
    tw_frame moved = at->frame;
    TW_EACH_AXIS (axis, node->uses)
        moved.origin[axis] = tw_ir_offset(w->ir, moved.origin[axis], shift->by[axis]);
    return tw_walk_spot(w, &moved);
}

static tw_bundle compute(tw_walk *w, tw_spot *at, const tw_node *node)
{
    tw_bundle result = {0};
    int count = at->frame.vector_count;
    switch (node->kind) {
    case TW_NODE_CONSTANT:
    case TW_NODE_POSITION:
        for (int v = 0; v < count; v++)
            tw_bundle_put(
                w->ir, &result, count, v,
                node->kind == TW_NODE_CONSTANT
                    ? tw_number_constant(w->ir, node->constant, tw_type_is_complex(node->type))
                    : (tw_number){positions(&at->frame, v, node->which), TW_NONE});
        return result;
    case TW_NODE_READ:
        return load(w, at, node);
    case TW_NODE_STAGE:
        return tw_walk_evaluate(w, move_place(w, at, node), node->args[0]);
    case TW_NODE_REDUCE:
        return tw_walk_reduce(w, at, node);
    case TW_NODE_TOTAL:
        return w->total;
    case TW_NODE_GATHER:
        return gather(w, at, node);
    case TW_NODE_SCATTER:
        return scatter(w, at, node);
    case TW_NODE_WRITTEN:
        return tw_totals_get(w->ir, w->written, count);
    default:
        return apply(w, at, node);
    }
}

tw_bundle tw_walk_evaluate(tw_walk *w, tw_spot *at, int n)
{
    if (w->given && w->given[n].real)
        return w->given[n];
    if (w->hoisted && w->hoisted[n].real)
        return w->hoisted[n];
    if (at->values[n].real)
        return at->values[n];
    const tw_node *node = &w->formulas->group->nodes[n];
    if (staged(w, n))
        at->values[n] = tw_frame_load(&at->frame, staged(w, n));
    else if (tw_node_nominal(node))
        tw_edges_load(scalars_at(w, at), n, at->values);
    if (!at->values[n].real)
        at->values[n] = compute(w, at, node);
    bool is_sum = node->kind == TW_NODE_APPLY && (node->op == TW_OP_ADD || node->op == TW_OP_SUB);
    for (int v = 0; is_sum && w->in_step && v < at->frame.vector_count; v++)
        tw_ir_compute(w->ir, at->values[n].real[v]);
    return at->values[n];
}

static tw_bundle evaluate_over(void *context, const tw_frame *frame, int n)
{
    return tw_walk_evaluate(context, tw_walk_spot(context, frame), n);
}

tw_bundle tw_formula_evaluate(const tw_formulas *formulas, const tw_frame *frame, int node,
                              tw_bundle total)
{
    tw_walk w = {.formulas = formulas, .ir = formulas->ir, .total = total};
    w.in_step = frame->grid->in_step && tw_graph_count_shared(formulas->group, node) <= FEW_SHARED;
    for (int n = 0; n < node && tw_node_scatters(formulas->group, node); n++)
        if (formulas->group->nodes[n].kind == TW_NODE_WRITTEN)
            w.written = tw_totals_declare(w.ir, TW_OP_ADD, TW_I64, frame->vector_count);
    if (w.ir->lanes > 1 && tw_group_components(formulas->group))
        w.is_common = tw_components_common_products(w.ir->arena, formulas->group);
    tw_bundle whole = node == formulas->group->result
                          ? tw_components_evaluate(formulas->group, frame, evaluate_over, &w)
                          : (tw_bundle){0};
    if (whole.real)
        return whole;
    return tw_bundle_convert(w.ir, tw_walk_evaluate(&w, tw_walk_spot(&w, frame), node),
                             frame->vector_count, formulas->group->nodes[node].type);
}
