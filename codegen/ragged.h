/* A processor's loops over a range that data set for each point. */
#ifndef TW_CODEGEN_RAGGED_H
#define TW_CODEGEN_RAGGED_H

#include "codegen/formula_walk.h"

/* `node` is a reduction over a ragged axis, and does not scatter. */
tw_bundle tw_ragged_reduce(tw_walk *w, tw_spot *at, const tw_node *node);

/* Whether a node is a sum, or its term, that is wide only for accuracy. Such a sum is taken in
 * chains of single precision. */
bool tw_node_is_chained(const tw_group *group, int n);

/* The axis along which such a reduction lays a box in its vectors; TW_NONE if the box is a point.
 */
int tw_ragged_lane_axis(int axis_count, const int64_t *box);

#endif
