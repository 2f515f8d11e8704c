/* Builds the loop nest that codegen/schedule.h describes. */
#ifndef TW_CODEGEN_CPU_NEST_H
#define TW_CODEGEN_CPU_NEST_H

#include "codegen/ir/ir.h"
#include "codegen/tiling.h"

/* Where a run-time kernel finds an extent, or a stride in reals, among its sizes. */
static inline int tw_size_slot(const tw_group *group, int access, int axis)
{
    return (access + 1) * group->axis_count + axis;
}

/* `access` is TW_NONE above for an extent. The function runs a range of the schedule's tasks.
 * Each part of a split sum writes `part_stride` elements after the one before. `annotated` is the
 * tiling's group, from tw_indices_annotate. */
tw_ir *tw_nest_build(tw_arena *arena, const tw_tiling *given, const tw_group *annotated,
                     int64_t part_stride);

#endif
