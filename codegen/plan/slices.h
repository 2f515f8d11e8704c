/* Runs a statement one slice of the output at a time, so that its intermediates stay within the
 * memory cap. Unlike a batch (fusion/batches.h), a slice may read whole operands again. */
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

typedef tw_path_load tw_slicing_weigher(const void *context, const tw_slicing *slicing);

/* The best slicing along some of `axes`, or none. `whole` is the load without any. */
tw_slicing tw_slicing_search(const tw_steps *steps, const tw_instance *instance, tw_axes axes,
                             tw_path_load whole, tw_slicing_weigher *weigh, const void *context);

/* Likewise for an instance that holds `network`. Its slices keep the instance's nodes. */
tw_slicing tw_slicing_choose(const tw_steps *steps, const tw_instance *instance,
                             const tw_network *network, const tw_path *path);

bool tw_slicing_fits(const tw_steps *steps, const tw_slicing *slicing);

/* The smaller until one fits, and then the faster; never one many times as slow as `whole`. */
bool tw_slicing_is_better(const tw_steps *steps, tw_path_load whole, const tw_slicing *a,
                          const tw_slicing *b);

/* Appends the loops. `add` appends the kernels of each slice. */
void tw_slicing_add(tw_arena *arena, tw_steps *steps, const tw_instance *instance,
                    const tw_slicing *slicing, void (*add)(void *context, tw_instance *slice),
                    void *context);

#endif
