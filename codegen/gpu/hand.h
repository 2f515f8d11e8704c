/* The points that a deal gives one thread, as IR. */
#ifndef TW_CODEGEN_GPU_HAND_H
#define TW_CODEGEN_GPU_HAND_H

#include "codegen/gpu/deal.h"
#include "codegen/loops.h"

/* Where a tile starts along each axis, and how many positions from there belong to the one before.
 */
typedef struct {
    tw_id first[TW_MAX_AXES], overlap[TW_MAX_AXES];
} tw_corner;

/* One point of a tile, as a frame. It is placed a line at a time, and counts if every line's does.
 */
typedef struct {
    tw_frame frame;
    tw_id counts[TW_LINES];
} tw_spot;

typedef struct {
    tw_ir *ir;
    const tw_deal *deal;
    tw_id lanes[TW_LINES], warps[TW_LINES]; /* this thread's place on each line */
    struct tw_dealt *points[TW_LINES];
} tw_hand;

void tw_hand_make(tw_ir *ir, const tw_deal *deal, tw_id thread, tw_hand *hand);

/* The corner itself. `grid` has one point. */
tw_spot tw_spot_start(const tw_grid *grid, const tw_corner *corner);

/* Moves a spot along one line, to the thread's point of that number. */
void tw_spot_move(tw_spot *spot, const tw_hand *hand, const tw_corner *corner, int line, int point);

/* Likewise along all the parallel lines, whose points are numbered with line 0 fastest. */
void tw_spot_visit(tw_spot *spot, const tw_hand *hand, const tw_corner *corner, int point);

/* Whether it counts along the parallel lines, and `also` holds; TW_NONE if that is certain. */
tw_id tw_spot_guard(const tw_spot *spot, tw_id also);

/* The lesser of two starts. A common factor stays outside, where it shows which accesses are
 * aligned. */
tw_id tw_corner_least(tw_ir *ir, tw_id a, tw_id b);

/* Whether `also` holds, and low <= value < high. */
tw_id tw_ir_within(tw_ir *ir, tw_id also, int64_t low, tw_id value, int64_t high);

/* A scalar as a vector. tw_ir_greatest goes back. */
tw_id tw_ir_spread(tw_ir *ir, tw_id scalar);

#endif
