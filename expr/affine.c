/* Affine forms of integer expressions. */
#include "expr/affine.h"

/* Shared nodes can make a small graph an enormous tree, so the walk gives up after this many. */
enum { MAX_VISITS = 4096 };

static bool add_product(int64_t *sum, int64_t a, int64_t b)
{
    int64_t product;
    return !__builtin_mul_overflow(a, b, &product) && !__builtin_add_overflow(*sum, product, sum);
}

static bool add_term(tw_affine *form, tw_affine_term term, int64_t factor)
{
    int k = 0;
    while (k < form->count && form->terms[k].index != term.index)
        k++;
    if (k == TW_MAX_AFFINE_TERMS)
        return false;
    if (k == form->count)
        form->terms[form->count++] = (tw_affine_term){term.index, 0};
    if (!add_product(&form->terms[k].coefficient, term.coefficient, factor))
        return false;
    if (form->terms[k].coefficient == 0)
        for (form->count--; k < form->count; k++)
            form->terms[k] = form->terms[k + 1];
    return true;
}

static bool gather(const tw_expr *expr, int64_t factor, tw_affine *form, int *visits)
{
    if (++*visits > MAX_VISITS || !tw_type_is_integer(expr->type) || factor == INT64_MIN)
        return false;
    const tw_expr *const *args = expr->args;
    switch (expr->op) {
    case TW_OP_CONSTANT:
        return add_product(&form->constant, expr->constant.integer, factor);
    case TW_OP_INDEX:
        return add_term(form, (tw_affine_term){expr->index, 1}, factor);
    case TW_OP_NEG:
        return gather(args[0], -factor, form, visits);
    case TW_OP_ADD:
    case TW_OP_SUB:
        return gather(args[0], factor, form, visits) &&
               gather(args[1], expr->op == TW_OP_ADD ? factor : -factor, form, visits);
    case TW_OP_MUL: {
        int fixed = args[0]->op == TW_OP_CONSTANT ? 0 : 1;
        return args[fixed]->op == TW_OP_CONSTANT &&
               !__builtin_mul_overflow(factor, args[fixed]->constant.integer, &factor) &&
               gather(args[1 - fixed], factor, form, visits);
    }
    default:
        return false;
    }
}

bool tw_affine_match(const tw_expr *expr, tw_affine *form)
{
    int visits = 0;
    form->constant = 0;
    form->count = 0;
    return gather(expr, 1, form, &visits);
}

int64_t tw_affine_coefficient(const tw_affine *form, const tw_index *index)
{
    for (int k = 0; k < form->count; k++)
        if (form->terms[k].index == index)
            return form->terms[k].coefficient;
    return 0;
}

bool tw_affine_add(tw_affine *form, const tw_affine *other, int64_t factor)
{
    for (int k = 0; k < other->count; k++)
        if (!add_term(form, other->terms[k], factor))
            return false;
    return add_product(&form->constant, other->constant, factor);
}
