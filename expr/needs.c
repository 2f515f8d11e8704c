/* Gathers the needs of expressions, and eliminates indices from them. */
#include "expr/needs.h"

#include "base/numbers.h"

enum { MAX_NEEDS = 512 };

typedef struct enclosing {
    const tw_expr *reduction;
    int index_count; /* of its indices that are bound here */
    const struct enclosing *outer;
} enclosing;

typedef struct {
    tw_checker *checker;
    tw_needs *needs;
    const enclosing *inside;
    bool is_certain;
} walker;

static void doubt(tw_need *need)
{
    need->is_certain = false;
    need->premise_count = 0;
}

/* Substitutes in the premises; `value` is NULL if it is not known. Adds `extra`, if not NULL. */
static void update_premises(tw_checker *c, tw_need *need, const tw_index *index,
                            const tw_linear *value, const tw_linear *extra)
{
    int total = need->premise_count + (extra != NULL), count = 0;
    if (total == 0 || !need->is_certain)
        return;
    tw_linear *kept = TW_NEW(c->front.arena, tw_linear, total);
    for (int k = 0; k < total; k++) {
        tw_linear premise = k < need->premise_count ? need->premises[k] : *extra;
        bool known = !tw_linear_coefficient(&premise, index) ||
                     (value && tw_linear_substitute(c, &premise, index, value));
        if (!known || premise.rest ||
            (premise.count ? count == TW_MAX_PREMISES : premise.constant < 0)) {
            doubt(need);
            return;
        }
        if (premise.count > 0)
            kept[count++] = premise;
    }
    need->premises = kept;
    need->premise_count = count;
}

/* Narrows first <= index <= last to where `form` >= 0, if it is a function of that index alone. */
static bool narrow(const tw_linear *form, const tw_index *index, int64_t *first, int64_t *last)
{
    if (form->count != 1 || form->rest || form->terms[0].index != index)
        return false;
    int64_t factor = form->terms[0].coefficient;
    if (factor > 0)
        *first = tw_max(*first, -tw_divide_down(form->constant, factor));
    else
        *last = tw_min(*last, tw_divide_down(form->constant, -factor));
    return true;
}

static void note_safe_range(tw_need *need, tw_variable *variable)
{
    int64_t last = variable->safe_high - 1;
    if (need->is_certain && narrow(&need->form, &variable->index, &variable->safe_low, &last)) {
        variable->safe_high = last + 1;
        need->culprit = variable;
    }
}

/* Whether to take the index's last value: the worst for the need, or the best for a premise. */
static bool prefers_last(const tw_need *need, const tw_index *index)
{
    int64_t slope = -tw_linear_coefficient(&need->form, index);
    for (int k = 0; k < need->premise_count && !slope; k++)
        slope = tw_linear_coefficient(&need->premises[k], index);
    return slope > 0;
}

bool tw_need_eliminate(tw_checker *c, tw_need *need, const tw_index *index)
{
    tw_linear ends[2];
    bool known[2] = {tw_linear_end(c, index, false, &ends[0]),
                     tw_linear_end(c, index, true, &ends[1])};
    bool has_width = known[0] && known[1] && !ends[0].rest && !ends[1].rest;
    if (has_width && ends[0].count + ends[1].count == 0)
        for (int k = 0; k < need->premise_count; k++)
            narrow(&need->premises[k], index, &ends[0].constant, &ends[1].constant);
    tw_linear width = ends[1];
    has_width = has_width && tw_linear_add(c, &width, &ends[0], -1);
    if (has_width && width.count == 0 && width.constant < 0)
        return false;
    bool last = prefers_last(need, index);
    if (tw_linear_coefficient(&need->form, index)) {
        if (tw_variable_of(index)->may_stop)
            doubt(need);
        note_safe_range(need, tw_variable_of(index));
        if (!known[last] || !tw_linear_substitute(c, &need->form, index, &ends[last]))
            return false;
    }
    update_premises(c, need, index, known[last] ? &ends[last] : NULL,
                    has_width && width.count > 0 ? &width : NULL);
    return true;
}

static bool differ_by_constant(const tw_need *a, const tw_need *b)
{
    if (a->form.count != b->form.count || a->form.rest != b->form.rest || a->kind != b->kind ||
        a->is_certain != b->is_certain || a->premise_count + b->premise_count > 0)
        return false;
    for (int k = 0; k < a->form.count; k++)
        if (tw_linear_coefficient(&b->form, a->form.terms[k].index) != a->form.terms[k].coefficient)
            return false;
    return true;
}

