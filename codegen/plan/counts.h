/* Lets the counts of one formula share a loop, and so their operands. */
#ifndef TW_CODEGEN_PLAN_COUNTS_H
#define TW_CODEGEN_PLAN_COUNTS_H

#include "codegen/graph.h"

/* Puts long integer sums of one length on one axis, if each would otherwise need a kernel. They
 * stay inner reductions, which codegen/panels.h makes a tile of. */
void tw_counts_join(tw_graph *graph);

#endif
