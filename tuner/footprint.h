/* The lines that each tensor touches under a schedule, and those that each cache misses. */
#ifndef TW_TUNER_FOOTPRINT_H
#define TW_TUNER_FOOTPRINT_H

#include "tuner/traffic.h"

enum { TW_CACHES = 3, TW_MOST_STREAMS = 48 };

typedef struct {
    int access;             /* or TW_NONE for scratch */
    int stage;              /* that it is the source or the scratch of, or TW_NONE */
    tw_place starts, stops; /* the levels at which it appears, and stops growing */
    tw_axes axes;
    int count, sorted[TW_MAX_AXES];
    double element;                    /* bytes */
    double lines, crowding[TW_CACHES]; /* now; and the bytes of each cache that they use up */
    double rows, run, most_rows;       /* now, the second in lines */
    double scatter;    /* from 0, for one long run, to 1, as the hardware's prefetcher sees it */
    double steady_run; /* before a box goes on to other rows */
    double spacing;    /* the power of two in the distance of the rows of a tile, in bytes */
    double box_run, box_rows, tile_run, tile_lines, first_touches;
    double touches; /* lines, over the whole problem, if nothing more were reused */
    double misses[TW_CACHES];
    double pages, page_touches, page_misses; /* likewise for address translation */
} tw_stream_use;

typedef struct {
    const tw_tiling *tiling;
    const tw_group *group;
    const tw_costs *costs;
    int count;
    tw_stream_use streams[TW_MOST_STREAMS];
    int64_t extents[TW_MAX_AXES];
    double trips; /* of all the loops still outside */
    double capacity[TW_CACHES];
    double ticks;
    int threads;
    tw_place level;
} tw_footprint;

static inline double tw_miss_rate(double bytes, double capacity)
{
    double kept = 0.7 * capacity / bytes;
    return kept < 1 ? 1 - kept * kept : 0;
}

/* Also sets traffic->fills. */
void tw_footprint_find(const tw_tiling *tiling, const tw_costs *costs, tw_footprint *a,
                       tw_traffic *traffic);

/* Of the whole problem, where reads of one tensor in several orders meet the same lines. */
double tw_footprint_bytes(const tw_footprint *a);

#endif
