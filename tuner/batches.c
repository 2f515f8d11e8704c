/* Such a batch goes straight through each of its operands. The hardware follows that better than
 * bursts of prefetches do, which the model, fitted to long sums, takes for a gain. */
#include "tuner/batches.h"

#include "codegen/graph.h"
#include "tuner/nests.h"

enum { SMALL = 4 };        /* terms of a sum, or uses of an element */
enum { LONG_STEP = 2048 }; /* bytes, within which loads come too far out of order */

/* Axis 0 is the output's slowest, and must be that of each operand too. */
static bool is_batch(const tw_group *g)
{
    bool is = g->term != TW_NONE && (g->parallel & TW_AXIS(0)) &&
              tw_axes_volume(g->extents, g->reduced) <= SMALL;
    for (int a = 0; is && a < g->access_count; a++) {
        const tw_access *access = &g->accesses[a];
        tw_axes axes = tw_access_axes(g, access);
        is = tw_axes_volume(g->extents, g->parallel & ~axes) <= SMALL &&
             access->strides[0] * tw_buffer_unit(&g->buffers[access->buffer]) < LONG_STEP &&
             access->strides[0] >= tw_axes_volume(g->extents, axes & ~TW_AXIS(0));
    }
    return is;
}

void tw_batch_amend(tw_space *space, tw_schedule *schedule)
{
    const tw_anatomy *anatomy = &space->anatomy;
    const tw_group *g = anatomy->group;
    if (tw_target_is_gpu(anatomy->target) || !is_batch(g) || schedule->store == TW_STORE_PLAIN)
        return;
    TW_EACH_AXIS (axis, g->parallel & ~TW_AXIS(0))
        if (schedule->box[axis] < g->extents[axis])
            return;
    tw_schedule amended = *schedule;
    amended.prefetch = 0;
    if (tw_nests_repair(space, &amended))
        *schedule = amended;
}
