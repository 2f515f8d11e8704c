/* A rough time for the statements of a fused kernel on a GPU. */
#ifndef TW_CODEGEN_FUSION_CHIP_PRICE_H
#define TW_CODEGEN_FUSION_CHIP_PRICE_H

#include "codegen/target.h"
#include "expr/value.h"

/* What one statement does in one block. */
typedef struct {
    tw_type type;
    double operations;                   /* besides those of its product */
    double batch, rows, columns, terms;  /* of its product of matrices; zeros if it has none */
    double chip_bytes;                   /* that it moves to and from slices */
    double global_bytes, global_seconds; /* likewise other tensors, with the whole GPU's rate */
} tw_chip_work;

/* The most that a block's slices may take. */
double tw_chip_room(const tw_gpu *gpu);

/* One run's share of the GPU's time, in a kernel of `blocks` whose slices take `slice_bytes`. */
double tw_chip_seconds(const tw_chip_work *work, const tw_gpu *gpu, double blocks,
                       double slice_bytes);

#endif
