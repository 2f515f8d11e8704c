/* Rewrites a program for tensors that lie in blocks along one axis. */
#ifndef TW_CODEGEN_UNFOLD_H
#define TW_CODEGEN_UNFOLD_H

#include "expr/program.h"

/* `axes` has an entry for each tensor: -1, or an axis that becomes two, over blocks of `length` and
 * within one. Returns NULL unless each such axis is subscripted only by plain indices that run over
 * whole blocks. Tensors keep their ids. */
tw_program *tw_program_unfold(tw_arena *arena, const tw_program *program, const int *axes,
                              int64_t length);

#endif
