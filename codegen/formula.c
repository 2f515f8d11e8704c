/* Walks a formula once for a whole frame. Equal values merge in the IR, which is all that makes a
 * contraction an outer product in registers, and lets a stencil's points share their loads. */
#include "codegen/formula.h"

#include <string.h>

#include "codegen/components.h"
#include "codegen/edges.h"
#include "codegen/graph.h"
#include "codegen/indices.h"
#include "codegen/indirect.h"

enum { SHORT_CHAIN = 1024 };
enum {
    FEW_SHARED = 12
}; /* values with several uses: those of more, for each vector, would spill */

/* The frame at one origin, with the nodes evaluated there so far. */
typedef struct place {
    tw_frame frame;
    tw_bundle *values;
    struct place *next;
    tw_scalars scalars; /* started when first needed */
} place;

typedef struct {
    const tw_formulas *formulas;
    tw_ir *ir;
    tw_bundle total;
    place *places;
    tw_bundle *hoisted;    /* by node: a reduction that the loops in hand do not change; or NULL */
    tw_bundle written;     /* the variables of TW_NODE_WRITTEN, if it is used */
    const bool *is_common; /* see tw_components_common_products; or NULL */
    bool in_step;
} walk;

static tw_bundle evaluate(walk *w, place *at, int n);

static place *find_place(walk *w, const tw_frame *frame)
{
    size_t bytes = sizeof(tw_id) * (size_t)w->formulas->group->axis_count;
    for (place *p = w->places; p; p = p->next)
        if (memcmp(p->frame.origin, frame->origin, bytes) == 0)
            return p;
    place *p = TW_NEW(w->ir->arena, place, 1);
    *p = (place){*frame, TW_NEW(w->ir->arena, tw_bundle, w->formulas->group->node_count),
                 .next = w->places};
    return w->places = p;
}

static tw_scalars *scalars_at(const walk *w, place *at)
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

static const tw_site *staged(const walk *w, int n)
{
    return w->formulas->staged ? w->formulas->staged[n] : NULL;
}

static bool is_fusable_product(const walk *w, int n)
{
    const tw_node *node = &w->formulas->group->nodes[n];
    return node->kind == TW_NODE_APPLY && node->op == TW_OP_MUL && !staged(w, n) &&
           !tw_type_is_integer(node->type) && !(w->is_common && w->is_common[n]);
}

/* A real that was made complex only scales a term of a sum. Elsewhere its zero is multiplied out,
 * since the sign of a zero picks the side of a branch cut. */
