/* What the accesses of a block cost in global memory. */
#ifndef TW_TUNER_GPU_TRANSACTIONS_H
#define TW_TUNER_GPU_TRANSACTIONS_H

#include "codegen/reach.h"
#include "tuner/gpu/counts.h"

/* One access of a warp, on average. */
typedef struct {
    int width; /* in elements */
    double bytes, sectors, lines;
} tw_transaction;

tw_transaction tw_transaction_of(const tw_block_shape *shape, const tw_deal *deal,
                                 const tw_access *access);

/* Adds the sectors and lines of one tile of a patch, with its halo. Returns the share of those
 * sectors that is not used. */
double tw_tile_count_sectors(const tw_block_shape *shape, const tw_patch *patch, int direction,
                             tw_stretch *stretch);

/* Sets the flows, given `resident`. */
void tw_block_count_flows(const tw_block_shape *shape, const tw_patches *reads,
                          tw_block_counts *counts);

#endif
