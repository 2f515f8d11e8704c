/* Every reducer, as one pass of an operation over its terms, under their masks. */
#include <float.h>

#include "codegen/instance/builder.h"
#include "codegen/schedule.h"

tw_domain tw_domain_enter(tw_builder *b, const tw_scope *s, const tw_index *const *indices,
                          int count, const tw_body *body)
{
    tw_domain domain = {0, TW_NEW(b->arena, tw_axis_range, count), s};
    while (domain.count < count) {
        bool is_reached = true; /* a later range that is empty would spare the body */
        for (int later = domain.count + 1; later < count; later++) {
            int64_t first, extent;
            is_reached &= tw_index_range(indices[later], &first, &extent) && extent > 0;
        }
        tw_axis_range *range = &domain.ranges[domain.count];
        tw_body limits = {0}; /* of the next range, which are worked out even so */
        if (!is_reached)
            limits = (tw_body){
                .exprs = {indices[domain.count + 1]->low, indices[domain.count + 1]->high}};
        *range =
            tw_range_plan(b, domain.scope, indices[domain.count++], is_reached ? body : &limits);
        if (range->extent == 0)
            break;
        domain.scope = tw_range_enter(b, domain.scope, range, 1);
    }
    return domain;
}

static int reduce(tw_builder *b, tw_op reducer, tw_axes over, int term, bool in_order)
{
    tw_node node = {TW_NODE_REDUCE,
                    reducer,
                    tw_node_at(b, term)->type,
                    .args = {term, TW_NONE, TW_NONE},
                    .which = in_order ? TW_IN_ORDER : 0,
                    .over = over};
    return over ? tw_graph_node(b->graph, node) : term;
}

int tw_range_loop(tw_builder *b, const tw_axis_range *range, tw_op reducer, int term)
{
    if (!range->is_ragged)
        return reduce(b, reducer, range->axes, term, true);
    tw_node node = {TW_NODE_REDUCE,
                    reducer,
                    tw_node_at(b, term)->type,
                    .args = {term, range->count, TW_NONE},
                    .which = TW_IN_ORDER,
                    .over = range->axes,
                    .constant = {.type = TW_I64, .integer = range->extent}};
    return tw_graph_node(b->graph, node);
}

static int identity(tw_builder *b, tw_op reducer, tw_type type)
{
    return tw_graph_constant(b->graph, tw_reducer_identity(reducer, type));
}

static int masked(tw_builder *b, tw_op reducer, int mask, int term)
{
    return mask == TW_NONE
               ? term
               : tw_make_choice(b, mask, term, identity(b, reducer, tw_node_at(b, term)->type));
}

/* A ragged sum is one chain, so a long one of single precision is made in double. */
static int reduce_ragged(tw_builder *b, const tw_axis_range *range, tw_op reducer, int mask,
                         int term)
{
    tw_type type = tw_node_at(b, term)->type;
    if (tw_reducer_adds(reducer) && tw_types[type].part == TW_F32 &&
        range->extent > TW_LONGEST_CHAIN)
        term = tw_graph_node(b->graph,
                             (tw_node){TW_NODE_APPLY, TW_OP_CAST, type == TW_F32 ? TW_F64 : TW_C128,
                                       .args = {term, TW_NONE, TW_NONE}, .which = TW_FOR_ACCURACY});
    term = masked(b, reducer, tw_make_both(b, range->mask, mask), term);
    return tw_graph_cast(b->graph, tw_range_loop(b, range, reducer, term), type);
}

/* The boxes between two ragged axes are one reduction. */
static int reduce_domain(tw_builder *b, const tw_domain *domain, tw_op reducer, int mask, int term)
{
    tw_axes over = 0;
    for (int k = domain->count - 1; k >= 0; k--) {
        const tw_axis_range *range = &domain->ranges[k];
        if (!range->is_ragged) {
            over |= range->axes;
            mask = tw_make_both(b, range->mask, mask);
            continue;
        }
        if (over) {
            term = reduce(b, reducer, over, masked(b, reducer, mask, term), b->in_order);
            mask = TW_NONE;
        }
        term = reduce_ragged(b, range, reducer, mask, term);
        over = 0;
        mask = TW_NONE;
    }
    return reduce(b, reducer, over, masked(b, reducer, mask, term), b->in_order);
}

