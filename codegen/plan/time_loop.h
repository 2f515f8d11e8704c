/* A loop whose passes can be tiled: its *fields*, the storages that it writes, share one or two
 * *grid axes*, along which each kernel reads only near the point that it writes. */
#ifndef TW_CODEGEN_PLAN_TIME_LOOP_H
#define TW_CODEGEN_PLAN_TIME_LOOP_H

#include "codegen/plan/reach.h"

enum { TW_GRID_AXES = 2 };

/* One that is not tiled is the single position 0. */
typedef struct {
    int64_t low, high;
    bool wraps;
    bool folds;    /* a read far outside may land anywhere inside */
    int64_t grain; /* tiles move by multiples of this, which keeps vectors aligned */
    int64_t skew;  /* the sum of the statements' reaches: about what a pass adds to the lag */
} tw_grid_axis;

/* A kernel along one grid axis. It covers first <= position < first + extent. */
typedef struct {
    int64_t first, extent;
    int64_t reach;  /* nothing that it touches in a field is further from its position */
    int64_t spread; /* likewise for what it writes */
    int axis;       /* of its group, or TW_NONE */
    int64_t scale;  /* steps of that axis in one position; above 1 if faster axes are fused to it */

    bool is_listed; /* a point's position is `first` plus its entry of `list` */
    tw_point_list list;
} tw_course;

typedef struct {
    bool is_tiled; /* false for a swap, and for a check, which runs before the tiles */
    tw_course along[TW_GRID_AXES];

    /* Of a source or a receiver; 0 for any other kernel. Its lists start at the first point. */
    int64_t points;
    int point_axis; /* of its group; TW_NONE if there is one point */

    tw_axes windowed; /* all the axes above */
} tw_time_step;

typedef struct {
    int first, count; /* the steps of its body */
    int axis_count;   /* that are tiled */
    tw_grid_axis axes[TW_GRID_AXES];
    tw_axes *near;       /* by storage: those, and its other axes that would do as well */
    tw_time_step *steps; /* from `first` on */
    double cell_bytes;   /* that a pass uses, for each position of the grid */
} tw_time_loop;

/* The loop that opens at step `s` and ends at `end`, on a grid of up to `most_axes`. Returns NULL,
 * or why it cannot be tiled. */
const char *tw_time_loop_find(tw_arena *arena, const tw_steps *plan, int s, int end, int most_axes,
                              tw_time_loop *loop);

#endif
