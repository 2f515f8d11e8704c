/* Runs a chain of contractions one slice of the output at a time, so that its intermediates stay
 * within the memory cap. Unlike a batch (fusion/batches.h), a slice may read whole operands again.
 */
#ifndef TW_CODEGEN_PLAN_SLICES_H
#define TW_CODEGEN_PLAN_SLICES_H

#include "codegen/plan/path.h"
#include "codegen/plan/steps.h"

/* A slice is one position along each of `axes`, but `block` positions along the last. */
typedef struct {
    int count, axes[TW_MAX_AXES];
    int64_t block;
    tw_axes set;
    tw_path_load load;
} tw_slicing;

/* The best slicing, perhaps along no axis, of an instance that holds `network`. */
tw_slicing tw_slicing_choose(const tw_steps *steps, const tw_instance *instance,
                             const tw_network *network, const tw_path *path);

bool tw_slicing_fits(const tw_steps *steps, const tw_slicing *slicing);

/* Appends the loops. `add` appends the kernels of each slice, which has the instance's nodes. */
void tw_slicing_add(tw_arena *arena, tw_steps *steps, const tw_instance *instance,
                    const tw_slicing *slicing, void (*add)(void *context, tw_instance *slice),
                    void *context);

#endif
