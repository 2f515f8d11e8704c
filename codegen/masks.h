/* Finds, while a kernel runs, the boxes and tiles that a mask leaves wholly out or wholly in. */
#ifndef TW_CODEGEN_MASKS_H
#define TW_CODEGEN_MASKS_H

#include "codegen/formula.h"

/* The condition outside which the output keeps its value, or a term counts for nothing; or TW_NONE
 * if there is none of which a box's corners say anything. */
int tw_group_write_mask(const tw_group *group);
int tw_group_term_mask(const tw_group *group);

/* The condition, of whatever kind, outside which a term counts for nothing; or TW_NONE. */
int tw_term_mask(const tw_group *group, tw_op reducer, int term);

/* Scalars that are 0 if `mask` holds nowhere, and 1 only if it holds everywhere, among the
 * positions first[axis] <= p <= last[axis]. `mask` may be TW_NONE. */
tw_id tw_mask_may_hold(const tw_formulas *formulas, int mask, const tw_id *first,
                       const tw_id *last);
tw_id tw_mask_must_hold(const tw_formulas *formulas, int mask, const tw_id *first,
                        const tw_id *last);

#endif
