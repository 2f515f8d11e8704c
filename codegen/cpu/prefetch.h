/* Fetches the next tile while this one is worked on: a few lines at each tick, so that the requests
 * never queue up. */
#ifndef TW_CODEGEN_CPU_PREFETCH_H
#define TW_CODEGEN_CPU_PREFETCH_H

#include "codegen/loops.h"

enum { TW_MAX_FETCHES = 6 };

typedef struct {
    const tw_site *site;
    const int64_t *strides; /* of its access */
    tw_axes axes;
    tw_id origin[TW_MAX_AXES];
    int64_t extents[TW_MAX_AXES];
} tw_fetch;

typedef struct {
    tw_ir *ir;
    int axis_count;
    int64_t ticks; /* expected in a tile */
    tw_id clock;   /* a variable */
    int count;
    tw_fetch fetches[TW_MAX_FETCHES];
} tw_prefetcher;

/* Call these at the start of a tile, once for each tick, and at its end. They add nothing if there
 * are no fetches. */
void tw_prefetcher_start(tw_prefetcher *prefetcher);
void tw_prefetcher_tick(const tw_prefetcher *prefetcher);
void tw_prefetcher_finish(const tw_prefetcher *prefetcher);

#endif
