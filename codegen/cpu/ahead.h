/* Fetches the memory of a box that comes a little later. A permutation moves along more rows at
 * once than the hardware can follow, and does too little work to wait for any of them. */
#ifndef TW_CODEGEN_CPU_AHEAD_H
#define TW_CODEGEN_CPU_AHEAD_H

#include "codegen/loops.h"
#include "codegen/tiling.h"

/* Whether the schedule has that done for an access. */
bool tw_ahead_fetches(const tw_tiling *tiling, int access);

/* The later box is `boxes` further along `axis`, or else in the next inner tile. */
typedef struct {
    int axis; /* TW_NONE if a tile is one box */
    int64_t boxes;
    int64_t bytes; /* that are fetched meanwhile */
} tw_lead;

tw_lead tw_ahead_lead(const tw_tiling *tiling);

/* `box` is in `tile`, which `next` follows. `sites` has one entry for each access. */
void tw_ahead_fetch(const tw_tiling *tiling, const tw_site *sites, const tw_frame *box,
                    const tw_tile *tile, const tw_tile *next);

/* A small kernel that a loop moves over a large tensor finds none of it in the second cache, which
 * no timing of the kernel alone would show. Has its accesses to such tensors prefetch a later row.
 */
void tw_ahead_follow_travel(const tw_tiling *tiling, tw_ir *ir);

#endif
