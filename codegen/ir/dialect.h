/* What a language supplies to the printer.
 *
 * In a template: $0 to $3 are operands and $V the terms, or the pointers of a call; $T is the type
 * and $E its element; $A is an address, $s "_shared" if it is in shared memory, and $S a source
 * pointer; $N, $M, $G, $W and $L are the number, mask, alignment, width and list; $C is a constant
 * and $+ a linear form; $F is the C library's function, and $f its suffix for the type. */
#ifndef TW_CODEGEN_IR_DIALECT_H
#define TW_CODEGEN_IR_DIALECT_H

#include "codegen/ir/print.h"

typedef struct {
    const char *(*spell)(const tw_ir *ir, const tw_ir_node *node); /* gives a template */
    void (*open_file)(tw_ir *const *functions, const tw_launch *launch, const tw_target *target,
                      tw_text *text);
    void (*open_function)(const tw_ir *ir, const tw_phase *phase, tw_text *text);
    void (*open_callee)(const tw_ir *ir, const tw_ir_node *call, tw_text *text); /* on a GPU */
} tw_dialect;

extern const tw_dialect tw_dialect_c, tw_dialect_cuda;

const char *tw_library_name(tw_op op);

#endif
