/* The range of an index: the one it was given, or that of the axes it subscripts. */
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "expr/checker.h"

tw_variable *tw_variable_create(tw_checker *c, const tw_symbol *name, tw_binder binder, size_t at)
{
    tw_variable *variable = TW_NEW(c->front.arena, tw_variable, 1);
    variable->index.name = name ? name->text : "_";
    variable->index.id = c->program->index_count++;
    variable->name = name;
    variable->at = at;
    variable->binder = binder;
    variable->safe_low = INT64_MIN;
    variable->safe_high = INT64_MAX;
    tw_expr expr = {.op = TW_OP_INDEX, .type = TW_I64, .index = &variable->index};
    variable->expr = tw_node_make(c, expr, false, at);
    return variable;
}

void tw_variable_bind(tw_checker *c, tw_variable *variable, tw_variables *list)
{
    int count = 0;
    for (const tw_scope *entry = c->setting.scope; entry && entry->variable; entry = entry->outer)
        if (++count == TW_MAX_INDICES)
            tw_front_fail(&c->front, variable->at, "more than %d indices at once", TW_MAX_INDICES);
    tw_scope_add(c, (tw_scope){.name = variable->name, .variable = variable});
    TW_PUSH(c->front.arena, list->items, list->count, variable);
}

void tw_variable_note(tw_checker *c, tw_variable *variable, tw_use use)
{
    tw_checker_spend(c, 1 + variable->use_count / 8, use.at);
    for (int k = 0; k < variable->use_count; k++)
        if (variable->uses[k].axis == use.axis) {
            variable->uses[k].ways |= use.ways;
            return;
        }
    TW_PUSH(c->front.arena, variable->uses, variable->use_count, use);
}

static const tw_expr *check_bound(tw_checker *c, const tw_syntax *syntax, bool adds_one)
{
    /* A reduction's bound is a part of the expression around it, which may sum its indices. */
    const tw_expr *value =
        c->setting.root ? tw_check_expression(c, syntax) : tw_check_root(c, syntax, false);
    value = tw_check_integer(c, value, syntax, "a bound");
    return tw_node_apply(c, TW_OP_ADD, value, tw_node_integer(c, adds_one, syntax->at), syntax->at);
}

void tw_variable_set_range(tw_checker *c, tw_variable *variable, const tw_range *range)
{
    tw_size_set seen = c->sizes_seen;
    c->sizes_seen = (tw_size_set){0};
    variable->range = range;
    variable->index.low = range->low ? check_bound(c, range->low, range->excludes_low)
                                     : tw_node_integer(c, 0, range->at);
    variable->index.high = check_bound(c, range->high, range->includes_high);
    variable->axis = (tw_axis){.sizes = c->sizes_seen, .from_for = true};
    tw_size_set_add(&c->sizes_seen, seen);
}

static const char *list_sizes(tw_checker *c, const tw_size_set *set)
{
    const char *list = "";
    for (int k = 0; k < c->document->outline.size_count; k++)
        if (set->bits[k / 64] >> k % 64 & 1)
            list = tw_front_format(&c->front, "%s%s%s", list, *list ? ", " : "",
                                   c->document->outline.sizes[k]);
    return list;
}

static const char *describe_axis(tw_checker *c, const tw_axis *axis)
{
    const char *sizes = list_sizes(c, &axis->sizes), *extent = "set at run time";
    if (tw_is_constant(axis->low) && tw_is_constant(axis->high)) {
        int64_t low = axis->low->constant.integer, high = axis->high->constant.integer;
        extent = low ? tw_front_format(&c->front, "from %" PRId64 " up to %" PRId64, low, high)
                     : tw_front_format(&c->front, "extent %" PRId64, high);
    }
    if (*sizes && c->has_invented)
        extent = tw_front_format(&c->front, "made of %s", sizes);
    else if (*sizes)
        extent = tw_front_format(&c->front, "%s, made of %s", extent, sizes);
    return tw_front_format(&c->front, "axis %d of `%s` (%s)", axis->number, axis->owner, extent);
}

static bool are_equal(const tw_expr *a, const tw_expr *b)
{
    tw_affine first, second;
    return a == b || (tw_affine_match(a, &first) && tw_affine_match(b, &second) &&
                      tw_affine_add(&first, &second, -1) && !first.count && !first.constant);
}

