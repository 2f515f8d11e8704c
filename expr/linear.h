/* Subscripts and bounds as sums of multiples of indices, for the checks that are made before a run.
 * Unlike an affine form, a linear one may have terms that are known only at run time. */
#ifndef TW_EXPR_LINEAR_H
#define TW_EXPR_LINEAR_H

#include "expr/checker.h"

/* Never changed once made, so copies share their terms. */
typedef struct {
    int64_t constant;
    int count;
    const tw_affine_term *terms;
    const tw_expr *rest; /* an i64 without indices, or NULL */
} tw_linear;

/* The least and the most that entries of constant tables add to a form. */
typedef struct {
    bool present;
    int64_t low, high;
} tw_slack;

/* These are false if the result has no such form, or overflows. `slack` may be NULL. */
bool tw_linear_match(tw_checker *c, const tw_expr *expr, tw_linear *form, tw_slack *slack);
bool tw_linear_add(tw_checker *c, tw_linear *form, const tw_linear *other, int64_t factor);
bool tw_linear_substitute(tw_checker *c, tw_linear *form, const tw_index *index,
                          const tw_linear *value);

/* The first or the last value of an index. */
bool tw_linear_end(tw_checker *c, const tw_index *index, bool last, tw_linear *end);

/* A constant that `expr` never goes below, or above. */
bool tw_linear_extreme(tw_checker *c, const tw_expr *expr, bool most, int64_t *value);

int64_t tw_linear_coefficient(const tw_linear *form, const tw_index *index);
const tw_expr *tw_linear_build(tw_checker *c, const tw_linear *form, size_t at);

static inline bool tw_linear_is_constant(const tw_linear *form)
{
    return form->count == 0 && !form->rest;
}

/* Fails unless different values of the stage's indices give different elements of its target. */
void tw_check_collisions(tw_checker *c, const tw_stage *stage, const tw_syntax *target);

#endif
