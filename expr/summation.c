/* Implicit summation: an index that nothing binds is summed over each product that repeats it. */
#include "expr/checker.h"

const tw_occurrence *tw_tally_find(const tw_tally *tally, const tw_symbol *name)
{
    for (int k = 0; k < tally->count; k++)
        if (tally->items[k].name == name)
            return &tally->items[k];
    return NULL;
}

void tw_tally_add_name(tw_tally *tally, const tw_symbol *name, size_t at, bool is_index)
{
    tw_checker *c = tally->checker;
    tw_occurrence *item = (tw_occurrence *)tw_tally_find(tally, name);
    if (!item) {
        if (tally->count == 2 * TW_MAX_INDICES)
            tw_front_fail(&c->front, at, "more than %d indices at once", TW_MAX_INDICES);
        TW_PUSH(c->front.arena, tally->items, tally->count,
                ((tw_occurrence){name, at, 0, -1, 0, 0}));
        item = &tally->items[tally->count - 1];
    }
    item->parts += item->last_part != tally->part;
    item->last_part = tally->part;
    item->is_index |= is_index;
    item->multiplies |= !tally->in_divisor;
}

/* An index that an outer product sums still counts, so that nested products are noticed. */
static void tally_name(void *context, const tw_syntax *name, tw_place place)
{
    tw_tally *tally = context;
    tw_checker_spend(tally->checker, 1, name->at);
    if (name->kind != TW_SYNTAX_NAME || name->name->declared)
        return;
    const tw_scope *entry = tw_scope_find(tally->checker, name->name);
    if (entry && (!entry->variable || entry->variable->binder != TW_BINDER_PRODUCT))
        return;
    if (place == TW_PLACE_ALONE || name == tally->subscript || !tw_symbol_is_literal(name->name))
        tw_tally_add_name(tally, name->name, name->at, place != TW_PLACE_VALUE || tally->subscript);
}

void tw_tally_add(tw_tally *tally, const tw_syntax *part, bool is_subscript)
{
    tally->part++;
    tally->subscript = is_subscript ? part : NULL;
    tw_syntax_visit(part, tally_name, tally);
}

void tw_check_unknown(tw_checker *c, const tw_symbol *name, size_t at)
{
    tw_front_fail(&c->front, at,
                  "unknown name `%s`: check the spelling, declare it, or assign it first",
                  name->text);
}

static bool is_sign(const tw_syntax *syntax)
{
    return syntax->kind == TW_SYNTAX_UNARY && (syntax->op == TW_OP_NEG || syntax->op == TW_OP_ADD);
}

static void tally_factor(tw_tally *tally, const tw_syntax *factor)
{
    while (is_sign(factor))
        factor = factor->args[0];
    if (factor->kind != TW_SYNTAX_ELEMENT)
        tw_tally_add(tally, factor, false);
    else
        for (int k = 0; k < factor->count; k++)
            tw_tally_add(tally, factor->args[k], true);
}

static tw_tally tally_product(tw_checker *c, const tw_syntax *syntax)
{
    tw_tally tally = {.checker = c};
    if (syntax->kind == TW_SYNTAX_ELEMENT)
        tally_factor(&tally, syntax);
    for (int k = 0; syntax->kind == TW_SYNTAX_PRODUCT && k < syntax->count; k++) {
        tally.in_divisor = k > 0 && syntax->links[k - 1].op == TW_OP_DIV;
        tally_factor(&tally, syntax->args[k]);
    }
    return tally;
}

static void bind_repeated(tw_checker *c, const tw_occurrence *item, tw_variables *summed)
{
    const char *name = item->name->text;
    if (tw_scope_find(c, item->name))
        tw_front_fail(&c->front, item->at,
                      "a product that repeats `%s` lies inside another: write `sum[%s](...)` "
                      "around each sum that you mean",
                      name, name);
    if (!item->is_index)
        return; /* It is reported where it is read. */
    if (!item->multiplies)
        tw_front_fail(&c->front, item->at,
                      "only divisors hold `%s`: write `sum[%s](1/...)` or `1/sum[%s](...)`", name,
                      name, name);
    tw_variable_bind(c, tw_variable_create(c, item->name, TW_BINDER_PRODUCT, item->at), summed);
}

