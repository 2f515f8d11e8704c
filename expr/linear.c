/* Arithmetic on linear forms. */
#include "expr/linear.h"

#include "base/numbers.h"

/* Numbers stay far from the ends of int64_t, so that users may negate them and add a few. */
#define LARGEST ((int64_t)1 << 61)

static bool add_product(int64_t *sum, int64_t a, int64_t b)
{
    int64_t product;
    return !__builtin_mul_overflow(a, b, &product) && !__builtin_add_overflow(*sum, product, sum) &&
           *sum > -LARGEST && *sum < LARGEST;
}

int64_t tw_linear_coefficient(const tw_linear *form, const tw_index *index)
{
    for (int k = 0; k < form->count; k++)
        if (form->terms[k].index == index)
            return form->terms[k].coefficient;
    return 0;
}

static const tw_expr *add_multiple(tw_checker *c, const tw_expr *sum, const tw_expr *term,
                                   int64_t factor)
{
    size_t at = term->where.offset;
    if (factor == -1)
        term = tw_node_apply(c, TW_OP_NEG, term, NULL, at);
    else
        term = tw_node_apply(c, TW_OP_MUL, tw_node_integer(c, factor, at), term, at);
    return sum ? tw_node_apply(c, TW_OP_ADD, sum, term, at) : term;
}

bool tw_linear_add(tw_checker *c, tw_linear *form, const tw_linear *other, int64_t factor)
{
    if (other->rest && factor)
        form->rest = add_multiple(c, form->rest, other->rest, factor);
    if (other->count == 0)
        return add_product(&form->constant, other->constant, factor);
    int total = form->count + other->count, count = 0;
    tw_affine_term *terms = TW_NEW(c->front.arena, tw_affine_term, total);
    c->steps += total;
    for (int k = 0; k < total; k++) {
        tw_affine_term term = k < form->count ? form->terms[k] : other->terms[k - form->count];
        if (k >= form->count && tw_linear_coefficient(form, term.index))
            continue;
        term.coefficient = k < form->count ? term.coefficient : 0;
        if (!add_product(&term.coefficient, tw_linear_coefficient(other, term.index), factor))
            return false;
        if (term.coefficient)
            terms[count++] = term;
    }
    form->terms = terms;
    form->count = count;
    return add_product(&form->constant, other->constant, factor);
}

static bool add_index(tw_checker *c, tw_linear *form, const tw_index *index, int64_t factor)
{
    return tw_linear_add(c, form, &(tw_linear){.count = 1, .terms = &(tw_affine_term){index, 1}},
                         factor);
}

bool tw_linear_substitute(tw_checker *c, tw_linear *form, const tw_index *index,
                          const tw_linear *value)
{
    int64_t factor = tw_linear_coefficient(form, index);
    return !factor || (add_index(c, form, index, -factor) && tw_linear_add(c, form, value, factor));
}

static void widen(tw_slack *entries, int64_t value)
{
    entries->low = entries->present ? tw_min(entries->low, value) : value;
    entries->high = entries->present ? tw_max(entries->high, value) : value;
    entries->present = true;
}

static void mark_pickers(const tw_expr *selector)
{
    if (selector->op == TW_OP_INDEX)
        tw_variable_of(selector->index)->picks_entry = true;
    for (int k = 0; k < selector->count && tw_node_of(selector)->first_index != TW_NO_INDEX; k++)
        mark_pickers(selector->args[k]);
}

/* The places among `count` that `selector` can pick. */
static tw_slack reach(tw_checker *c, const tw_expr *selector, int64_t count)
{
    int64_t low, high;
    mark_pickers(selector);
    tw_checker_spend(c, tw_node_of(selector)->weight + count, selector->where.offset);
    return (tw_slack){true, tw_linear_extreme(c, selector, false, &low) ? tw_max(low, 0) : 0,
                      tw_linear_extreme(c, selector, true, &high) ? tw_min(high, count - 1)
                                                                  : count - 1};
}

static void scan_table(tw_checker *c, const tw_expr *read, int axis, int64_t row, tw_slack *entries)
{
    const tw_tensor *table = read->tensor;
    if (axis == table->rank) {
        widen(entries, ((const int64_t *)table->table)[row]);
        return;
    }
    tw_slack places = reach(c, read->args[axis], table->extents[axis]);
    for (int64_t k = places.low; k <= places.high; k++)
        scan_table(c, read, axis + 1, row * table->extents[axis] + k, entries);
}

