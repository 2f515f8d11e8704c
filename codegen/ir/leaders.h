/* The reducers whose total is a pair: the leading term, and its place or the others' weight. */
#ifndef TW_CODEGEN_IR_LEADERS_H
#define TW_CODEGEN_IR_LEADERS_H

#include "codegen/ir/arithmetic.h"

/* TW_OP_LOWER and TW_OP_LOG_ADD. */
tw_number tw_leaders_lower(tw_ir *ir, tw_number a, tw_number b);
tw_number tw_leaders_log_add(tw_ir *ir, tw_number a, tw_number b);

#endif