const char *tw_axes_compare(tw_checker *c, const tw_axis *a, const tw_axis *b)
{
    static const tw_size_set none;
    bool same_sizes = memcmp(&a->sizes, &b->sizes, sizeof none) == 0;
    bool one_is_plain =
        memcmp(&a->sizes, &none, sizeof none) == 0 || memcmp(&b->sizes, &none, sizeof none) == 0;
    bool same_range = are_equal(a->low, b->low) && are_equal(a->high, b->high);
    if (same_sizes ? same_range : one_is_plain && (same_range || c->has_invented))
        return NULL;
    return tw_front_format(&c->front, "%s and %s", describe_axis(c, a), describe_axis(c, b));
}

static const char *suggest_range(tw_checker *c, const tw_variable *variable)
{
    const char *name = variable->index.name;
    return variable->binder >= TW_BINDER_REDUCTION
               ? tw_front_format(&c->front, "`sum[0 <= %s < ...](...)`", name)
               : tw_front_format(&c->front, "`for 0 <= %s < ...`", name);
}

/* The axes of the best standing give the range; 0 gives none. */
static int standing(const tw_use *use, bool shrinks)
{
    if (!use->axis->low || !(use->ways & (TW_USE_ALONE | TW_USE_SHIFTED)))
        return 0;
    return (use->ways == TW_USE_ALONE ? 2 : 1) + (shrinks && !use->axis->from_for ? 2 : 0);
}

void tw_variable_infer(tw_checker *c, tw_variable *variable, bool shrinks)
{
    int best = 0;
    const tw_axis *axis = NULL;
    tw_size_set sizes = {0};
    for (int k = 0; k < variable->use_count; k++)
        best = (int)tw_max(best, standing(&variable->uses[k], shrinks));
    for (int k = 0; k < variable->use_count && best > 0; k++) {
        const tw_use *use = &variable->uses[k];
        if (standing(use, shrinks) != best)
            continue;
        bool must_agree = axis && !(shrinks && axis->from_for);
        const char *clash = must_agree ? tw_axes_compare(c, axis, use->axis) : NULL;
        if (clash)
            tw_front_fail(
                &c->front, use->at,
                "`%s` runs over axes that do not agree: %s; check the subscripts, or give "
                "it a range with %s",
                variable->index.name, clash, suggest_range(c, variable));
        /* An axis with size names stands for the others, so that later ones must match them. */
        if (!axis || memcmp(&sizes, &(tw_size_set){0}, sizeof sizes) == 0)
            axis = use->axis;
        sizes = axis->sizes;
    }
    if (!axis)
        tw_front_fail(&c->front, variable->at,
                      "`%s` subscripts no axis alone or with a constant shift, so it has no range: "
                      "write %s",
                      variable->index.name, suggest_range(c, variable));
    variable->axis = *axis;
    variable->index.low = axis->low;
    variable->index.high = axis->high;
}

static bool is_ready(const tw_variable *variable, tw_variables waiting)
{
    for (int k = 0; variable->range && k < waiting.count; k++)
        if (tw_syntax_mentions(variable->range->low, waiting.items[k]->name) ||
            tw_syntax_mentions(variable->range->high, waiting.items[k]->name))
            return false;
    return true;
}

tw_variables tw_variables_order(tw_checker *c, tw_variables targets)
{
    tw_variable **items =
        tw_arena_copy(c->front.arena, targets.items, (size_t)targets.count, sizeof(tw_variable *));
    for (int done = 0; done < targets.count; done++) {
        tw_variables waiting = {targets.count - done, items + done};
        int next = 0;
        while (!is_ready(waiting.items[next], waiting)) {
            const tw_range *range = waiting.items[next]->range;
            tw_checker_spend(c, waiting.count * (range->span.end - range->span.begin), range->at);
            if (++next == waiting.count)
                tw_front_fail(&c->front, range->at,
                              "the range of `%s` depends on itself: move a condition to `where`",
                              range->name->text);
        }
        tw_variable *ready = waiting.items[next];
        memmove(waiting.items + 1, waiting.items, (size_t)next * sizeof(tw_variable *));
        waiting.items[0] = ready;
    }
    return (tw_variables){targets.count, items};
}

const tw_index *const *tw_variables_indices(tw_checker *c, tw_variables variables)
{
    const tw_index **indices = TW_NEW(c->front.arena, const tw_index *, variables.count);
    for (int k = 0; k < variables.count; k++)
        indices[k] = &variables.items[k]->index;
    return indices;
}
