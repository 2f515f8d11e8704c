/* The innermost loop of a sliding stencil. */
#ifndef TW_CODEGEN_CPU_ROWS_H
#define TW_CODEGEN_CPU_ROWS_H

#include "codegen/cpu/box.h"

/* Runs the boxes of the nest's inner tile. */
void tw_rows_run(tw_nest *nest);

#endif
