/* Writes loop IR as C or CUDA. It makes no decisions, and no text of the user's reaches it. */
#ifndef TW_CODEGEN_IR_PRINT_H
#define TW_CODEGEN_IR_PRINT_H

#include "codegen/generate.h"
#include "codegen/ir/ir.h"

/* Appends the preludes, then a function for each phase. */
void tw_print_file(tw_ir *const *functions, const tw_launch *launch, const tw_target *target,
                   tw_text *text);

#endif
