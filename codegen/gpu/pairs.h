/* Where each thread has a record of its own, even its widest access takes half a sector. Two
 * neighbouring threads then move each other's sectors whole, and exchange the halves. */
#ifndef TW_CODEGEN_GPU_PAIRS_H
#define TW_CODEGEN_GPU_PAIRS_H

#include "codegen/ir/ir.h"

/* The function has been widened, and the threads of a warp take the same way through it. An access
 * that is paired has twice the widest width, and the other thread's offset as args[2]. */
void tw_ir_pair(tw_ir *ir, bool reads_output);

#endif
