/* The order in memory of a stored intermediate's axes. */
#ifndef TW_CODEGEN_PLAN_ARRANGE_H
#define TW_CODEGEN_PLAN_ARRANGE_H

#include "codegen/graph.h"

/* Lists the axes of the contraction `sum`, fastest first. */
void tw_arrange_axes(const tw_graph *graph, int sum, int *axes);

/* The access of the largest read at or below a node, or TW_NONE. */
int tw_graph_largest_read(const tw_graph *graph, int node);

#endif
