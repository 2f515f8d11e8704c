/* A box of the index space held in vectors, and its way to and from memory. */
#ifndef TW_CODEGEN_FRAME_H
#define TW_CODEGEN_FRAME_H

#include "codegen/ir/ir.h"
#include "codegen/layout.h"

/* The points of a box are numbered: point = sum of weights[axis] * coordinate. */
typedef struct {
    tw_ir *ir;
    int axis_count;
    tw_axes axes; /* along which the box is longer than 1 */
    int point_count;
    int64_t box[TW_MAX_AXES];
    int weights[TW_MAX_AXES];
    bool slides;        /* see tw_schedule */
    bool holds_weights; /* they are too many for the registers, so a box fetches each once */
    bool in_step;       /* each operation is made for all the vectors before the next is for any */
} tw_grid;

/* One box of a nest. A partial box has only the coordinates first <= c < end. */
typedef struct {
    const tw_grid *grid;
    tw_id origin[TW_MAX_AXES];
    int first[TW_MAX_AXES], end[TW_MAX_AXES];
    int vector_count;
    int *points;                  /* by vector, then lane; TW_NONE in a lane that holds nothing */
    const struct tw_known *known; /* about where it lies: see codegen/scalars.h */
    bool carries; /* its loop hands loads on to the next trip: see codegen/cpu/rows.c */
} tw_frame;

/* One value for each vector of a frame. `imag` is NULL for a real.
 */
typedef struct {
    tw_id *real, *imag;
} tw_bundle;

/* Memory that a frame reads or writes. */
typedef struct {
    int pointer;
    tw_layout layout;
    tw_id base;                 /* added to every offset */
    tw_id origin[TW_MAX_AXES];  /* the position that the layout counts from */
    tw_id strides[TW_MAX_AXES]; /* run-time strides, in place of the layout's; or TW_NONE */
    tw_id guard;                /* see TW_IR_GUARD; or TW_NONE */
} tw_site;

void tw_grid_make(tw_ir *ir, int axis_count, const int64_t *box, tw_axes axes, tw_grid *grid);

static inline int tw_grid_coordinate(const tw_grid *grid, int point, int axis)
{
    return grid->axes & TW_AXIS(axis) ? point / grid->weights[axis] % (int)grid->box[axis] : 0;
}

/* Lists the points of the box over `axes`, the first varying fastest, and returns their number. */
int tw_grid_list_points(const tw_grid *grid, const int *axes, int count, int *points);

/* Whether a point lies within the frame's partial box along `axes`. */
bool tw_frame_holds(const tw_frame *frame, int point, tw_axes axes);

/* The lanes of a vector that hold a point. */
uint32_t tw_frame_mask(const tw_frame *frame, int vector);

/* The axes along which some vector runs. */
tw_axes tw_frame_lane_axes(const tw_frame *frame);

/* Lays the box over `lanes`, fastest first, along vectors; the rest of it takes more vectors. Which
 * lane holds a point does not depend on the partial box, which only applies along `limited`. */
void tw_frame_arrange(tw_frame *frame, const int *lanes, int lane_count, tw_axes limited);

/* Lays the partial box over `axes` along vectors as it lies in `site`. */
void tw_frame_arrange_as(tw_frame *frame, const tw_site *site, tw_axes axes);

/* A site with constant strides that counts from position 0. */
void tw_site_make(tw_ir *ir, int pointer, int axis_count, const tw_layout *layout, tw_site *site);

/* Gives the function a pointer for each of the group's buffers, and returns a site for each access.
 */
tw_site *tw_sites_make(tw_ir *ir, const tw_group *group);

/* The offset of a position, in reals. */
tw_id tw_site_offset(tw_ir *ir, const tw_site *site, int axis_count, const tw_id *position);

tw_bundle tw_frame_load(const tw_frame *frame, const tw_site *site);

/* Where a lane is to come from: `offset` reals after the scalar `base`, which is TW_NONE in a lane
 * that holds nothing. */
typedef struct {
    tw_id base;
    int64_t offset;
} tw_whence;

/* Lists the sources of a frame's real parts, then those of any imaginary ones. */
void tw_frame_sources(const tw_frame *frame, const tw_site *site, tw_whence *sources);

/* Loads `requests` vectors from the site's pointer, given a source for each of their lanes. If
 * `sparingly`, no element is loaded twice, even where that would save a shuffle. */
tw_id *tw_sources_load(const tw_frame *frame, const tw_site *site, const tw_whence *sources,
                       int requests, bool sparingly);

/* The stores that would write a frame, in order of address, and the first point of each. */
typedef struct {
    int count;
    tw_ir_node *stores;
    int *points;
} tw_windows;

tw_windows tw_frame_windows(const tw_frame *frame, const tw_site *site, tw_bundle values);

/* `phase` is TW_NONE for plain stores; otherwise they stream, if the pointer has that phase. */
void tw_frame_store(const tw_frame *frame, const tw_site *site, tw_bundle values, int phase);

/* Asks for the frame's lines, by one of the prefetches. */
void tw_frame_prefetch(const tw_frame *frame, const tw_site *site, tw_ir_op code);

#endif
