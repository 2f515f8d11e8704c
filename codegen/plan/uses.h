/* Which tensors a program's statements read and write, and where. */
#ifndef TW_CODEGEN_PLAN_USES_H
#define TW_CODEGEN_PLAN_USES_H

#include "codegen/instance/instance.h"
#include "codegen/instance/interval.h"

/* By tensor id. Reads through temporaries count, and so does the target of `+=`. */
typedef struct {
    bool *reads, *writes;
} tw_uses;

/* Of a block, with all that is nested in it. Of the statement `except`, which may be NULL, only
 * the bounds count. */
tw_uses tw_uses_of_block(tw_arena *arena, const tw_program *program, tw_block block,
                         const tw_statement *except);

/* Of a formula, which may be NULL. */
tw_uses tw_uses_of_formula(tw_arena *arena, const tw_program *program, const tw_expr *formula);

/* Whether an assignment's points are a constant box of its target that is not empty. Sets its
 * subscripts, one entry an axis. */
bool tw_assignment_box(const tw_stage *stage, tw_interval *box);

/* The tensor of the same shape that an assignment copies whole, or NULL. */
const tw_tensor *tw_assignment_copied(const tw_stage *stage);

#endif