/* Keeping only the tightest of each form stops a chain of stencils from multiplying them. */
static void add_need(const walker *w, tw_need need)
{
    tw_needs *needs = w->needs;
    tw_checker_spend(w->checker, 1 + needs->count / 16, need.at);
    if (!w->is_certain)
        doubt(&need);
    for (const enclosing *e = w->inside; e; e = e->outer)
        for (int k = e->index_count; k-- > 0;)
            if (!tw_need_eliminate(w->checker, &need, e->reduction->indices[k]))
                return;
    if (tw_linear_is_constant(&need.form) && need.form.constant >= 0)
        return;
    for (int k = 0; k < needs->count; k++)
        if (differ_by_constant(&needs->items[k], &need)) {
            if (need.form.constant < needs->items[k].form.constant)
                needs->items[k] = need;
            return;
        }
    if (needs->count == MAX_NEEDS)
        needs->is_partial = true;
    else
        TW_PUSH(w->checker->front.arena, needs->items, needs->count, need);
}

/* Adds `factor` times a subscript to the need, at the worst of the table entries in it. */
static bool add_slack(tw_checker *c, tw_need *need, const tw_slack *slack, int64_t factor)
{
    if (!slack->present || !factor)
        return true;
    doubt(need);
    tw_linear worst = {.constant = factor > 0 ? slack->low : slack->high};
    return tw_linear_add(c, &need->form, &worst, factor);
}

/* A reflection that passes the far end meets the rule there. */
static bool find_limit(const tw_boundary *boundary, bool high, int64_t extent, int64_t *limit)
{
    tw_boundary ends = boundary ? *boundary : (tw_boundary){0};
    tw_edge_rule near = (high ? ends.high : ends.low).rule,
                 far = (high ? ends.low : ends.high).rule;
    bool reflects = (near == TW_EDGE_MIRROR || near == TW_EDGE_ODD) && far == TW_EDGE_NONE;
    *limit = high ? extent - 1 : 0;
    if (reflects && __builtin_add_overflow(*limit, high ? extent : -extent, limit))
        return false;
    return near == TW_EDGE_NONE || reflects;
}

static bool is_plainly_inside(const tw_expr *subscript, int64_t extent)
{
    if (subscript->op != TW_OP_INDEX)
        return false;
    const tw_index *index = subscript->index;
    return tw_variable_of(index)->binder != TW_BINDER_TEMPORARY && tw_is_constant(index->low) &&
           tw_is_constant(index->high) && index->low->constant.integer >= 0 &&
           index->high->constant.integer <= extent;
}

static void add_subscript(const walker *w, tw_need access, const tw_expr *subscript,
                          const tw_boundary *boundary)
{
    tw_checker *c = w->checker;
    tw_linear form;
    tw_slack slack;
    if (is_plainly_inside(subscript, access.extent) ||
        !tw_linear_match(c, subscript, &form, &slack))
        return;
    for (int sign = 1; sign >= -1; sign -= 2) {
        tw_need need = access;
        need.is_certain = true;
        need.is_high = sign < 0;
        if (find_limit(boundary, need.is_high, need.extent, &need.limit) &&
            tw_linear_add(c, &need.form, &(tw_linear){.constant = need.limit}, -sign) &&
            tw_linear_add(c, &need.form, &form, sign) && add_slack(c, &need, &slack, sign))
            add_need(w, need);
    }
}

static void add_access(const walker *w, tw_need access, const tw_tensor *tensor,
                       const tw_expr *const *subscripts, const tw_boundary *boundaries)
{
    access.name = tensor->name;
    for (int k = 0; k < tensor->rank; k++) {
        access.axis = k;
        access.extent = tensor->extents[k];
        add_subscript(w, access, subscripts[k], boundaries ? &boundaries[k] : NULL);
    }
}

typedef struct {
    bool is_known;
    tw_linear form;
    tw_slack slack;
} argument;

static bool pass_argument(tw_checker *c, tw_need *need, const tw_index *index, const argument *arg)
{
    int64_t factor = tw_linear_coefficient(&need->form, index);
    update_premises(c, need, index, arg->is_known && !arg->slack.present ? &arg->form : NULL, NULL);
    return !factor || (arg->is_known && add_slack(c, need, &arg->slack, factor) &&
                       tw_linear_substitute(c, &need->form, index, &arg->form));
}

