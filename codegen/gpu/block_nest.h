/* Builds what one thread of a block does. */
#ifndef TW_CODEGEN_GPU_BLOCK_NEST_H
#define TW_CODEGEN_GPU_BLOCK_NEST_H

#include "codegen/gpu/block.h"
#include "codegen/ir/ir.h"

/* Each part of a split sum writes `part_stride` elements after the one before. `annotated` is the
 * shape's group, from tw_indices_annotate. */
tw_ir *tw_block_nest_build(tw_arena *arena, const tw_block_shape *shape, const tw_group *annotated,
                           int64_t part_stride);

/* The same as a step of a fused kernel, in which one block takes all the tiles. `placed` is the
 * group with its accesses as they really are, and the step's tiles start at `shared_offset`. */
tw_ir *tw_block_step_build(tw_arena *arena, const tw_block_shape *shape, const tw_group *placed,
                           size_t shared_offset);

#endif
