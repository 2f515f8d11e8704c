/* What must hold of the indices for reads and writes to be in range.
 *
 * Each end of each affine subscript gives a need, `form >= 0`. A reduction's index is eliminated by
 * taking the end of its range that is worst for the need. A temporary keeps the needs of its
 * formula, and each read of it substitutes its subscripts, so only what is read must be in range.
 */
#ifndef TW_EXPR_NEEDS_H
#define TW_EXPR_NEEDS_H

#include "expr/linear.h"

enum { TW_MAX_PREMISES = 4 };

typedef struct {
    tw_linear form;

    /* A need is certain if the access surely happens where the premises (each >= 0) hold. They say
     * that the ranges which were eliminated are not empty. */
    bool is_certain;
    int premise_count;
    const tw_linear *premises;

    /* For the message. */
    const char *name, *through; /* what is accessed, and the temporary that leads there */
    enum { TW_NEED_READ, TW_NEED_WRITE, TW_NEED_DOMAIN } kind;
    int axis;
    bool is_high;
    int64_t limit, extent; /* the last subscript allowed at this end */
    size_t at;
    const tw_variable *culprit; /* an index whose range would mend it */
} tw_need;

struct tw_needs {
    int count;
    tw_need *items;
    bool is_partial; /* there were too many to keep */
};

/* needs.c */

void tw_needs_of_expr(tw_checker *c, tw_needs *needs, const tw_expr *expr, bool is_certain);

/* Those of the stage's bounds, condition, value and target, in terms of its indices. */
void tw_needs_of_stage(tw_checker *c, tw_needs *needs, const tw_stage *stage);

/* False if the need no longer applies, or cannot be known before the run. */
bool tw_need_eliminate(tw_checker *c, tw_need *need, const tw_index *index);

/* bounds.c */

/* Fails if an access is surely out of range. `stage` has the indices in scope, or is NULL. */
void tw_needs_check(tw_checker *c, const tw_needs *needs, const tw_stage *stage);

/* Shrinks the stage's indices as `for interior` asks. */
void tw_needs_shrink(tw_checker *c, const tw_needs *needs, const tw_stage *stage);

#endif
