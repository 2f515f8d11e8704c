/* A long inner reduction as a contraction's tile, with the rest of the formula after it.
 *
 * Over a box it is an outer product in registers already. What it lacks is operands that lie along
 * the lanes, so each read that it reuses is a stage, a *panel*, which has the whole inner axis. */
#ifndef TW_CODEGEN_PANELS_H
#define TW_CODEGEN_PANELS_H

#include "codegen/group.h"

/* Marks the reads up to `root` that may be packed as panels. */
void tw_panels_find(const tw_group *group, int root, bool *is_panel);

/* Whether two nodes are integer sums that can be made in one loop. */
bool tw_sums_share_loop(const tw_group *group, const tw_node *a, const tw_node *b);

#endif
