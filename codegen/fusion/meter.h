/* Counts the work and the accesses of tiled statements, for price.c to put a time on. */
#ifndef TW_CODEGEN_FUSION_METER_H
#define TW_CODEGEN_FUSION_METER_H

#include "codegen/fusion/chip_price.h"
#include "codegen/fusion/fusion.h"
#include "codegen/fusion/tiled.h"

typedef struct {
    const tw_tensor *tensor;
    int kernel;
    double bytes;
    unsigned levels; /* the loops that move it */
} tw_metered_access;

typedef struct {
    int level;
    double runs, operations, bytes, seconds_of_bytes;
    double points; /* that can be worked on at once */
    double trips[TW_MAX_LOOPS + 1];
    tw_type type;
    bool packs; /* it is a contraction, which copies its operands */
    tw_chip_work work;
} tw_metered_kernel;

typedef struct {
    tw_arena *arena;
    const tw_survey *survey;
    const tw_fusion_options *options;
    int kernel_count, access_count;
    tw_metered_kernel *kernels;
    tw_metered_access *accesses;
    int scope_count;
    struct {
        const tw_index *index;
        double points;
    } scope[64];
    int64_t row;       /* the extent of the index that vectors are likely to run along */
    uint64_t sides[2]; /* the indices that each factor of the latest product uses */
} tw_meter;

/* Adds a kernel for each assignment. `place` has the loops around the block. */
void tw_meter_block(tw_meter *m, tw_block block, tw_metered_kernel place);

double tw_meter_bytes(const tw_tensor *tensor);

#endif
