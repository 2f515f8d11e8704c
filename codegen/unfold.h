/* Rewrites a program for tensors whose axes lie in blocks. */
#ifndef TW_CODEGEN_UNFOLD_H
#define TW_CODEGEN_UNFOLD_H

#include "expr/program.h"

/* An axis that has a length becomes two: over blocks of that length, and within one. */
typedef struct {
    int64_t lengths[TW_MAX_RANK]; /* 0 where the axis stays whole */
    uint32_t spread;              /* the axes whose blocks, or else whose points, lie in lanes */
} tw_cuts;

/* `cuts` has an entry for each tensor, and tensors keep their ids. Returns NULL unless each
 * subscript of a cut axis is a constant, a plain index that runs over whole blocks, or, in a read
 * whose rule wraps or gives a constant, the whole axis shifted by a bounded amount. */
tw_program *tw_program_unfold(tw_arena *arena, const tw_program *program, const tw_cuts *cuts);

#endif
