/* The reductions of a formula: a box's running totals, and the loops of inner ones. */
#include "codegen/branches.h"
#include "codegen/graph.h"
#include "codegen/masks.h"
#include "codegen/panels.h"
#include "codegen/ragged.h"

enum { SHORT_CHAIN = 1024 };

static uint32_t all_lanes(const tw_ir *ir)
{
    return (1U << ir->lanes) - 1;
}

/* `value`, but for the lanes in `kept`, which are those of `old`. */
static tw_id keep_lanes(tw_ir *ir, tw_id value, tw_id old, uint32_t kept)
{
    if (!kept || kept == all_lanes(ir))
        return kept ? old : value;
    int64_t picks[ir->lanes];
    for (int l = 0; l < ir->lanes; l++)
        picks[l] = kept >> l & 1 ? ir->lanes + l : l;
    return tw_ir_shuffle(ir, value, old, picks);
}

static void assign(tw_ir *ir, tw_id variable, tw_id old, tw_id value, uint32_t kept)
{
    tw_ir_set(ir, variable, keep_lanes(ir, value, old, kept));
}

/* TW_OP_LOG_ADD, to the same bits, for terms of weight 1 that are below the greatest. */
static tw_bundle add_trailing(tw_ir *ir, tw_bundle totals, tw_bundle values, int count)
{
    tw_bundle sums = {totals.real, TW_NEW(ir->arena, tw_id, count)};
    for (int v = 0; v < count; v++) {
        tw_id fall = tw_ir_apply(ir, TW_OP_SUB, values.real[v], totals.real[v]);
        sums.imag[v] = tw_ir_apply(ir, TW_OP_ADD, totals.imag[v],
                                   tw_arithmetic_call(ir, TW_OP_EXP, fall, TW_NONE, all_lanes(ir)));
    }
    return sums;
}

static void accumulate(tw_walk *w, tw_spot *at, tw_op reducer, int n, tw_bundle variables,
                       const uint32_t *kept)
{
    int count = at->frame.vector_count;
    tw_branch branch = tw_branch_enter_term(w, at, reducer, &n);
    const tw_node *term = &w->formulas->group->nodes[n];
    if (tw_types[term->type].part != w->ir->nodes[variables.real[0]]->type) /* TW_FOR_ACCURACY */
        n = term->args[0];
    tw_bundle old = tw_totals_get(w->ir, variables, count);
    tw_bundle values;
    tw_id may_lead = tw_branch_may_lead(w, &branch, reducer, n, old, &values);
    if (may_lead != TW_NONE && reducer == TW_OP_LOG_ADD) {
        tw_ir_open_branch(w->ir, tw_ir_scalar_by(w->ir, TW_IR_EQUAL, may_lead, 0));
        tw_bundle sums =
            tw_branch_select(w->ir, &branch, add_trailing(w->ir, old, values, count), old);
        for (int v = 0; v < count; v++)
            assign(w->ir, variables.imag[v], old.imag[v], sums.imag[v], kept ? kept[v] : 0);
        tw_ir_close(w->ir);
    }
    tw_branch_open(w, &branch, may_lead);
    tw_bundle sums =
        tw_branch_select(w->ir, &branch, tw_walk_combine(w, branch.at, reducer, old, n, true), old);
    for (int v = 0; v < count; v++) {
        assign(w->ir, variables.real[v], old.real[v], tw_bundle_at(sums, v).real,
               kept ? kept[v] : 0);
        if (variables.imag)
            assign(w->ir, variables.imag[v], tw_bundle_at(old, v).imag, tw_bundle_at(sums, v).imag,
                   kept ? kept[v] : 0);
    }
    tw_branch_leave(w, &branch);
}

void tw_walk_accumulate(tw_walk *w, tw_spot *at, tw_op reducer, int n, tw_bundle variables)
{
    accumulate(w, at, reducer, n, variables, NULL);
}

/* Loops over `axes` with the last of them fastest, adding each term to `variables`. */
static void loop_terms(tw_walk *w, tw_frame frame, const tw_node *node, tw_axes axes, bool unrolled,
                       tw_bundle variables)
{
    if (!axes) {
        accumulate(w, tw_walk_spot(w, &frame), node->op, node->args[0], variables, NULL);
        return;
    }
    int axis = __builtin_ctzll(axes);
    for (int64_t c = 0; c < (unrolled ? w->formulas->group->extents[axis] : 1); c++) {
        tw_id first = tw_ir_int(w->ir, c);
        frame.origin[axis] =
            unrolled ? first : tw_ir_loop(w->ir, first, w->formulas->extents[axis]);
        loop_terms(w, frame, node, axes & (axes - 1), unrolled, variables);
        if (!unrolled)
            tw_ir_close(w->ir);
    }
}

