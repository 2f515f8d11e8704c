/* Recognises integer expressions of the form constant + sum of coefficient * index. */
#ifndef TW_EXPR_AFFINE_H
#define TW_EXPR_AFFINE_H

#include "expr/program.h"

enum { TW_MAX_AFFINE_TERMS = 2 * TW_MAX_RANK };

typedef struct {
    const tw_index *index;
    int64_t coefficient; /* never 0 */
} tw_affine_term;

/* Each index has at most one term. */
typedef struct {
    int64_t constant;
    int count;
    tw_affine_term terms[TW_MAX_AFFINE_TERMS];
} tw_affine;

/* False if `expr` has another form (it reads a tensor, say), or if a number overflows. A loop
 * counter counts as an index. */
bool tw_affine_match(const tw_expr *expr, tw_affine *form);

/* 0 for an index that has no term. */
int64_t tw_affine_coefficient(const tw_affine *form, const tw_index *index);

/* Adds `factor` times `other` to `form`; false on overflow or too many terms. */
bool tw_affine_add(tw_affine *form, const tw_affine *other, int64_t factor);

#endif
