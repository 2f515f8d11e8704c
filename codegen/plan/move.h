/* How a kernel's pointer follows a loop. */
#ifndef TW_CODEGEN_PLAN_MOVE_H
#define TW_CODEGEN_PLAN_MOVE_H

#include "expr/program.h"

/* The runtime adds the counter's value times `stride` elements to the pointer of `buffer`. */
typedef struct {
    int buffer;
    const tw_index *counter;
    int64_t stride;
} tw_move;

#endif
