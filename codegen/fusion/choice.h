/* Chooses how to tile a cluster. */
#ifndef TW_CODEGEN_FUSION_CHOICE_H
#define TW_CODEGEN_FUSION_CHOICE_H

#include "codegen/fusion/price.h"

typedef struct {
    tw_choice choice;
    tw_fusion_price price;
    tw_fusion_price untiled; /* with every temporary stored whole; zeros if they cannot be */
    /* On a GPU, of the best way that was not taken: in device memory if the choice is on chip, and
     * else on chip. 0 if there is none. */
    double other_seconds;
} tw_verdict;

static inline bool tw_fusion_draws(const tw_fusion_options *options)
{
    return options->seed && !options->pressure && !options->splits;
}

static inline bool tw_fusion_has_chip(const tw_fusion_options *options)
{
    return tw_target_is_gpu(options->target) && !options->off_chip && !options->splits;
}

/* A temporary of more than the second cache is worth attention. */
static inline double tw_fusion_large_bytes(const tw_target *target)
{
    return (double)(tw_target_is_gpu(target) ? target->gpu.cache_bytes : target->cache_bytes[1]);
}

/* The bytes that slices and totals should stay within. */
double tw_fusion_budget(const tw_fusion_options *options);

/* False if the cluster is best left as it is. The maker's counts do not change. */
bool tw_cluster_choose(const tw_maker *maker, const tw_cluster *cluster,
                       const tw_fusion_options *options, tw_verdict *verdict);

/* Appends lines for `explain`. */
void tw_tiled_describe(const tw_tiled *tiled, const tw_verdict *verdict,
                       const tw_fusion_options *options, tw_fusion *fusion);

#endif
