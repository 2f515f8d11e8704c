/* The step from accumulators to the output's layout. */
#ifndef TW_CODEGEN_CPU_FOLD_H
#define TW_CODEGEN_CPU_FOLD_H

#include "codegen/formula.h"

/* Combines the totals of `from` that differ only along `reduced`, and lays them out as `to`. */
tw_bundle tw_totals_fold(const tw_frame *from, tw_bundle totals, tw_op reducer, tw_type type,
                         tw_axes reduced, const tw_frame *to);

#endif