static int range_fault(tw_builder *b, const tw_axis_range *range, int fault)
{
    fault = tw_fault_if(b, range->mask, fault);
    if (range->is_ragged)
        return tw_fault_if(b, tw_fault_suspicion(b, fault),
                           tw_range_loop(b, range, TW_OP_MAX, fault));
    return reduce(b, TW_OP_MAX, range->axes & tw_node_at(b, fault)->uses, fault, false);
}

int tw_domain_fault(tw_builder *b, const tw_domain *domain, int fault)
{
    for (int k = domain->count - 1; k >= 0; k--) {
        const tw_axis_range *range = &domain->ranges[k];
        if (fault != TW_NONE && b->checks) {
            int *parts,
                count = tw_fault_split(b, fault, range->is_ragged ? 0 : ~(tw_axes)0, &parts);
            fault = TW_NONE;
            for (int p = 0; p < count; p++)
                fault = tw_fault_join(b, fault, range_fault(b, range, parts[p]));
        }
        fault = tw_fault_join(b, range->fault, fault);
    }
    return fault;
}

/* A reduction's terms, on axes of their own. */
typedef struct {
    tw_domain domain;
    int mask, term, fault;
} pass;

static TW_OWN_FRAME pass start_pass(tw_builder *b, const tw_scope *s, const tw_expr *expr,
                                    bool in_order)
{
    const tw_fact *facts = b->facts;
    const tw_expr *condition = expr->count > 1 ? expr->args[1] : NULL;
    b->binder = expr->where;
    tw_body body = {.exprs = {condition ? condition : expr->args[0]}};
    pass p = {tw_domain_enter(b, s, expr->indices, expr->index_count, &body), TW_NONE, TW_NONE,
              TW_NONE};
    bool was_in_order = b->in_order;
    b->in_order |= in_order;
    if (!tw_domain_is_empty(&p.domain)) {
        tw_made mask = tw_convert_mask(b, p.domain.scope, condition);
        tw_made term = tw_convert(b, p.domain.scope, expr->args[0]);
        p.mask = mask.value;
        p.term = term.value;
        p.fault = tw_fault_join(b, mask.fault, tw_fault_if(b, mask.value, term.fault));
    }
    p.fault = tw_domain_fault(b, &p.domain, p.fault);
    b->in_order = was_in_order;
    b->facts = facts;
    return p;
}

static int make_pair(tw_builder *b, int real, int imag)
{
    return tw_make(b, TW_OP_COMPLEX, tw_node_at(b, real)->type == TW_F32 ? TW_C64 : TW_C128, real,
                   imag);
}

static int take_part(tw_builder *b, tw_op part, int pair)
{
    return tw_make(b, part, tw_types[tw_node_at(b, pair)->type].part, pair, TW_NONE);
}

/* The narrowest float that holds every value of a node exactly; or the node's own type. */
static tw_type exact_float(tw_builder *b, int node)
{
    tw_type type = tw_node_at(b, node)->type;
    const tw_node sum = *tw_node_at(b, node);
    tw_interval bounds = tw_node_bounds(b, node);
    if (sum.kind == TW_NODE_REDUCE && sum.op == TW_OP_ADD) /* such as a Hamming distance */
        bounds = tw_interval_apply(TW_OP_MUL, tw_node_bounds(b, sum.args[0]),
                                   (tw_interval){0, tw_axes_volume(b->reaches, sum.over)});
    if (!tw_type_is_integer(type) || (type == TW_U64 && bounds.least < 0))
        return type;
    for (int wide = 0; wide < 2; wide++) {
        int64_t most = (int64_t)1 << (wide ? DBL_MANT_DIG : FLT_MANT_DIG);
        if (-most <= bounds.least && bounds.most <= most)
            return wide ? TW_F64 : TW_F32;
    }
    return type;
}

/* The lowest term, negated for a maximum, and its position: both infinite if no term counts. */
static int find_pair(tw_builder *b, const pass *p, tw_op reducer, int position)
{
    tw_type type = exact_float(b, position) == TW_F32 ? exact_float(b, p->term) : TW_F64;
    int key = tw_graph_cast(b->graph, p->term, type);
    if (reducer == TW_OP_MAX)
        key = tw_make(b, TW_OP_NEG, type, key, TW_NONE);
    int pair = make_pair(b, key, tw_graph_cast(b->graph, tw_make_narrow(b, position), type));
    return reduce_domain(b, &p->domain, TW_OP_LOWER, p->mask, pair);
}

static int position_in(tw_builder *b, const pass *p)
{
    tw_axes axes = p->domain.ranges[0].axes;
    return axes ? tw_graph_leaf(b->graph, TW_NODE_POSITION, TW_I64, __builtin_ctzll(axes))
                : tw_make_integer(b, 0);
}

