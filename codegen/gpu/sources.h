/* A sum over all pairs: each *target*, a point of one parallel axis, meets each *source*, a point
 * of the reduced one, and no tensor has an element for each pair. */
#ifndef TW_CODEGEN_GPU_SOURCES_H
#define TW_CODEGEN_GPU_SOURCES_H

#include "codegen/gpu/block.h"

/* The axis of the targets, or TW_NONE if the group is no such sum. Other parallel axes are short.
 */
int tw_group_target_axis(const tw_group *group);

/* Marks, up to the term, the largest formulas of a source alone, and the targets' panels. */
void tw_sources_find(const tw_group *group, bool *is_source);

/* Whether the term has an inner reduction that is a loop of a fixed length. */
bool tw_group_has_long_inner_sum(const tw_group *group);

/* The stage whose tile has all that this one reads, as that of x[j,k] has x[j,1] and x[j,c]; mostly
 * itself. Only a rolled schedule shares tiles. */
int tw_stage_find_owner(const tw_tiling *tiling, int stage);

/* Makes a stage's tile a view of its owner's, which must have been made. */
void tw_stage_view(tw_block_shape *shape, int stage, int owner);

#endif
