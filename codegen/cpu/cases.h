/* The bodies that a box needs near the ends of a row. */
#ifndef TW_CODEGEN_CPU_CASES_H
#define TW_CODEGEN_CPU_CASES_H

#include "codegen/formula.h"
#include "codegen/instance/interval.h"

typedef void tw_case_body(void *context, const tw_frame *frame);

/* Branches on where an arranged box lies, so that in each branch every lane of the regular gathers
 * under `root` is known to cross an edge or not to, and calls `body` for each. */
void tw_cases_each(const tw_formulas *formulas, const tw_frame *frame, int root, tw_case_body *body,
                   void *context);

/* The longest range of origins along an axis in which a whole box has no such branch for it. */
tw_interval tw_cases_middle(const tw_formulas *formulas, const tw_frame *frame, int root, int axis);

/* Branches, outside the loop along `axis`, on whether a row is far from the other axes' edges. */
void tw_cases_each_row(const tw_formulas *formulas, const tw_frame *frame, int root, int axis,
                       tw_case_body *body, void *context);

#endif
