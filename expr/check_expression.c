/* Checks operators, lists and reductions, and keeps the scope. */
#include "expr/checker.h"

/* Functions and constants that use each other nest the syntax more deeply than any one text. */
enum { MAX_RECURSION = 1000 };

const tw_scope *tw_scope_find(const tw_checker *c, const tw_symbol *name)
{
    /* Only a function's own names can hide a declared one. */
    if (name->declared && c->setting.permission == TW_MAY_READ_ARRAYS)
        return NULL;
    const tw_scope *entry = c->setting.scope;
    while (entry && entry->name != name)
        entry = entry->outer;
    return entry;
}

void tw_scope_add(tw_checker *c, tw_scope entry)
{
    entry.outer = c->setting.scope;
    c->setting.scope = tw_arena_copy(c->front.arena, &entry, 1, sizeof entry);
}

const tw_expr *tw_check_integer(tw_checker *c, const tw_expr *value, const tw_syntax *syntax,
                                const char *what)
{
    if (tw_type_is_integer(value->type))
        return tw_node_convert(c, value, (tw_typing){TW_I64, false});
    if (syntax->kind == TW_SYNTAX_NAME)
        tw_front_fail(&c->front, syntax->at,
                      "%s must be an integer, but `%s` already names a value of type %s: rename "
                      "one, or cast with `i64(...)`",
                      what, syntax->name->text, tw_types[value->type].name);
    tw_front_fail(&c->front, syntax->at,
                  "%s must be an integer, not %s: divide with `//`, or cast with `i64(...)`", what,
                  tw_types[value->type].name);
}

static bool is_decimal(const tw_syntax *syntax)
{
    if (syntax->kind == TW_SYNTAX_UNARY && (syntax->op == TW_OP_NEG || syntax->op == TW_OP_ADD))
        syntax = syntax->args[0];
    return syntax->kind == TW_SYNTAX_NUMBER && syntax->is_decimal;
}

static const tw_expr *check_chain(tw_checker *c, const tw_syntax *syntax)
{
    const tw_expr *result = tw_check_expression(c, syntax->args[0]);
    for (int k = 1; k < syntax->count; k++) {
        const tw_link *link = &syntax->links[k - 1];
        const tw_expr *next = tw_check_expression(c, syntax->args[k]);
        if (link->is_caret && tw_type_is_integer(result->type) && tw_type_is_integer(next->type) &&
            !tw_is_constant(result) && !is_decimal(syntax->args[k]))
            tw_front_fail(&c->front, link->at,
                          "`^` between integers has two readings: write `a**b` for the power, or "
                          "`xor(a, b)`");
        result = tw_node_apply(c, link->op, result, next, link->at);
    }
    return result;
}

static const tw_expr *check_comparisons(tw_checker *c, const tw_syntax *syntax)
{
    const tw_expr *result = NULL, *left = tw_check_expression(c, syntax->args[0]);
    for (int k = 1; k < syntax->count; k++) {
        const tw_link *link = &syntax->links[k - 1];
        const tw_expr *right = tw_check_expression(c, syntax->args[k]);
        result = tw_node_both(c, result, tw_node_apply(c, link->op, left, right, link->at));
        left = right;
    }
    return result;
}

/* Picks from `list` by subscripts `first` onwards of `pick`. */
static const tw_expr *check_pick(tw_checker *c, const tw_syntax *pick, const tw_syntax *list,
                                 int first)
{
    if (first == pick->count)
        return tw_check_expression(c, list);
    if (list->kind != TW_SYNTAX_LIST || list->count == 0)
        tw_front_fail(&c->front, list->at, "expected a list with entries to pick from");
    tw_axis *axis = TW_NEW(c->front.arena, tw_axis, 1);
    *axis = (tw_axis){.low = tw_node_integer(c, 0, list->at),
                      .high = tw_node_integer(c, list->count, list->at),
                      .owner = "[...]",
                      .number = first - 1};
    const tw_expr **args = TW_NEW(c->front.arena, const tw_expr *, list->count + 1);
    args[0] = tw_check_subscript(c, pick->args[first], axis);
    for (int k = 0; k < list->count; k++)
        args[k + 1] = check_pick(c, pick, list->args[k], first + 1);
    return tw_node_choose(c, TW_OP_PICK, list->count + 1, args, list->at);
}

