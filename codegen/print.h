/* Writes loop IR as C. It makes no decisions, and no text of the user's reaches it. */
#ifndef TW_CODEGEN_PRINT_H
#define TW_CODEGEN_PRINT_H

#include "codegen/ir.h"
#include "codegen/target.h"

/* Appends the primitives for every vector type in `functions`. */
void tw_print_preludes(tw_ir *const *functions, int count, const tw_target *target, tw_text *text);

/* Appends a function with the signature of tw_function. */
void tw_print_function(const tw_ir *ir, const char *name, tw_text *text);

#endif
