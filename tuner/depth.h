/* The shape of a loop's time tiles, and the schedules of the kernels in them. */
#ifndef TW_TUNER_DEPTH_H
#define TW_TUNER_DEPTH_H

#include "codegen/plan/time_loop.h"
#include "codegen/schedule.h"

enum { TW_MAX_DEPTH = 256 };

typedef struct {
    int depth;   /* the passes that a tile goes through at once */
    int threads; /* that share the grid */
    int64_t tile[TW_GRID_AXES];
} tw_time_tiles;

/* The model's choice; or, if `seed` is not 0, small random tiles. */
tw_time_tiles tw_time_tiles_choose(const tw_time_loop *loop, const tw_target *target, int threads,
                                   uint64_t seed);

/* How wide a gap may grow on each side of a cut before it meets the next; or -1. */
int64_t tw_time_tiles_room(const tw_grid_axis *axis, int pieces);

/* Cuts each grid axis into the pieces that threads take, and returns the greatest depth up to the
 * tiles' for which those are wide enough. */
int tw_time_tiles_cut(const tw_time_loop *loop, const tw_time_tiles *tiles, int *pieces);

/* Neighbour `k` of some tiles, for tuning. False past the last. */
bool tw_time_tiles_move(const tw_time_loop *loop, int k, tw_time_tiles *tiles);

/* Rounds the tile to whole boxes of a step, since what is left over goes a point at a time. */
void tw_time_tiles_fit_box(const tw_time_loop *loop, const tw_time_step *step,
                           const tw_schedule *schedule, tw_time_tiles *tiles);

void tw_time_tiles_print(const tw_time_tiles *tiles, tw_text *text);

/* False, with nothing changed, unless the line is one that was printed, for at most `threads`. */
bool tw_time_tiles_parse(const char *line, int threads, tw_time_tiles *tiles);

/* One tile of a step's group: the problem for which its schedule is chosen. */
tw_group tw_time_tiles_crop(const tw_time_tiles *tiles, const tw_time_step *step,
                            const tw_group *group);

/* Turns a schedule of the cropped group into one of the whole that runs on windows. */
tw_schedule tw_time_tiles_schedule(const tw_schedule *schedule, const tw_group *cropped,
                                   const tw_group *whole, tw_axes windowed,
                                   const tw_target *target);

#endif