/* The index at a position; or -1 for INT64_MAX. */
static int index_at(tw_builder *b, const pass *p, int position)
{
    const tw_axis_range *range = &p->domain.ranges[0];
    /* The limits change nothing, but show that the index needs no check as a subscript. */
    int within = tw_make_by(b, TW_OP_MIN, tw_make_by(b, TW_OP_MAX, position, 0), range->extent - 1);
    int index = tw_form_node(b, tw_form_sum(b, range->base, tw_form_of_node(b, within), 1));
    if (p->mask == TW_NONE && range->mask == TW_NONE)
        return index;
    return tw_make_choice(b, tw_make_by(b, TW_OP_EQ, position, INT64_MAX), tw_make_integer(b, -1),
                          index);
}

/* For integers that no float holds, a second pass looks for the best term of the first. */
static int find_again(tw_builder *b, const tw_scope *s, const tw_expr *expr, const pass *first,
                      tw_op reducer)
{
    int best = reduce_domain(b, &first->domain, reducer, first->mask, first->term);
    pass p = start_pass(b, s, expr, true);
    if (b->status != TW_OK)
        return best;
    int is_best = tw_make(b, reducer == TW_OP_MIN ? TW_OP_LE : TW_OP_GE, TW_I64, p.term, best);
    int mask = tw_make_both(b, p.mask, is_best);
    return index_at(b, &p, reduce_domain(b, &p.domain, TW_OP_MIN, mask, position_in(b, &p)));
}

/* The lowest index whose term is the best one. If any term is NaN, so is the best. */
static int find_best(tw_builder *b, const pass *p, tw_op reducer, bool gives_term)
{
    int pair = find_pair(b, p, reducer, position_in(b, p));
    int index = index_at(b, p, tw_graph_cast(b->graph, take_part(b, TW_OP_IMAG, pair), TW_I64));
    if (!gives_term)
        return index;
    int term = tw_graph_cast(b->graph, take_part(b, TW_OP_REAL, pair), TW_F64);
    if (reducer == TW_OP_MAX)
        term = tw_make(b, TW_OP_NEG, TW_F64, term, TW_NONE);
    return make_pair(b, term, tw_graph_cast(b->graph, index, TW_F64));
}

static int log_sum(tw_builder *b, const pass *p, tw_type type)
{
    int pair = make_pair(b, tw_graph_cast(b->graph, p->term, type), tw_make_real(b, type, 1));
    int total = reduce_domain(b, &p->domain, TW_OP_LOG_ADD, p->mask, pair);
    int log = tw_make(b, TW_OP_LOG, type, take_part(b, TW_OP_IMAG, total), TW_NONE);
    return tw_make(b, TW_OP_ADD, type, take_part(b, TW_OP_REAL, total), log);
}

tw_made tw_convert_reduction(tw_builder *b, const tw_scope *s, const tw_expr *expr)
{
    static const tw_op reducers[TW_REDUCE_COUNT] = {TW_OP_ADD, TW_OP_MUL, TW_OP_MIN, TW_OP_MAX,
                                                    TW_OP_MIN, TW_OP_MAX, TW_OP_MAX};
    tw_op reducer = reducers[expr->reducer];
    if (tw_unrolling_writes_out(b->unrolling, expr))
        return tw_write_out_reduction(b, s, expr, reducer);
    bool finds = expr->reducer == TW_REDUCE_ARGMIN || expr->reducer == TW_REDUCE_ARGMAX;
    pass p = start_pass(b, s, expr, finds);
    if (tw_domain_is_empty(&p.domain) || b->status != TW_OK)
        return (tw_made){finds ? tw_make_real(b, expr->type, -1) : identity(b, reducer, expr->type),
                         p.fault};
    b->irregularities += expr->reducer > TW_REDUCE_MAX;
    if (finds && tw_type_is_integer(exact_float(b, p.term)))
        return (tw_made){find_again(b, s, expr, &p, reducer), p.fault};
    if (finds)
        return (tw_made){find_best(b, &p, reducer, expr->type == TW_C128), p.fault};
    if (expr->reducer == TW_REDUCE_LOGSUMEXP)
        return (tw_made){log_sum(b, &p, expr->type), p.fault};
    int term = tw_graph_cast(b->graph, p.term, expr->type);
    return (tw_made){reduce_domain(b, &p.domain, reducer, p.mask, term), p.fault};
}
