/* Every reducer, as sums, products, minima and maxima under masks. */
#include <math.h>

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
        *range = tw_range_plan(b, domain.scope, indices[domain.count++], is_reached ? body : NULL);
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
    if (reducer == TW_OP_ADD && tw_types[type].part == TW_F32 && range->extent > TW_LONGEST_CHAIN)
        term = tw_graph_cast(b->graph, term, type == TW_F32 ? TW_F64 : TW_C128);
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
        return tw_range_loop(b, range, TW_OP_MAX, fault);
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

/* The lowest index whose term is the best one. If any term is NaN, so is the best. */
static int find_place(tw_builder *b, const pass *second, tw_op reducer, int best)
{
    int term = second->term;
    int is_best = tw_make(b, reducer == TW_OP_MIN ? TW_OP_LE : TW_OP_GE, TW_I64, term, best);
    if (!tw_type_is_integer(tw_node_at(b, term)->type))
        is_best = tw_make(b, TW_OP_OR, TW_I64, is_best, tw_make(b, TW_OP_NE, TW_I64, term, term));
    int place = reduce_domain(b, &second->domain, TW_OP_MIN, tw_make_both(b, second->mask, is_best),
                              tw_form_node(b, second->domain.scope->form));
    const tw_axis_range *range = &second->domain.ranges[0];
    tw_interval bounds = tw_form_bounds(b, second->domain.scope->form, NULL);
    if (second->mask != TW_NONE || range->mask != TW_NONE)
        return tw_make_choice(b, tw_make_by(b, TW_OP_EQ, place, INT64_MAX), tw_make_integer(b, -1),
                              place);
    /* This changes nothing, but shows that the place needs no check as a subscript. */
    return tw_make_by(b, TW_OP_MIN, tw_make_by(b, TW_OP_MAX, place, bounds.least), bounds.most);
}

/* If the greatest term is not finite, the plain formula already gives the right answer. */
static int log_sum(tw_builder *b, const pass *second, int greatest)
{
    tw_type type = tw_node_at(b, greatest)->type;
    int size = tw_make(b, TW_OP_ABS, type, greatest, TW_NONE);
    int is_finite = tw_make(b, TW_OP_LT, TW_I64, size, tw_make_real(b, type, INFINITY));
    int shift = tw_make_choice(b, is_finite, greatest, tw_make_real(b, type, 0));
    int term = tw_make(b, TW_OP_SUB, type, tw_graph_cast(b->graph, second->term, type), shift);
    int sum = reduce_domain(b, &second->domain, TW_OP_ADD, second->mask,
                            tw_make(b, TW_OP_EXP, type, term, TW_NONE));
    return tw_make(b, TW_OP_ADD, type, shift, tw_make(b, TW_OP_LOG, type, sum, TW_NONE));
}

tw_made tw_convert_reduction(tw_builder *b, const tw_scope *s, const tw_expr *expr)
{
    static const tw_op reducers[TW_REDUCE_COUNT] = {TW_OP_ADD, TW_OP_MUL, TW_OP_MIN, TW_OP_MAX,
                                                    TW_OP_MIN, TW_OP_MAX, TW_OP_MAX};
    tw_op reducer = reducers[expr->reducer];
    if (tw_unrolling_writes_out(b->unrolling, expr))
        return tw_write_out_reduction(b, s, expr, reducer);
    bool finds = expr->reducer == TW_REDUCE_ARGMIN || expr->reducer == TW_REDUCE_ARGMAX;
    pass first = start_pass(b, s, expr, finds);
    if (tw_domain_is_empty(&first.domain))
        return (tw_made){finds ? tw_make_integer(b, -1) : identity(b, reducer, expr->type),
                         first.fault};
    int term = finds ? first.term : tw_graph_cast(b->graph, first.term, expr->type);
    tw_made made = {reduce_domain(b, &first.domain, reducer, first.mask, term), first.fault};
    if (finds || expr->reducer == TW_REDUCE_LOGSUMEXP) {
        pass second = start_pass(b, s, expr, finds);
        b->irregularities++;
        if (b->status == TW_OK)
            made.value = finds ? find_place(b, &second, reducer, made.value)
                               : log_sum(b, &second, made.value);
    }
    return made;
}