/* A tensor that is a factor is no product of its own. */
static const tw_expr *check_factor(tw_checker *c, const tw_syntax *factor)
{
    if (factor->kind == TW_SYNTAX_ELEMENT)
        return tw_check_named(c, factor);
    if (!is_sign(factor))
        return tw_check_expression(c, factor);
    const tw_expr *value = check_factor(c, factor->args[0]);
    return factor->op == TW_OP_NEG ? tw_node_apply(c, TW_OP_NEG, value, NULL, factor->at) : value;
}

const tw_expr *tw_check_product(tw_checker *c, const tw_syntax *syntax)
{
    const tw_scope *outer = c->setting.scope;
    tw_variables summed = {0};
    tw_tally tally = c->setting.sums ? tally_product(c, syntax) : (tw_tally){0};
    for (int k = 0; k < tally.count; k++)
        if (tally.items[k].parts > 1)
            bind_repeated(c, &tally.items[k], &summed);
    bool is_chain = syntax->kind == TW_SYNTAX_PRODUCT;
    const tw_expr *product = check_factor(c, is_chain ? syntax->args[0] : syntax);
    for (int k = 1; is_chain && k < syntax->count; k++) {
        const tw_link *link = &syntax->links[k - 1];
        product = tw_node_apply(c, link->op, product, check_factor(c, syntax->args[k]), link->at);
    }
    c->setting.scope = outer;
    if (summed.count == 0)
        return product;
    for (int k = 0; k < summed.count; k++)
        tw_variable_infer(c, summed.items[k], false);
    return tw_node_reduce(c, TW_REDUCE_SUM, summed, product, NULL, syntax->at);
}

const tw_expr *tw_check_stray(tw_checker *c, const tw_syntax *syntax)
{
    tw_variables *stray = &c->setting.stray;
    for (int k = 0; k < stray->count; k++)
        if (stray->items[k]->name == syntax->name)
            return stray->items[k]->expr;
    tw_tally tally = {.checker = c};
    tw_tally_add(&tally, c->setting.root, false);
    const tw_occurrence *item = tw_tally_find(&tally, syntax->name);
    if (!item || !item->is_index)
        tw_check_unknown(c, syntax->name, syntax->at);
    tw_variable *variable = tw_variable_create(c, syntax->name, TW_BINDER_PRODUCT, syntax->at);
    TW_PUSH(c->front.arena, stray->items, stray->count, variable);
    return variable->expr;
}

static const char *join(tw_checker *c, const char *list, const char *separator, tw_span item)
{
    return tw_front_format(&c->front, "%s%s%.*s", list, *list ? separator : "", TW_SPAN(item));
}

static const char *join_name(tw_checker *c, const char *list, const char *separator,
                             const tw_symbol *name)
{
    return tw_front_format(&c->front, "%s%s%s", list, *list ? separator : "", name->text);
}

void tw_check_no_strays(tw_checker *c)
{
    tw_variables stray = c->setting.stray;
    if (stray.count == 0)
        return;
    const char *quoted = "", *plain = "";
    for (int k = 0; k < stray.count; k++) {
        quoted =
            join_name(c, quoted, k + 1 < stray.count ? "`, `" : "` and `", stray.items[k]->name);
        plain = join_name(c, plain, ", ", stray.items[k]->name);
    }
    const char *verb = stray.count > 1 ? "are" : "is";
    if (!c->setting.sums)
        tw_front_fail(&c->front, stray.items[0]->at,
                      "`%s` %s not on the left, and nothing is summed implicitly here: write "
                      "`sum[%s](...)`",
                      quoted, verb, plain);
    tw_front_fail(&c->front, stray.items[0]->at,
                  "`%s` %s not on the left and not repeated in a product: check the spelling, or "
                  "write `sum[%s](...)`",
                  quoted, verb, plain);
}

/* The rest rewrites a statement whose `for` or `where` names summed indices. */
typedef struct {
    tw_checker *checker;
    const tw_line *line;
    tw_tally summed;
    const char *text, *copied; /* the new right-hand side, and how far it has got in the old */
} rewriter;

static bool mentions_any(const tw_syntax *syntax, const tw_tally *names)
{
    for (int k = 0; k < names->count; k++)
        if (tw_syntax_mentions(syntax, names->items[k].name))
            return true;
    return false;
}

