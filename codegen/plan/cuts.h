/* Cuts an instance down to one slice of a parallel axis. */
#ifndef TW_CODEGEN_PLAN_CUTS_H
#define TW_CODEGEN_PLAN_CUTS_H

#include "codegen/plan/steps.h"

/* The axes along which no slice reads what another writes. With `keeps_nodes`, only those whose
 * cuts leave every node in its place. */
tw_axes tw_cut_axes(const tw_instance *instance, bool keeps_nodes);

/* Leaves `extent` positions from `first`. If `counter` is not NULL, the slice moves by its own
 * length with each pass. */
void tw_cut_apply(tw_steps *steps, tw_instance *slice, int axis, int64_t first, int64_t extent,
                  const tw_index *counter);

#endif
