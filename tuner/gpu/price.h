/* The cost model for GPUs: from counts to seconds. */
#ifndef TW_TUNER_GPU_PRICE_H
#define TW_TUNER_GPU_PRICE_H

#include "tuner/gpu/counts.h"
#include "tuner/model.h"

tw_estimate tw_block_price(const tw_block_counts *counts, const tw_gpu *gpu, const tw_costs *costs);

/* Counts, then prices. */
tw_estimate tw_block_estimate(const tw_block_shape *shape, const tw_costs *costs);

/* Of one run of a step in a fused kernel, as its share of the whole GPU's time. Device memory is
 * left out, since the schedule of a step changes little of that traffic. */
tw_estimate tw_block_estimate_step(const tw_block_shape *shape, int resident,
                                   const tw_costs *costs);

#endif
