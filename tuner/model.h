/* The cost model: what a schedule should take, from counts of instructions and cache lines. */
#ifndef TW_TUNER_MODEL_H
#define TW_TUNER_MODEL_H

#include "codegen/tiling.h"

/* Raise this when the model or the space changes, so that remembered first choices are remade. */
enum { TW_MODEL_VERSION = 1 };

/* What the model is unsure of. Each multiplies a cost or a capacity, and is normally 1. */
typedef enum {
    TW_WEIGHT_LOADS,
    TW_WEIGHT_STORES,
    TW_WEIGHT_SHUFFLES,
    TW_WEIGHT_PACKING,
    TW_WEIGHT_NEAR_CACHE,
    TW_WEIGHT_FAR_CACHE,
    TW_WEIGHT_MEMORY,
    TW_WEIGHT_SCATTER,
    TW_WEIGHT_STREAMING,
    TW_WEIGHT_PREFETCH,
    TW_WEIGHT_CAPACITY,
    TW_WEIGHT_THREADS,
    TW_WEIGHT_COUNT
} tw_weight;

typedef struct {
    double of[TW_WEIGHT_COUNT];
} tw_weights;

tw_weights tw_weights_normal(void);

typedef struct {
    double seconds;
    double core_seconds; /* of the instructions alone, on one thread */
    double statements;   /* in the source, roughly; compile time follows it */
} tw_estimate;

/* The schedule must be legal, and not BLAS. */
tw_estimate tw_model_estimate(const tw_tiling *tiling, const tw_weights *weights);

#endif
