/* Time tiling on a processor: several passes of a loop go over one tile of the grid while it is in
 * a cache. Every point is computed once, by the same kernels in any case. */
#ifndef TW_RUNTIME_TIME_TILES_H
#define TW_RUNTIME_TIME_TILES_H

#include "codegen/plan/steering.h"
#include "runtime/compiled.h"
#include "runtime/places.h"

/* Decides which loops are tiled, and notes why the others are not. Comes before the workspace. */
void tw_executable_tile_loops(tw_executable *e, const tw_settings *settings);

/* Takes the tiles that tuning has stored, once the loops' kernels are listed. */
void tw_executable_recall_tiles(tw_executable *e, const tw_settings *settings);

/* Times other tiles for one loop, on data of its own. Adopts the best, and remembers them. */
tw_status tw_tiled_loop_tune(tw_executable *e, tw_tiled_loop *tiled, double seconds, tw_error *err);

typedef struct {
    const tw_executable *executable;
    const tw_tiled_loop *tiled;
    tw_time_tiles tiles;
    tw_place_of *places; /* of every storage that the loop uses */
    char *scratch;       /* `tile_bytes` for each thread */
    tw_pass pass;        /* the first */
    int64_t pace;        /* of the counter */
    uint64_t passes;
} tw_tiled_run;

/* Runs all but the checks. If a listed point strays (see tw_point_index), it does nothing, and
 * `*ran` is false. */
tw_status tw_tiled_loop_run(const tw_tiled_run *run, bool *ran, tw_error *err);

#endif