static bool scan_entries(tw_checker *c, const tw_expr *expr, tw_slack *entries)
{
    if (tw_is_constant(expr)) {
        widen(entries, expr->constant.integer);
    } else if (expr->op == TW_OP_READ && expr->tensor->table) {
        scan_table(c, expr, 0, 0, entries);
    } else if (expr->op == TW_OP_PICK) {
        tw_slack places = reach(c, expr->args[0], expr->count - 1);
        for (int64_t k = places.low; k <= places.high; k++)
            if (!scan_entries(c, expr->args[1 + k], entries))
                return false;
    } else {
        return false;
    }
    return entries->present;
}

static bool gather_other(tw_checker *c, const tw_expr *expr, int64_t factor, tw_linear *form,
                         tw_slack *slack)
{
    if (tw_node_of(expr)->first_index == TW_NO_INDEX) {
        const tw_expr *rest = tw_node_convert(c, expr, (tw_typing){TW_I64, false});
        return tw_linear_add(c, form, &(tw_linear){.rest = rest}, factor);
    }
    tw_slack entries = {0};
    if (!slack || !scan_entries(c, expr, &entries))
        return false;
    slack->present = true;
    return add_product(&slack->low, factor > 0 ? entries.low : entries.high, factor) &&
           add_product(&slack->high, factor > 0 ? entries.high : entries.low, factor);
}

static bool gather(tw_checker *c, const tw_expr *expr, int64_t factor, tw_linear *form,
                   tw_slack *slack)
{
    const tw_expr *const *args = expr->args;
    tw_checker_spend(c, 1, expr->where.offset);
    if (tw_is_constant(expr))
        return add_product(&form->constant, expr->constant.integer, factor);
    if (expr->op == TW_OP_INDEX)
        return add_index(c, form, expr->index, factor);
    if (expr->op == TW_OP_NEG)
        return gather(c, args[0], -factor, form, slack);
    if (expr->op == TW_OP_ADD || expr->op == TW_OP_SUB)
        return gather(c, args[0], factor, form, slack) &&
               gather(c, args[1], expr->op == TW_OP_ADD ? factor : -factor, form, slack);
    if (expr->op == TW_OP_MUL && (tw_is_constant(args[0]) || tw_is_constant(args[1]))) {
        int fixed = tw_is_constant(args[0]) ? 0 : 1;
        int64_t product = 0;
        return add_product(&product, factor, args[fixed]->constant.integer) &&
               gather(c, args[1 - fixed], product, form, slack);
    }
    if (expr->op == TW_OP_CAST && tw_types[expr->type].size == sizeof(int64_t) &&
        tw_type_is_integer(args[0]->type))
        return gather(c, args[0], factor, form, slack);
    return gather_other(c, expr, factor, form, slack);
}

bool tw_linear_match(tw_checker *c, const tw_expr *expr, tw_linear *form, tw_slack *slack)
{
    *form = (tw_linear){0};
    if (slack)
        *slack = (tw_slack){0};
    return gather(c, expr, 1, form, slack);
}

bool tw_linear_end(tw_checker *c, const tw_index *index, bool last, tw_linear *end)
{
    return tw_linear_match(c, last ? index->high : index->low, end, NULL) &&
           add_product(&end->constant, last, -1);
}

/* No range depends on itself, so substituting ends leaves no index at last. */
bool tw_linear_extreme(tw_checker *c, const tw_expr *expr, bool most, int64_t *value)
{
    tw_linear form, end;
    if (!tw_linear_match(c, expr, &form, NULL))
        return false;
    while (form.count > 0 && !form.rest) {
        tw_affine_term term = form.terms[0];
        if (!tw_linear_end(c, term.index, most == (term.coefficient > 0), &end) ||
            !tw_linear_substitute(c, &form, term.index, &end))
            return false;
    }
    *value = form.constant;
    return !form.rest;
}

const tw_expr *tw_linear_build(tw_checker *c, const tw_linear *form, size_t at)
{
    const tw_expr *sum = form->rest;
    for (int k = 0; k < form->count; k++)
        sum = add_multiple(c, sum, tw_variable_of(form->terms[k].index)->expr,
                           form->terms[k].coefficient);
    return add_multiple(c, sum, tw_node_integer(c, form->constant, at), 1);
}