static const tw_expr *check_reduction(tw_checker *c, const tw_syntax *syntax)
{
    const tw_scope *outer = c->setting.scope;
    bool sums = c->setting.sums;
    tw_variables indices = {0};
    c->setting.sums = false;
    for (int k = 0; k < syntax->range_count; k++) {
        const tw_range *range = &syntax->ranges[k];
        tw_variable *variable = tw_variable_create(c, range->name, TW_BINDER_REDUCTION, range->at);
        if (range->high)
            tw_variable_set_range(c, variable, range);
        tw_variable_bind(c, variable, &indices);
    }
    const tw_expr *condition =
        syntax->condition ? tw_node_test(c, tw_check_expression(c, syntax->condition)) : NULL;
    c->setting.sums = sums;
    const tw_expr *term = tw_check_expression(c, syntax->args[0]);
    c->setting.scope = outer;
    for (int k = 0; k < indices.count; k++)
        if (!indices.items[k]->range)
            tw_variable_infer(c, indices.items[k], false);
    return tw_node_reduce(c, syntax->reducer, indices, term, condition, syntax->at);
}

static const tw_expr *check_kind(tw_checker *c, const tw_syntax *syntax)
{
    switch (syntax->kind) {
    case TW_SYNTAX_NUMBER:
        return tw_node_constant(c, syntax->value, !tw_type_is_integer(syntax->value.type),
                                syntax->at);
    case TW_SYNTAX_NAME:
        return tw_check_named(c, syntax);
    case TW_SYNTAX_ELEMENT:
    case TW_SYNTAX_PRODUCT:
        return tw_check_product(c, syntax);
    case TW_SYNTAX_CALL:
        return tw_check_call(c, syntax);
    case TW_SYNTAX_UNARY: {
        const tw_expr *operand = tw_check_expression(c, syntax->args[0]);
        return syntax->op == TW_OP_ADD ? operand
                                       : tw_node_apply(c, syntax->op, operand, NULL, syntax->at);
    }
    case TW_SYNTAX_CHAIN:
        return check_chain(c, syntax);
    case TW_SYNTAX_COMPARE:
        return check_comparisons(c, syntax);
    case TW_SYNTAX_PICK:
        return check_pick(c, syntax, syntax->args[0], 1);
    case TW_SYNTAX_REDUCE:
        return check_reduction(c, syntax);
    default:
        tw_front_fail(&c->front, syntax->at, "a list needs a subscript, as in `[a, b, c][k]`");
    }
}

const tw_expr *tw_check_expression(tw_checker *c, const tw_syntax *syntax)
{
    if (++c->recursion > MAX_RECURSION)
        tw_front_fail(&c->front, syntax->at, "definitions are nested more than %d operations deep",
                      MAX_RECURSION);
    tw_checker_spend(c, 8, syntax->at);
    const tw_expr *result = check_kind(c, syntax);
    c->recursion--;
    return result;
}

const tw_expr *tw_check_root(tw_checker *c, const tw_syntax *syntax, bool sums)
{
    tw_setting outer = c->setting;
    c->setting.root = syntax;
    c->setting.sums = sums;
    c->setting.stray = (tw_variables){0};
    const tw_expr *result = tw_check_expression(c, syntax);
    tw_check_no_strays(c);
    c->setting = outer;
    if (outer.permission == TW_MAY_READ_ARRAYS)
        tw_checker_spend(c, tw_node_of(result)->weight, syntax->at);
    return result;
}
