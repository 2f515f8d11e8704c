/* Matches an axis of one field to the axes of the others, through the statements of a loop. */
#ifndef TW_CODEGEN_PLAN_GRID_AXES_H
#define TW_CODEGEN_PLAN_GRID_AXES_H

#include "codegen/plan/time_loop.h"

typedef struct {
    tw_arena *arena;
    const tw_steps *plan;
    const bool *is_field; /* by storage */
    int count;
    const tw_reach *reaches; /* of each statement that writes a field */
} tw_loop_body;

typedef struct {
    tw_grid_axis grid;
    int *axes;             /* by storage: its own axis, or TW_NONE */
    tw_subscript *anchors; /* by statement: its position */
    int64_t *reaches;      /* by statement */
} tw_matched_axis;

/* False if some statement does not stay near its position along this axis. */
bool tw_grid_axis_match(const tw_loop_body *body, int storage, int axis, tw_matched_axis *matched);

#endif
