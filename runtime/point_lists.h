/* The sources or receivers of a step, sorted so that a tile can find its own. */
#ifndef TW_RUNTIME_POINT_LISTS_H
#define TW_RUNTIME_POINT_LISTS_H

#include "codegen/plan/time_loop.h"
#include "runtime/places.h"

typedef struct {
    int64_t at[TW_GRID_AXES], number;
} tw_point;

typedef struct {
    int64_t count;
    tw_point *points; /* by their first position, then their number; the caller frees them */
    bool strays;      /* one lies outside, and need not touch just the nearest edge */
} tw_point_index;

/* False if memory runs out. A step without points gives an empty index. */
bool tw_point_index_make(const tw_steps *plan, const tw_time_loop *loop, const tw_time_step *step,
                         const tw_place_of *places, tw_point_index *index);

/* The first point at `position` or later along the first axis. */
const tw_point *tw_point_index_find(const tw_point_index *index, int64_t position);

#endif
