/* Integer expressions as linear forms, which become strides and can be bounded. */
#include <assert.h>

#include "codegen/instance/builder.h"
#include "expr/affine.h"

enum { DEEPEST_SUM = 6 }; /* a form is looked for only so far into an expression with a rest */

static bool add_product(int64_t *sum, int64_t a, int64_t b)
{
    int64_t product;
    return !__builtin_mul_overflow(a, b, &product) && !__builtin_add_overflow(*sum, product, sum);
}

tw_form *tw_form_constant(tw_builder *b, int64_t constant)
{
    tw_form *form = TW_NEW(b->arena, tw_form, 1);
    form->constant = constant;
    return form;
}

tw_form *tw_form_of_node(tw_builder *b, int node)
{
    tw_form *form = tw_form_constant(b, 0);
    form->scale = 1;
    form->rest = node;
    return form;
}

/* Like the language's own arithmetic, this wraps. */
static int64_t wrapped(int64_t sum, int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)sum + (uint64_t)a * (uint64_t)b);
}

static int scaled_node(tw_builder *b, int node, int64_t scale)
{
    return scale == 1 ? node : tw_make_by(b, TW_OP_MUL, node, scale);
}

tw_form *tw_form_sum(tw_builder *b, const tw_form *x, const tw_form *y, int64_t factor)
{
    tw_form *sum = tw_form_constant(b, wrapped(x->constant, y->constant, factor));
    for (int v = 0; v < TW_VARIABLES; v++)
        sum->by[v] = wrapped(x->by[v], y->by[v], factor);
    if (x->scale && y->scale && x->rest != y->rest) {
        int first = scaled_node(b, x->rest, x->scale);
        sum->scale = 1;
        sum->rest = tw_make(b, TW_OP_ADD, TW_I64, first,
                            scaled_node(b, y->rest, wrapped(0, y->scale, factor)));
    } else {
        sum->scale = wrapped(x->scale, y->scale, factor);
        sum->rest = !sum->scale ? 0 : x->scale ? x->rest : y->rest;
    }
    return sum;
}

static int read_counter(tw_builder *b, const tw_index *counter)
{
    tw_home cell = b->homes->counters[counter->id];
    cell.buffer.is_bounded = cell.extents[0] > 0;
    cell.buffer.least = cell.firsts[0];
    cell.buffer.most = cell.firsts[0] + tw_max(cell.extents[0] - 1, 0);
    return tw_home_read(b, &cell, NULL, 0);
}

static const tw_form *form_of_index(tw_builder *b, const tw_scope *s, const tw_index *index)
{
    for (; s; s = s->outer)
        if (s->index == index)
            return s->form;
    assert(b->homes->counters && b->homes->counters[index->id].exists);
    int k = 0;
    while (k < b->counter_count && b->counters[k] != index)
        k++;
    if (k == TW_MAX_COUNTERS || b->homes->counters[index->id].extents[0] == 0)
        return tw_form_of_node(b, read_counter(b, index));
    b->counters[k] = index;
    b->counter_count += k == b->counter_count;
    tw_form *form = tw_form_constant(b, 0);
    form->by[TW_MAX_AXES + k] = 1;
    return form;
}

static TW_OWN_FRAME const tw_form *match_affine(tw_builder *b, const tw_scope *s,
                                                const tw_expr *expr)
{
    tw_affine affine;
    if (!tw_affine_match(expr, &affine))
        return NULL;
    const tw_form *form = tw_form_constant(b, affine.constant);
    for (int t = 0; t < affine.count; t++)
        form = tw_form_sum(b, form, form_of_index(b, s, affine.terms[t].index),
                           affine.terms[t].coefficient);
    return form;
}

static const tw_form *find_form(tw_builder *b, const tw_scope *s, const tw_expr *expr, int depth,
                                int *fault)
{
    const tw_form *form = match_affine(b, s, expr);
    if (form)
        return form;
    if ((expr->op == TW_OP_ADD || expr->op == TW_OP_SUB) && depth < DEEPEST_SUM) {
        form = find_form(b, s, expr->args[0], depth + 1, fault);
        return tw_form_sum(b, form, find_form(b, s, expr->args[1], depth + 1, fault),
                           expr->op == TW_OP_ADD ? 1 : -1);
    }
    if (b->unrolling && expr->op == TW_OP_MUL && depth < DEEPEST_SUM) {
        const tw_form *x = find_form(b, s, expr->args[0], depth + 1, fault);
        const tw_form *y = find_form(b, s, expr->args[1], depth + 1, fault);
        if (tw_form_is_constant(b, x))
            return tw_form_sum(b, tw_form_constant(b, 0), y, x->constant);
        if (tw_form_is_constant(b, y))
            return tw_form_sum(b, tw_form_constant(b, 0), x, y->constant);
    }
    tw_made made = tw_convert(b, s, expr);
    *fault = tw_fault_join(b, *fault, made.fault);
    if (b->unrolling && tw_node_at(b, made.value)->kind == TW_NODE_CONSTANT)
        return tw_form_constant(b, tw_node_at(b, made.value)->constant.integer);
    return tw_form_of_node(b, tw_graph_cast(b->graph, made.value, TW_I64));
}

