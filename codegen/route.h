/* Moves lanes between vectors. Transposes, packing, complex parts and horizontal sums all come down
 * to this. */
#ifndef TW_CODEGEN_ROUTE_H
#define TW_CODEGEN_ROUTE_H

#include "codegen/ir/ir.h"

typedef struct {
    tw_id vector; /* TW_NONE if the lane may hold anything */
    int lane;
} tw_lane;

/* Builds `count` vectors from two-source shuffles: lane l of results[v] is wanted[v * lanes + l].
 * Each needs at least one wanted lane. Overwrites `wanted`. */
void tw_route(tw_ir *ir, tw_lane *wanted, int count, tw_id *results);

#endif
