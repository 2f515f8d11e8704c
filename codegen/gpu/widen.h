/* Joins a thread's accesses to neighbouring elements into single wide ones. */
#ifndef TW_CODEGEN_GPU_WIDEN_H
#define TW_CODEGEN_GPU_WIDEN_H

#include "codegen/ir/ir.h"

/* The function must be complete. With `only_shared`, the buffers are left alone. Returns, for each
 * pointer, whether it must now be a multiple of TW_WIDEST_ACCESS. */
bool *tw_ir_widen(tw_ir *ir, bool only_shared);

#endif