const tw_form *tw_form_of(tw_builder *b, const tw_scope *s, const tw_expr *expr, int *fault)
{
    return find_form(b, s, expr, 0, fault);
}

const tw_form **tw_forms_of(tw_builder *b, const tw_scope *s, const tw_expr *const *exprs,
                            int count, int *fault)
{
    const tw_form **forms = TW_NEW(b->arena, const tw_form *, count + 1);
    for (int i = 0; i < count; i++)
        forms[i] = tw_form_of(b, s, exprs[i], fault);
    return forms;
}

int tw_form_node(tw_builder *b, const tw_form *form)
{
    if (b->unrolling && form->scale && form->constant) { /* a site's components share the rest */
        tw_form *rest = tw_form_sum(b, form, tw_form_constant(b, form->constant), -1);
        return tw_make_by(b, TW_OP_ADD, tw_form_node(b, rest), form->constant);
    }
    int sum = form->scale && !form->constant ? TW_NONE : tw_make_integer(b, form->constant);
    if (form->scale) {
        int rest = scaled_node(b, form->rest, form->scale);
        sum = sum == TW_NONE ? rest : tw_make(b, TW_OP_ADD, TW_I64, sum, rest);
    }
    for (int v = 0; v < TW_VARIABLES; v++) {
        if (!form->by[v])
            continue;
        int variable = v < TW_MAX_AXES ? tw_graph_leaf(b->graph, TW_NODE_POSITION, TW_I64, v)
                                       : read_counter(b, b->counters[v - TW_MAX_AXES]);
        int term = tw_make(b, TW_OP_MUL, TW_I64, tw_make_integer(b, form->by[v]), variable);
        sum = tw_make(b, TW_OP_ADD, TW_I64, sum, term);
    }
    return sum;
}

tw_axes tw_form_axes(const tw_builder *b, const tw_form *form)
{
    tw_axes axes = form->scale ? tw_node_at(b, form->rest)->uses : 0;
    for (int axis = 0; axis < b->graph->group.axis_count; axis++)
        axes |= form->by[axis] ? TW_AXIS(axis) : 0;
    return axes;
}

bool tw_form_has_counters(const tw_form *form)
{
    for (int v = TW_MAX_AXES; v < TW_VARIABLES; v++)
        if (form->by[v])
            return true;
    return false;
}

/* Adds (plus - minus) times something within `of`. */
static bool widen(tw_interval *sum, int64_t plus, int64_t minus, tw_interval of)
{
    int64_t factor;
    return !__builtin_sub_overflow(plus, minus, &factor) &&
           add_product(&sum->least, factor, factor < 0 ? of.most : of.least) &&
           add_product(&sum->most, factor, factor < 0 ? of.least : of.most);
}

static tw_interval bounds_of_variable(const tw_builder *b, int v)
{
    if (v < TW_MAX_AXES)
        return (tw_interval){0, b->reaches[v] - 1};
    const tw_home *cell = &b->homes->counters[b->counters[v - TW_MAX_AXES]->id];
    return (tw_interval){cell->firsts[0], cell->firsts[0] + (cell->extents[0] - 1)};
}

tw_interval tw_form_bounds(tw_builder *b, const tw_form *x, const tw_form *y)
{
    static const tw_form zero;
    y = y ? y : &zero;
    tw_interval sum = {0, 0};
    bool fits = widen(&sum, x->constant, y->constant, (tw_interval){1, 1});
    for (int v = 0; fits && v < TW_VARIABLES; v++)
        fits = x->by[v] == y->by[v] || widen(&sum, x->by[v], y->by[v], bounds_of_variable(b, v));
    bool is_common = x->scale && y->scale && x->rest == y->rest;
    if (fits && x->scale)
        fits = widen(&sum, x->scale, is_common ? y->scale : 0, tw_node_bounds(b, x->rest));
    if (fits && y->scale && !is_common)
        fits = widen(&sum, 0, y->scale, tw_node_bounds(b, y->rest));
    return fits ? sum : (tw_interval){INT64_MIN, INT64_MAX};
}

bool tw_form_stays(tw_builder *b, const tw_form *form, int64_t low, int64_t high)
{
    tw_interval bounds = tw_form_bounds(b, form, NULL);
    return bounds.least >= low && bounds.most < high;
}

int tw_form_test(tw_builder *b, const tw_form *form, int64_t low, int64_t high)
{
    tw_interval bounds = tw_form_bounds(b, form, NULL);
    int node = tw_form_node(b, form), above = TW_NONE, below = TW_NONE;
    if (bounds.least < low)
        above = tw_make_comparison(b, TW_OP_GE, node, tw_make_integer(b, low));
    if (bounds.most >= high)
        below = tw_make_comparison(b, TW_OP_LT, node, tw_make_integer(b, high));
    return tw_make_both(b, above, below);
}
