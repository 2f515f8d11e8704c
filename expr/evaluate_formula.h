/* The plain evaluator's state, and the value of a formula in it. */
#ifndef TW_EXPR_EVALUATE_FORMULA_H
#define TW_EXPR_EVALUATE_FORMULA_H

#include "expr/evaluate_memo.h"

/* After the first failure every loop ends, no tensor is touched, and values are meaningless. */
typedef struct {
    tw_view *views;   /* by tensor id */
    int64_t *indices; /* by index id */
    tw_memo memo;
    uint64_t work; /* terms and recurring values worked out so far */
    tw_status status;
    tw_error *err;
} tw_evaluator;

tw_value tw_evaluator_value(tw_evaluator *e, const tw_expr *expr);

/* An absent condition holds. */
bool tw_evaluator_holds(tw_evaluator *e, const tw_expr *condition);

/* Calls `visit` at every point of the indices' ranges, in lexicographic order. */
void tw_evaluator_sweep(tw_evaluator *e, const tw_index *const *indices, int count,
                        void (*visit)(tw_evaluator *e, void *context), void *context);

/* The element that a stage writes at the current point; NULL if the run has failed. */
void *tw_evaluator_destination(tw_evaluator *e, const tw_stage *stage);

#endif
