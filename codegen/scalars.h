/* Index arithmetic (codegen/indices.h) for each point of a box, as scalars of the IR. What is known
 * of the box's place decides most comparisons, so that most points' values differ by constants. */
#ifndef TW_CODEGEN_SCALARS_H
#define TW_CODEGEN_SCALARS_H

#include "codegen/formula.h"
#include "codegen/instance/interval.h"

/* Bounds that a scalar without a constant term keeps in the block in hand. */
typedef struct tw_known {
    tw_id id;
    tw_interval bounds;
    const struct tw_known *next;
} tw_known;

/* rest + constant. `rest` has no constant term, and is TW_NONE in a constant. */
typedef struct {
    tw_id rest;
    int64_t constant;
    tw_interval bounds; /* of `rest` */
} tw_scalar;

/* A comparison that is left for the kernel to make: whether `of` is negative. */
typedef struct {
    tw_scalar of;
    tw_axes uses;
} tw_doubt;

typedef struct {
    const tw_formulas *formulas;
    const tw_frame *frame;
    tw_scalar **values; /* by node, then point */
    int doubt_count;
    tw_doubt *doubts;
} tw_scalars;

tw_scalars tw_scalars_start(const tw_formulas *formulas, const tw_frame *frame);

/* The value of a node at a point that the frame holds. */
tw_scalar tw_scalars_get(tw_scalars *scalars, int node, int point);

tw_id tw_scalar_id(tw_ir *ir, tw_scalar x);

/* Notes that `id` lies within `bounds` wherever the frame is used. */
void tw_frame_learn(tw_frame *frame, tw_id id, tw_interval bounds);

#endif