static void add_temporary(const walker *w, const tw_expr *read)
{
    tw_checker *c = w->checker;
    const tw_needs *inner = tw_formula_of(read->stage)->needs;
    argument *args = TW_NEW(c->front.arena, argument, read->count);
    for (int k = 0; k < read->count; k++)
        args[k].is_known = tw_linear_match(c, read->args[k], &args[k].form, &args[k].slack);
    w->needs->is_partial |= inner->is_partial;
    for (int n = 0; n < inner->count; n++) {
        tw_need need = inner->items[n];
        need.at = read->where.offset;
        need.through = read->stage->name;
        int k = 0;
        while (k < read->count && pass_argument(c, &need, read->stage->indices[k], &args[k]))
            k++;
        if (k == read->count)
            add_need(w, need);
    }
}

static void walk(const walker *w, const tw_expr *expr);

static void walk_reduction(const walker *w, const tw_expr *expr)
{
    enclosing inside = {expr, 0, w->inside};
    walker inner = {w->checker, w->needs, &inside, w->is_certain};
    for (; inside.index_count < expr->index_count; inside.index_count++) {
        walk(&inner, expr->indices[inside.index_count]->low);
        walk(&inner, expr->indices[inside.index_count]->high);
    }
    if (expr->count > 1) {
        walk(&inner, expr->args[1]);
        inner.is_certain = false;
    }
    walk(&inner, expr->args[0]);
}

/* Not inlined, to keep the needs out of the frames that recurse. */
__attribute__((noinline)) static void add_own_needs(const walker *w, const tw_expr *expr)
{
    tw_need access = {.at = expr->where.offset};
    if (expr->op == TW_OP_READ) {
        add_access(w, access, expr->tensor, expr->args, expr->boundaries);
    } else if (expr->op == TW_OP_TEMPORARY) {
        add_temporary(w, expr);
    } else if (expr->op == TW_OP_PICK) {
        access.name = "[...]";
        access.extent = expr->count - 1;
        add_subscript(w, access, expr->args[0], NULL);
    }
}

static void walk(const walker *w, const tw_expr *expr)
{
    if (!expr || !tw_node_of(expr)->reads)
        return;
    if (expr->op == TW_OP_REDUCE) {
        walk_reduction(w, expr);
        return;
    }
    add_own_needs(w, expr);
    walker operands = *w;
    for (int k = 0; k < expr->count; k++) {
        walk(&operands, expr->args[k]);
        operands.is_certain &= expr->op < TW_OP_IF || expr->op > TW_OP_PICK;
    }
}

void tw_needs_of_expr(tw_checker *c, tw_needs *needs, const tw_expr *expr, bool is_certain)
{
    walk(&(walker){c, needs, NULL, is_certain}, expr);
}

static void add_domain(const walker *w, const tw_stage *stage, const tw_index *index)
{
    tw_linear self = {.count = 1, .terms = &(tw_affine_term){index, 1}}, end;
    for (int sign = 1; sign >= -1; sign -= 2) {
        tw_need need = {.is_certain = true, .name = stage->name, .kind = TW_NEED_DOMAIN};
        if (tw_linear_end(w->checker, index, sign < 0, &end) &&
            tw_linear_add(w->checker, &need.form, &self, sign) &&
            tw_linear_add(w->checker, &need.form, &end, -sign))
            add_need(w, need);
    }
}

void tw_needs_of_stage(tw_checker *c, tw_needs *needs, const tw_stage *stage)
{
    walker w = {c, needs, NULL, true};
    for (int k = 0; k < stage->index_count; k++) {
        walk(&w, stage->indices[k]->low);
        walk(&w, stage->indices[k]->high);
        if (stage->bounded)
            add_domain(&w, stage, stage->indices[k]);
    }
    walk(&w, stage->condition);
    w.is_certain = !stage->condition;
    walk(&w, stage->value);
    if (!stage->target)
        return;
    for (int k = 0; k < stage->target->rank; k++)
        walk(&w, stage->subscripts[k]);
    tw_need access = {.kind = TW_NEED_WRITE, .at = stage->where.offset};
    add_access(&w, access, stage->target, stage->subscripts, NULL);
}
