/* The state that the files which implement codegen/gpu/block_nest.h share. */
#ifndef TW_CODEGEN_GPU_THREAD_H
#define TW_CODEGEN_GPU_THREAD_H

#include "codegen/formula.h"
#include "codegen/gpu/block.h"
#include "codegen/gpu/hand.h"

typedef struct {
    tw_ir *ir;
    const tw_block_shape *shape;
    const tw_group *group;
    bool has_rules; /* `group` is then annotated: see codegen/indices.h */
    const tw_schedule *schedule;
    tw_grid grid;
    tw_id extents[TW_MAX_AXES];
    tw_site *sites, shared[TW_SHARED_TILES];
    tw_formulas plain, staged; /* the second reads stages from shared memory */
    tw_hand terms, totals, sweeps[TW_SHARED_TILES];
    tw_corner corner; /* of the block's tile, before any pass */
} tw_thread;

/* tile_moves.c */

/* Moves a corner to the tile of that number along one axis. */
void tw_corner_move(const tw_thread *t, tw_corner *corner, int axis, tw_id tile);

/* 0 if `mask`, which may be TW_NONE, holds nowhere in the tile at a corner. */
tw_id tw_corner_may_hold(const tw_thread *t, const tw_corner *corner, int mask);

/* Points the stages' sites at the tiles of a pass, which are copy `slot` of each. */
void tw_stages_select(tw_thread *t, const tw_corner *pass, tw_id slot);

/* Starts to fill them, if `is_wanted`, as one group of copies. */
void tw_stages_fill(tw_thread *t, const tw_corner *pass, tw_id slot, tw_id is_wanted);

/* Waits until all threads have filled all but the last `pending` groups. */
void tw_stages_await(tw_thread *t, int pending);

void tw_thread_barrier(tw_thread *t);

/* terms.c: adds the pass at a corner, whose stages are selected, to the variables. */
void tw_thread_add_pass(tw_thread *t, const tw_corner *corner, tw_bundle totals);

/* passes.c: the thread's totals over part `part` of the sum, of the tiling's partial type. */
tw_bundle tw_thread_sum(tw_thread *t, tw_id part);

/* write_back.c: joins the totals of the threads that shared a sum, if there is one, and stores the
 * results. */
void tw_thread_write(tw_thread *t, tw_bundle totals);
void tw_thread_prefetch(tw_thread *t);

/* Whether any stage is in shared memory, or gets there by asynchronous copies. */
bool tw_thread_has_stages(const tw_thread *t, bool only_async);

/* Computes the first value of a bundle now. */
static inline void tw_bundle_compute(tw_ir *ir, tw_bundle values)
{
    tw_ir_compute(ir, values.real[0]);
    tw_ir_compute(ir, values.imag ? values.imag[0] : TW_NONE);
}

static inline tw_bundle tw_bundle_from(tw_bundle bundle, int at)
{
    return (tw_bundle){bundle.real ? bundle.real + at : NULL,
                       bundle.imag ? bundle.imag + at : NULL};
}

#endif
