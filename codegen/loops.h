/* Tiles and tails: the loops that every nest is made of. */
#ifndef TW_CODEGEN_LOOPS_H
#define TW_CODEGEN_LOOPS_H

#include "codegen/frame.h"

enum { TW_MAX_LENGTHS = 3 }; /* of a whole tile, and of the last in a whole and a last outer one */

/* The positions of one axis that a tile covers. */
typedef struct {
    tw_id first, length;
    int64_t lengths[TW_MAX_LENGTHS]; /* what the length can be, the longest first; the rest are 0,
                                      * as are all if it is known only at run time */
    int skip; /* if `first` is negative, it is -skip, and only positions from 0 count */
} tw_span;

typedef struct {
    tw_span axes[TW_MAX_AXES];
} tw_tile;

/* A list of axes, outermost first. */
typedef struct {
    int count;
    int axes[TW_MAX_AXES];
} tw_order;

/* How many tiles of `sizes` there are within `tile`, along the axes of `order`. */
tw_id tw_tile_count(tw_ir *ir, const tw_tile *tile, const tw_order *order, const int64_t *sizes);

/* Narrows `tile` to one of those. */
void tw_tile_narrow(tw_ir *ir, tw_tile *tile, const tw_order *order, const int64_t *sizes,
                    tw_id index);

/* `is_typical` marks the one body that runs for whole boxes. */
typedef void tw_box_body(void *context, const tw_frame *frame, bool is_typical);

/* Loops over the boxes of `tile` along `order`, and calls `body` once for each shape that a box can
 * have. The other axes are as in `frame`. */
void tw_tile_each_box(const tw_tile *tile, const tw_order *order, const tw_frame *frame,
                      tw_box_body *body, void *context);

/* A whole box that is nowhere yet. */
tw_frame tw_frame_start(const tw_grid *grid);

#endif
