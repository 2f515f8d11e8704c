/* A rough time for tiled statements: good enough to rank ways of tiling them. */
#ifndef TW_CODEGEN_FUSION_PRICE_H
#define TW_CODEGEN_FUSION_PRICE_H

#include "codegen/fusion/fusion.h"
#include "codegen/fusion/tiled.h"

typedef struct {
    double seconds;
    double bytes;         /* of slices and totals */
    double operand_bytes; /* of the other tensors that it touches */
    double chip_bytes;    /* of the slices in a block's shared memory, which `bytes` leaves out */
} tw_fusion_price;

/* `first_tensor` is the place, among the maker's tensors, of the first that `tiled` added. */
tw_fusion_price tw_tiled_price(const tw_tiled *tiled, int first_tensor,
                               const tw_fusion_options *options);

#endif
