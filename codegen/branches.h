/* A formula under a mask: it is computed only if some lane of the frame wants it. */
#ifndef TW_CODEGEN_BRANCHES_H
#define TW_CODEGEN_BRANCHES_H

#include "codegen/formula_walk.h"

typedef struct {
    tw_spot *at;     /* where the formula is to be evaluated */
    tw_id *truths;   /* a condition for each vector; TW_NONE where all lanes want it */
    int depth;       /* the blocks that were opened */
    tw_spot *places; /* those outside them */
} tw_branch;

/* Evaluates `mask`, a part at a time, and opens a block after each part that may spare much work.
 * What is evaluated before tw_branch_leave must reach the code after it through variables. */
tw_branch tw_branch_enter(tw_walk *w, tw_spot *at, int mask, int formula);

/* Likewise for the mask of a term that counts for nothing outside it, if it has one. `*term`
 * becomes what is under the mask. */
tw_branch tw_branch_enter_term(tw_walk *w, tw_spot *at, tw_op reducer, int *term);

/* The scalar that is 0 if, in every lane, a pair's `*values` trail those of the totals. TW_NONE for
 * other reducers, and where that would be too rare to be worth a test. */
tw_id tw_branch_may_lead(tw_walk *w, const tw_branch *branch, tw_op reducer, int term,
                         tw_bundle totals, tw_bundle *values);

/* Opens one more block, unless the scalar `any` is TW_NONE. */
void tw_branch_open(tw_walk *w, tw_branch *branch, tw_id any);
void tw_branch_leave(tw_walk *w, const tw_branch *branch);

/* `yes` in the lanes that want the formula, and `no` in the others. */
tw_bundle tw_branch_select(tw_ir *ir, const tw_branch *branch, tw_bundle yes, tw_bundle no);

/* The value of a choice between a costly formula and a cheap one; no values for any other. */
tw_bundle tw_branch_choose(tw_walk *w, tw_spot *at, const tw_node *choice);

/* Whether the group's term has a mask, such as a cutoff, that may often fail in a whole box. */
bool tw_group_may_skip_terms(const tw_group *group);

#endif
