/* The registers of a thread, and the blocks that run together on a multiprocessor. */
#ifndef TW_TUNER_GPU_OCCUPANCY_H
#define TW_TUNER_GPU_OCCUPANCY_H

#include "tuner/gpu/counts.h"

enum { TW_MOST_REGISTERS = 255 };

/* What a thread keeps in registers, in words. */
typedef struct {
    double addresses;              /* through its passes */
    double loaded_in_pass, loaded; /* from global memory; the second after the passes */
    double shared, kept;           /* a stencil's loads; and those that wait for a later point */
} tw_holdings;

/* Sets `registers`, `spare` and `resident` in counts that are otherwise complete. */
void tw_block_count_occupancy(const tw_block_shape *shape, const tw_holdings *held,
                              tw_block_counts *counts);

/* 0 if not even one block fits. */
int tw_gpu_resident(const tw_gpu *gpu, int threads, int registers, size_t shared_bytes);

#endif