static tw_bundle evaluate_factor(walk *w, place *at, int n, bool is_term)
{
    bool scales = is_term && tw_node_is_widened(w->formulas->group, n);
    tw_bundle factor = evaluate(w, at, n);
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

/* `left` op node `n`; a product that is added or subtracted is fused. */
static tw_bundle combine(walk *w, place *at, tw_op op, tw_bundle left, int n, bool is_term)
{
    const tw_node *node = &w->formulas->group->nodes[n];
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

static TW_OWN_FRAME tw_bundle negate(walk *w, place *at, int n)
{
    tw_type type = w->formulas->group->nodes[n].type;
    tw_bundle values = evaluate(w, at, n), result = {0};
    for (int v = 0, count = at->frame.vector_count; v < count; v++) {
        tw_number args[3] = {tw_bundle_at(values, v), {TW_NONE, TW_NONE}, {TW_NONE, TW_NONE}};
        tw_bundle_put(w->ir, &result, count, v,
                      tw_arithmetic_apply(w->ir, TW_OP_NEG, type, type, args, 0));
    }
    return result;
}

static tw_bundle apply(walk *w, place *at, const tw_node *node)
{
    const int *args = node->args;
    if ((node->op == TW_OP_ADD || node->op == TW_OP_SUB) && is_fusable_product(w, args[1]))
        return combine(w, at, node->op, evaluate(w, at, args[0]), args[1], false);
    if (node->op == TW_OP_ADD && is_fusable_product(w, args[0]))
        return combine(w, at, node->op, evaluate(w, at, args[1]), args[0], false);
    if (node->op == TW_OP_SUB && is_fusable_product(w, args[0]))
        return combine(w, at, TW_OP_ADD, negate(w, at, args[1]), args[0], false);
    tw_bundle operands[3] = {{0}}, result = {0};
    if (tw_node_chooses_by_index(node)) {
        tw_bundle yes = evaluate(w, at, args[1]), no = evaluate(w, at, args[2]);
        result = tw_edges_choose(scalars_at(w, at), args[0], yes, no);
        if (result.real)
            return result;
    }
    for (int i = 0; i < 3 && args[i] != TW_NONE; i++)
        operands[i] = evaluate(w, at, args[i]);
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

static void accumulate(walk *w, place *at, tw_op reducer, int n, tw_bundle variables,
                       const uint32_t *kept)
{
    int count = at->frame.vector_count;
    tw_bundle old = tw_totals_get(w->ir, variables, count);
    tw_bundle sums = combine(w, at, reducer, old, n, true);
    for (int v = 0; v < count; v++) {

        assign(w->ir, variables.real[v], old.real[v], tw_bundle_at(sums, v).real,
               kept ? kept[v] : 0);
        if (variables.imag)
            assign(w->ir, variables.imag[v], tw_bundle_at(old, v).imag, tw_bundle_at(sums, v).imag,
                   kept ? kept[v] : 0);
    }
}

/* Loops over `axes` with the last of them fastest, adding each term to `variables`. */
static void loop_terms(walk *w, tw_frame frame, const tw_node *node, tw_axes axes, bool unrolled,
                       tw_bundle variables)
{
    if (!axes) {
        accumulate(w, find_place(w, &frame), node->op, node->args[0], variables, NULL);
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
static void loop_chains(walk *w, tw_frame frame, const tw_node *node, tw_axes axes, tw_bundle wide)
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
    tw_bundle chain = tw_totals_declare(ir, TW_OP_ADD, node->type, count);
    frame.origin[axis] =
        tw_ir_loop(ir, first, tw_ir_scalar(ir, TW_IR_LEAST, tw_ir_offset(ir, first, step), extent));
    loop_terms(w, frame, node, rest, false, chain);
    tw_ir_close(ir);
    tw_bundle sums = tw_bundle_convert(ir, tw_totals_get(ir, chain, count), count, TW_C128);
    tw_bundle old = tw_totals_get(ir, wide, count);
    for (int v = 0; v < count; v++) {
        tw_ir_set(ir, wide.real[v], tw_ir_apply(ir, TW_OP_ADD, old.real[v], sums.real[v]));
        if (wide.imag)
            tw_ir_set(ir, wide.imag[v], tw_ir_apply(ir, TW_OP_ADD, old.imag[v], sums.imag[v]));
    }
    tw_ir_close(ir);
}

/* The lanes go in step, as far as the longest of their counts. */
static TW_OWN_FRAME tw_bundle reduce_ragged(walk *w, place *at, const tw_node *node)
{
    tw_ir *ir = w->ir;
    tw_frame frame = at->frame;
    tw_bundle counts = evaluate(w, at, node->args[1]);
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

static TW_OWN_FRAME tw_bundle reduce_box(walk *w, place *at, const tw_node *node)
{
    int count = at->frame.vector_count;
    int64_t terms = tw_axes_volume(w->formulas->group->extents, node->over), known;
    bool is_long = terms > SHORT_CHAIN && node->op == TW_OP_ADD && !tw_type_is_integer(node->type);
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
static tw_bundle reduce(walk *w, place *at, const tw_node *node)
{
    const tw_group *g = w->formulas->group;
    tw_bundle *outer = w->hoisted, *hoisted = TW_NEW(w->ir->arena, tw_bundle, g->node_count);
    bool *live = TW_NEW(w->ir->arena, bool, g->node_count);
    tw_graph_mark(g, node->args[0], live);
    for (int n = 0; n <= node->args[0]; n++)
        if (live[n] && g->nodes[n].kind == TW_NODE_REDUCE && !(g->nodes[n].uses & ~node->uses) &&
            !tw_node_scatters(g, n))
            hoisted[n] = evaluate(w, at, n);
    w->hoisted = hoisted;
    tw_bundle total = (node->args[1] == TW_NONE ? reduce_box : reduce_ragged)(w, at, node);
    w->hoisted = outer;
    return total;
}

static TW_OWN_FRAME tw_bundle load(walk *w, place *at, const tw_node *node)
{
    int n = (int)(node - w->formulas->group->nodes);
    if (node->which && w->ir->lanes > 1)
        tw_edges_load(scalars_at(w, at), n, at->values);
    return at->values[n].real ? at->values[n]
                              : tw_frame_load(&at->frame, &w->formulas->sites[node->which]);
}

static TW_OWN_FRAME tw_bundle gather(walk *w, place *at, const tw_node *node)
{
    tw_bundle offsets = evaluate(w, at, node->args[0]), result = {0};
    for (int v = 0, count = at->frame.vector_count; v < count; v++)
        tw_bundle_put(w->ir, &result, count, v,
                      tw_indirect_read(w->ir, w->formulas->group, node->which, offsets.real[v],
                                       tw_frame_mask(&at->frame, v)));
    return result;
}

/* Gives 1 where it writes. */
static TW_OWN_FRAME tw_bundle scatter(walk *w, place *at, const tw_node *node)
{
    tw_ir *ir = w->ir;
    int count = at->frame.vector_count;
    tw_bundle values = evaluate(w, at, node->args[0]), offsets = evaluate(w, at, node->args[1]);
    tw_bundle wanted = tw_bundle_create(ir, count, false);
    for (int v = 0; v < count; v++) {
        wanted.real[v] =
            node->args[2] == TW_NONE
                ? tw_ir_constant(ir, (tw_value){.type = TW_I64, .integer = 1})
                : tw_arithmetic_value(ir, evaluate(w, at, node->args[2]).real[v], TW_I64);
        tw_indirect_write(ir, &w->formulas->sites[0], node->which, tw_bundle_at(values, v),
                          offsets.real[v], wanted.real[v], tw_frame_mask(&at->frame, v));
        if (w->written.real)
            tw_ir_set(
                ir, w->written.real[v],
                tw_ir_apply(ir, TW_OP_ADD, tw_ir_get(ir, w->written.real[v]), wanted.real[v]));
    }
    return wanted;
}

static TW_OWN_FRAME place *move_place(walk *w, const place *at, const tw_node *node)
{
    const tw_shift *shift = &w->formulas->group->shifts[node->which];
    tw_frame moved = at->frame;
    TW_EACH_AXIS (axis, node->uses)
        moved.origin[axis] = tw_ir_offset(w->ir, moved.origin[axis], shift->by[axis]);
    return find_place(w, &moved);
}

static tw_bundle compute(walk *w, place *at, const tw_node *node)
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
        return evaluate(w, move_place(w, at, node), node->args[0]);
    case TW_NODE_REDUCE:
        return reduce(w, at, node);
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

static tw_bundle evaluate(walk *w, place *at, int n)
{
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
    return evaluate(context, find_place(context, frame), n);
}

tw_bundle tw_formula_evaluate(const tw_formulas *formulas, const tw_frame *frame, int node,
                              tw_bundle total)
{
    walk w = {.formulas = formulas, .ir = formulas->ir, .total = total};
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
    return tw_bundle_convert(w.ir, evaluate(&w, find_place(&w, frame), node), frame->vector_count,
                             formulas->group->nodes[node].type);
}

void tw_formula_accumulate(const tw_formulas *formulas, const tw_frame *frame, tw_op reducer,
                           int node, tw_bundle variables, const uint32_t *kept)
{
    walk w = {.formulas = formulas, .ir = formulas->ir};
    accumulate(&w, find_place(&w, frame), reducer, node, variables, kept);
}
