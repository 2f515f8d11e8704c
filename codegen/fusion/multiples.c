/* Counts a formula's work for each kind of pipe, and turns small multiples into sums. */
#include "codegen/fusion/multiples.h"

#include "base/numbers.h"

enum {
    RECENT = 1024,      /* shared nodes that are counted once */
    LARGEST_FACTOR = 5, /* every sum on the way to it but the last is exact */
    LEAST_PRODUCTS = 24 /* a shorter formula waits for memory */
};

static bool is_real(const tw_expr *expr)
{
    return expr->type == TW_F32 || expr->type == TW_F64;
}

/* The factor of a small multiple of `*element`, or 0. */
static int match_multiple(const tw_expr *expr, const tw_expr **element)
{
    for (int k = 0; expr->op == TW_OP_MUL && is_real(expr) && k < 2; k++) {
        const tw_expr *factor = expr->args[k];
        *element = expr->args[!k];
        bool is_read = (*element)->op == TW_OP_READ || (*element)->op == TW_OP_TEMPORARY;
        for (int n = 2; is_read && factor->op == TW_OP_CONSTANT && n <= LARGEST_FACTOR; n++)
            if (factor->constant.real == n && (*element)->count)
                return n;
    }
    return 0;
}

typedef struct {
    int products, multiples;
    int sums; /* that no product is fused into */
    const tw_expr *recent[RECENT];
} tally;

static bool count(void *context, const tw_expr *expr)
{
    tally *t = context;
    const tw_expr **seen = &t->recent[expr->id % RECENT], *element;
    if (*seen == expr || expr->op <= TW_OP_REDUCE || !is_real(expr))
        return false;
    *seen = expr;
    t->products += expr->op == TW_OP_MUL || expr->op == TW_OP_POW;
    t->multiples += match_multiple(expr, &element) != 0;
    if (expr->op == TW_OP_ADD || expr->op == TW_OP_SUB)
        t->sums += expr->args[0]->op != TW_OP_MUL && expr->args[1]->op != TW_OP_MUL;
    return true;
}

bool tw_multiples_pay(const tw_expr *formula)
{
    tally t = {0};
    tw_visit_expr(formula, count, &t);
    return t.multiples && t.products >= LEAST_PRODUCTS &&
           t.products - t.multiples >= t.sums + t.multiples;
}

static const tw_expr *add_up(tw_maker *m, const tw_expr *element, int factor)
{
    if (factor == 1)
        return element;
    const tw_expr *half = add_up(m, element, factor / 2);
    const tw_expr *even = tw_maker_apply(m, TW_OP_ADD, half, half);
    return factor % 2 ? tw_maker_apply(m, TW_OP_ADD, even, element) : even;
}

typedef struct {
    tw_maker *maker;
    struct {
        const tw_expr *original, *copy;
    } recent[256]; /* keeps shared nodes shared */
} rewriter;

static const tw_expr *rewrite(rewriter *r, const tw_expr *expr)
{
    const tw_expr *element;
    int factor = match_multiple(expr, &element), slot = expr->id % TW_COUNT(r->recent);
    if (factor)
        return add_up(r->maker, element, factor);
    if (expr->op <= TW_OP_REDUCE || !is_real(expr))
        return expr;
    if (r->recent[slot].original == expr)
        return r->recent[slot].copy;
    const tw_expr **args = TW_NEW(r->maker->arena, const tw_expr *, expr->count);
    for (int k = 0; k < expr->count; k++)
        args[k] = rewrite(r, expr->args[k]);
    tw_expr copy = *expr;
    copy.args = args;
    r->recent[slot].original = expr;
    return r->recent[slot].copy = tw_maker_expr(r->maker, copy);
}

const tw_expr *tw_multiples_rewrite(tw_maker *m, const tw_expr *formula)
{
    return rewrite(&(rewriter){.maker = m}, formula);
}