/* A long sum is taken in short chains, whose totals are added in double precision. */
static void loop_chains(tw_walk *w, tw_frame frame, const tw_node *node, tw_axes axes,
                        tw_bundle wide)
{
    tw_ir *ir = w->ir;
    int axis = __builtin_ctzll(axes), count = frame.vector_count;
    tw_axes rest = axes & (axes - 1);
    int64_t step = SHORT_CHAIN / tw_axes_volume(w->formulas->group->extents, rest);
    tw_id zero = tw_ir_int(ir, 0), extent = w->formulas->extents[axis];
    if (step == 0) {
        frame.origin[axis] = tw_ir_loop(ir, zero, extent);
        loop_chains(w, frame, node, rest, wide);
        tw_ir_close(ir);
        return;
    }
    tw_id chains = tw_ir_scalar_by(ir, TW_IR_DIVIDE, tw_ir_offset(ir, extent, step - 1), step);
    tw_id first = tw_ir_add_scaled(ir, zero, tw_ir_loop(ir, zero, chains), step);
    tw_bundle chain = tw_totals_declare(ir, node->op, node->type, count);
    frame.origin[axis] =
        tw_ir_loop(ir, first, tw_ir_scalar(ir, TW_IR_LEAST, tw_ir_offset(ir, first, step), extent));
    loop_terms(w, frame, node, rest, false, chain);
    tw_ir_close(ir);
    tw_bundle sums = tw_bundle_convert(ir, tw_totals_get(ir, chain, count), count, TW_C128);
    tw_totals_join(ir, node->op, TW_C128, wide, sums, count);
    tw_ir_close(ir);
}

/* As values rather than in variables, the copies that a box's components make of a sum merge. */
static tw_bundle write_out(tw_walk *w, tw_frame frame, const tw_node *node, tw_axes axes,
                           tw_bundle total)
{
    if (!axes)
        return tw_walk_combine(w, tw_walk_spot(w, &frame), node->op, total, node->args[0], true);
    int axis = __builtin_ctzll(axes);
    for (int64_t c = 0; c < w->formulas->group->extents[axis]; c++) {
        frame.origin[axis] = tw_ir_int(w->ir, c);
        total = write_out(w, frame, node, axes & (axes - 1), total);
    }
    return total;
}

static bool is_written_out(const tw_walk *w, const tw_node *node)
{
    const tw_group *g = w->formulas->group;
    int64_t known;
    return !w->ir->threads && (g->term != TW_NONE || g->ragged) && node->args[1] == TW_NONE &&
           tw_term_mask(g, node->op, node->args[0]) == TW_NONE && !tw_group_scatters(g) &&
           tw_axes_volume(g->extents, node->over) <= TW_UNROLLED_TERMS &&
           tw_ir_is_int(w->ir, w->formulas->extents[__builtin_ctzll(node->over)], &known);
}

static TW_OWN_FRAME tw_bundle reduce_short(tw_walk *w, tw_spot *at, const tw_node *node)
{
    tw_bundle identity = {0};
    for (int v = 0, count = at->frame.vector_count; v < count; v++)
        tw_bundle_put(w->ir, &identity, count, v,
                      tw_number_constant(w->ir, tw_reducer_identity(node->op, node->type),
                                         tw_type_is_complex(node->type)));
    return write_out(w, at->frame, node, node->over, identity);
}

/* For a GPU or a scatter. The lanes go in step, as far as the longest of their counts. */
static TW_OWN_FRAME tw_bundle reduce_ragged(tw_walk *w, tw_spot *at, const tw_node *node)
{
    tw_ir *ir = w->ir;
    tw_frame frame = at->frame;
    tw_bundle counts = tw_walk_evaluate(w, at, node->args[1]);
    tw_id zero = tw_ir_constant(ir, (tw_value){.type = TW_I64}), most = zero;
    for (int v = 0; v < frame.vector_count; v++) {
        tw_id own = keep_lanes(ir, zero, counts.real[v], tw_frame_mask(&frame, v));
        most = v ? tw_ir_apply(ir, TW_OP_MAX, most, own) : own;
    }
    tw_bundle variables = tw_totals_declare(ir, node->op, node->type, frame.vector_count);
    frame.origin[__builtin_ctzll(node->over)] = tw_ir_loop(
        ir, tw_ir_int(ir, 0), tw_ir_greatest(ir, most, all_lanes(ir), node->constant.integer));
    loop_terms(w, frame, node, 0, false, variables);
    tw_ir_close(ir);
    return tw_totals_get(ir, variables, frame.vector_count);
}