/* Joins the parts of an `and` that do, or do not, mention the names. */
static const char *select_tests(tw_checker *c, const tw_syntax *where, const tw_tally *names,
                                bool wanted)
{
    bool splits = where && where->kind == TW_SYNTAX_CHAIN && where->links[0].op == TW_OP_AND;
    const char *tests = "";
    for (int k = 0; where && k < (splits ? where->count : 1); k++) {
        const tw_syntax *test = splits ? where->args[k] : where;
        if (mentions_any(test, names) == wanted)
            tests = join(c, tests, " and ", test->span);
    }
    return *tests ? tw_front_format(&c->front, " where %s", tests) : "";
}

static void wrap(rewriter *r, const tw_syntax *syntax, const tw_tally *names)
{
    tw_checker *c = r->checker;
    const char *indices = "";
    for (int k = 0; k < names->count; k++) {
        const tw_range *range = NULL;
        for (int other = 0; other < r->line->range_count; other++)
            if (r->line->ranges[other].name == names->items[k].name)
                range = &r->line->ranges[other];
        indices = range ? join(c, indices, ", ", range->span)
                        : join_name(c, indices, ", ", names->items[k].name);
    }
    r->text =
        tw_front_format(&c->front, "%s%.*ssum[%s%s](%.*s)", r->text,
                        (int)(syntax->span.begin - r->copied), r->copied, indices,
                        select_tests(c, r->line->condition, names, true), TW_SPAN(syntax->span));
    r->copied = syntax->span.end;
}

static void wrap_products(rewriter *r, const tw_syntax *syntax)
{
    tw_tally all = tally_product(r->checker, syntax), repeated = {.checker = r->checker};
    for (int k = 0; k < r->summed.count; k++) {
        const tw_occurrence *item = tw_tally_find(&all, r->summed.items[k].name);
        if (item && item->parts > 1)
            tw_tally_add_name(&repeated, item->name, item->at, true);
    }
    if (repeated.count > 0)
        wrap(r, syntax, &repeated);
    for (int k = 0; repeated.count == 0 && k < syntax->count; k++)
        wrap_products(r, syntax->args[k]);
}

static _Noreturn void refuse_summed(rewriter *r)
{
    tw_checker *c = r->checker;
    const tw_line *line = r->line;
    const tw_syntax *right = line->right[0];
    r->text = "";
    r->copied = line->left[0]->span.begin;
    wrap_products(r, right);
    if (!*r->text)
        wrap(r, right, &r->summed);
    const char *ranges = line->interior ? "interior" : "";
    for (int k = 0; k < line->range_count; k++)
        if (!tw_tally_find(&r->summed, line->ranges[k].name))
            ranges = join(c, ranges, ", ", line->ranges[k].span);
    tw_front_fail(&c->front, r->summed.items[0].at,
                  "`%s` is summed, but `for` and `where` speak only of the indices on the left: "
                  "write `%s%.*s%s%s%s`",
                  r->summed.items[0].name->text, r->text, (int)(right->span.end - r->copied),
                  r->copied, *ranges ? " for " : "", ranges,
                  select_tests(c, line->condition, &r->summed, false));
}

void tw_check_clauses(tw_checker *c, const tw_line *line)
{
    tw_tally named = {.checker = c};
    for (int k = 0; k < line->range_count; k++) {
        const tw_range *range = &line->ranges[k];
        if (!tw_scope_find(c, range->name))
            tw_tally_add_name(&named, range->name, range->at, true);
        tw_tally_add(&named, range->low, false);
        tw_tally_add(&named, range->high, false);
    }
    tw_tally_add(&named, line->condition, false);
    if (named.count == 0)
        return;
    tw_tally right = {.checker = c};
    tw_tally_add(&right, line->right[0], false);
    rewriter r = {.checker = c, .line = line, .summed.checker = c};
    for (int k = 0; k < named.count; k++) {
        const tw_occurrence *item = &named.items[k], *use = tw_tally_find(&right, item->name);
        if (use && (use->is_index || item->is_index))
            tw_tally_add_name(&r.summed, item->name, item->at, true);
    }
    if (r.summed.count > 0)
        refuse_summed(&r);
}
