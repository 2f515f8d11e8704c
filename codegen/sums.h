/* Algebra on a group's reductions. */
#ifndef TW_CODEGEN_SUMS_H
#define TW_CODEGEN_SUMS_H

#include "codegen/graph.h"

/* Merges nested reductions, moves factors out of the sums that do not change them, and sums an
 * axis that only one factor has inside that factor. */
void tw_sums_factor(tw_graph *graph);

/* A reduction that should be computed and stored by a group of its own, or TW_NONE. */
int tw_sums_find_stored(tw_graph *graph);

/* Makes the costliest outermost reduction the group's total, and derives `update`. */
void tw_sums_choose_total(tw_graph *graph);

#endif