/* Makes every sum that can share the loop of `node`, and notes their values at the spot. */
static TW_OWN_FRAME tw_bundle reduce_together(tw_walk *w, tw_spot *at, const tw_node *node)
{
    const tw_group *g = w->formulas->group;
    tw_bundle *variables = TW_NEW(w->ir->arena, tw_bundle, g->node_count);
    tw_frame frame = at->frame;
    for (int n = 0; n < g->node_count; n++)
        if (!at->values[n].real && tw_sums_share_loop(g, node, &g->nodes[n]))
            variables[n] =
                tw_totals_declare(w->ir, TW_OP_ADD, g->nodes[n].type, frame.vector_count);
    int axis = __builtin_ctzll(node->over);
    frame.origin[axis] = tw_ir_loop(w->ir, tw_ir_int(w->ir, 0), w->formulas->extents[axis]);
    for (int n = 0; n < g->node_count; n++)
        if (variables[n].real)
            loop_terms(w, frame, &g->nodes[n], 0, false, variables[n]);
    tw_ir_close(w->ir);
    for (int n = 0; n < g->node_count; n++)
        if (variables[n].real)
            at->values[n] = tw_totals_get(w->ir, variables[n], frame.vector_count);
    return at->values[node - g->nodes];
}

static TW_OWN_FRAME tw_bundle reduce_box(tw_walk *w, tw_spot *at, const tw_node *node)
{
    if (tw_sums_share_loop(w->formulas->group, node, node))
        return reduce_together(w, at, node);
    int count = at->frame.vector_count;
    int64_t terms = tw_axes_volume(w->formulas->group->extents, node->over), known;
    bool is_long =
        terms > SHORT_CHAIN && tw_reducer_adds(node->op) && !tw_type_is_integer(node->type);
    tw_type type = !is_long ? node->type : tw_type_is_complex(node->type) ? TW_C128 : TW_F64;
    tw_bundle variables = tw_totals_declare(w->ir, node->op, type, count);
    bool unrolled = terms <= TW_UNROLLED_TERMS &&
                    tw_ir_is_int(w->ir, w->formulas->extents[__builtin_ctzll(node->over)], &known);
    if (is_long)
        loop_chains(w, at->frame, node, node->over, variables);
    else
        loop_terms(w, at->frame, node, node->over, unrolled, variables);
    return tw_bundle_convert(w->ir, tw_totals_get(w->ir, variables, count), count, node->type);
}

/* The IR moves only values out of loops, so a reduction that they do not change is made first. */
tw_bundle *tw_walk_hoist(tw_walk *w, tw_spot *at, const tw_node *node)
{
    const tw_group *g = w->formulas->group;
    tw_bundle *hoisted = TW_NEW(w->ir->arena, tw_bundle, g->node_count);
    bool *live = TW_NEW(w->ir->arena, bool, g->node_count);
    tw_graph_mark(g, node->args[0], live);
    for (int n = 0; n <= node->args[0]; n++)
        if (live[n] && g->nodes[n].kind == TW_NODE_REDUCE && !(g->nodes[n].uses & ~node->uses) &&
            !tw_node_scatters(g, n))
            hoisted[n] = tw_walk_evaluate(w, at, n);
    return hoisted;
}

tw_bundle tw_walk_reduce(tw_walk *w, tw_spot *at, const tw_node *node)
{
    const tw_group *g = w->formulas->group;
    if (is_written_out(w, node))
        return reduce_short(w, at, node);
    if (node->args[1] != TW_NONE && !w->ir->threads && !tw_node_scatters(g, node->args[0]))
        return tw_ragged_reduce(w, at, node);
    tw_bundle *outer = w->hoisted;
    w->hoisted = tw_walk_hoist(w, at, node);
    tw_bundle total = (node->args[1] == TW_NONE ? reduce_box : reduce_ragged)(w, at, node);
    w->hoisted = outer;
    return total;
}

void tw_formula_accumulate(const tw_formulas *formulas, const tw_frame *frame, tw_op reducer,
                           int node, tw_bundle variables, const uint32_t *kept)
{
    tw_walk w = {.formulas = formulas, .ir = formulas->ir};
    accumulate(&w, tw_walk_spot(&w, frame), reducer, node, variables, kept);
}
